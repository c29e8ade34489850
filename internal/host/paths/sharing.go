package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// Links or mounts can give two paths one directory, on hosts that cannot see
// each other's. Each would take its file for a second copy, and delete the only
// one. So a path signs a directory before it declares a file there, with an
// empty directory in fetching/, where Lotus does not look.
const signaturePrefix = "path."

func signature(p *localPath, fileType storiface.SectorFileType, signer storiface.PathID) string {
	return filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir, signaturePrefix+string(signer))
}

// sign also makes a long-term path's trash, for which a full disk would have no room.
func (p *localPath) sign(fileType storiface.SectorFileType) error {
	if p.config().CanStore {
		if err := os.MkdirAll(p.trashOf(fileType), 0o755); err != nil {
			return err
		}
	}
	return os.MkdirAll(signature(p, fileType, p.id), 0o755)
}

// trySign is for files that stay where they are, on a disk that may be read-only or full.
func (p *localPath) trySign(fileType storiface.SectorFileType) {
	if err := p.sign(fileType); err != nil {
		log.Debugw("cannot sign a directory", "error", err)
	}
}

// sharesDirectory reports whether a path's copy is the very file that one of the others has.
func (l *Local) sharesDirectory(p *localPath, file sectorfile.ID, others []storiface.PathID) bool {
	return slices.ContainsFunc(others, func(id storiface.PathID) bool {
		if other := l.path(id); other != nil {
			return other != p && oneDirectory(file, p, other)
		}
		return sectorfile.CheckPathID(id) == nil && !absent(signature(p, file.Type, id))
	})
}

func oneDirectory(file sectorfile.ID, a, b *localPath) bool {
	return sameDir(filepath.Dir(file.In(a.dir)), filepath.Dir(file.In(b.dir)))
}

// cosigners lists the IDs of the other paths that have signed the directory of any of some types.
func (p *localPath) cosigners(types storiface.SectorFileType) (ids []string) {
	for _, fileType := range types.Each() {
		signatures, _ := filepath.Glob(signature(p, fileType, "*")) // paths have no glob characters
		for _, name := range signatures {
			id := strings.TrimPrefix(filepath.Base(name), signaturePrefix)
			if id != string(p.id) && sectorfile.CheckPathID(storiface.PathID(id)) == nil && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
