package paths

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

// Links or mounts can give two paths one directory, on hosts that cannot see
// each other's. Each would take its file for a second copy, and delete the only
// one. So a path signs a directory before it declares a file there, with an
// empty directory in fetching/, where Lotus does not look.
//
// A copy of a path has its original's signatures too. So a signature is checked with
// a probe, and deleted if its signer denies the directory. Until then it holds.
const signaturePrefix = "path."

func signature(p *localPath, fileType storiface.SectorFileType, signer storiface.PathID) string {
	return filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir, signaturePrefix+string(signer))
}

// isSignedBy is false in doubt.
func (p *localPath) isSignedBy(fileType storiface.SectorFileType, signer storiface.PathID) bool {
	_, err := os.Lstat(signature(p, fileType, signer))
	return err == nil
}

// sign marks a type's directory as used by the path. It also makes a long-term
// path's trash, for which a full disk would later have no room.
func (p *localPath) sign(fileType storiface.SectorFileType) error {
	if p.config().CanStore {
		if err := os.MkdirAll(p.trashOf(fileType), 0o755); err != nil {
			return err
		}
	}
	return os.MkdirAll(signature(p, fileType, p.id), 0o755)
}

// trySign only logs a failure, so that a disk that is read-only or full can still declare its files.
func (p *localPath) trySign(fileType storiface.SectorFileType) {
	if err := p.sign(fileType); err != nil {
		log.Debugw("cannot sign a directory", "error", err)
	}
}

// sharesDirectory reports whether a path's copy is the very file that one of the others has.
func (l *Local) sharesDirectory(p *localPath, file sectorfile.ID, others []storiface.PathID) bool {
	return slices.ContainsFunc(others, func(id storiface.PathID) bool {
		other := l.path(id)
		if other == p {
			return false
		}
		if other != nil {
			if same, err := oneDirectory(file, p, other); err == nil {
				return same
			}
		}
		return sectorfile.CheckPathID(id) == nil && !absent(signature(p, file.Type, id))
	})
}

// oneDirectory reports whether two paths keep a file in the same directory. It fails if the other path is silent.
func oneDirectory(file sectorfile.ID, p, other *localPath) (bool, error) {
	return look(other.mount, slowLimit, func() (bool, error) {
		return osfile.Same(filepath.Dir(file.In(p.dir)), filepath.Dir(file.In(other.dir))), nil
	})
}

// otherSigners lists the other paths that have signed the directory of any of some types.
func (p *localPath) otherSigners(types storiface.SectorFileType) (ids []storiface.PathID) {
	for _, fileType := range types.Each() {
		signatures, _ := filepath.Glob(signature(p, fileType, "*")) // paths have no glob characters
		for _, name := range signatures {
			id := storiface.PathID(strings.TrimPrefix(filepath.Base(name), signaturePrefix))
			if id != p.id && sectorfile.CheckPathID(id) == nil && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// dropCopiedSignatures deletes the signatures of paths that turn out not to share the directory.
func (l *Local) dropCopiedSignatures(ctx context.Context, p *localPath) {
	ctx, cancel := context.WithTimeout(ctx, transfer.ProbeLimit)
	defer cancel()
	for _, fileType := range storiface.FTAll.Each() {
		for _, signer := range p.otherSigners(fileType) {
			name := signature(p, fileType, signer)
			if _, confirmed := p.confirmedSignatures.Load(name); confirmed || ctx.Err() != nil {
				continue
			}
			switch shares, known := l.askSigner(ctx, p, fileType, signer); {
			case known && shares:
				p.confirmedSignatures.Store(name, true)
			case known && l.permit() == nil:
				log.Infow("a directory is a copy of another path's, and not shared with it", "path", p.id, "type", fileType.String(), "other path", signer)
				discard(name)
				p.markUnscanned() // the miner has taken its files for the other path's
			}
		}
	}
}

// askSigner finds out whether another path has the very directory that p has for a type.
func (l *Local) askSigner(ctx context.Context, p *localPath, fileType storiface.SectorFileType, signer storiface.PathID) (shares, known bool) {
	info, _ := l.peers.Index.StorageInfo(ctx, signer) // a path that is not attached has no hosts
	answer, answered := l.probe(ctx, p, fileType, signer, info.URLs)
	return answer.seen, answered
}
