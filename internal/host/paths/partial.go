package paths

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// partialLifetime is how long a cut transfer waits to be resumed.
	partialLifetime = time.Hour
	// sweepLimit bounds the questions of one sweep, which rides on a heartbeat.
	sweepLimit = 2 * time.Second
)

// A partial is what a transfer has left in fetching/, or the spare layers of a PC1. Its space counts as free,
// and it is deleted as soon as other work needs that space.
type partial struct {
	name string
	file sectorfile.ID
	// source is the path that it came from, or empty if it cannot be resumed.
	source storiface.PathID
}

// partials lists this host's downloads on a path, and any host's spare layers, unless a task here is using them.
func (l *Local) partials(p *localPath) []partial {
	var found []partial
	for _, fileType := range storiface.FTAll.Each() {
		dir := filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir)
		entries, _ := os.ReadDir(dir) // what cannot be listed can be neither resumed nor deleted
		for _, entry := range entries {
			rest, ours := strings.CutSuffix(entry.Name(), "."+l.owner)
			if strings.Contains(rest, fencePrefix) {
				continue
			}
			sectorName, source, _ := strings.Cut(rest, ".")
			name := filepath.Join(dir, entry.Name())
			if sector, err := storiface.ParseSectorName(sectorName); err == nil && (ours || source == layersSource) && !p.isWriting(name) {
				found = append(found, partial{name, sectorfile.ID{Sector: sector, Type: fileType}, storiface.PathID(source)})
			}
		}
	}
	return found
}

// lastWritten is the zero time for a partial that has gone.
func (d partial) lastWritten() (latest time.Time) {
	entries, _ := listNames(d.name, -1) // a plain file has none
	for _, entry := range append(entries, "") {
		if info, err := os.Lstat(filepath.Join(d.name, entry)); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

// discardPartials deletes those of a path's partials that match.
func (l *Local) discardPartials(p *localPath, matches func(partial) bool) {
	for _, d := range l.partials(p) {
		if !matches(d) {
			continue
		}
		p.deleting.Lock()
		if !p.isWriting(d.name) && l.permit() == nil {
			discard(d.name)
		}
		p.deleting.Unlock()
	}
}

// sweep deletes old trash, abandoned fences, unused trees, copied signatures, and the partials that will
// not be resumed: the old ones, and those whose source has lost the file, because its sector was removed or has moved on.
func (l *Local) sweep(ctx context.Context, p *localPath) {
	ctx, cancel := context.WithTimeout(ctx, sweepLimit)
	defer cancel()
	l.discardPartials(p, func(d partial) bool {
		if d.source == layersSource {
			return l.layersAreObsolete(ctx, d)
		}
		return d.source == "" || time.Since(d.lastWritten()) > partialLifetime || l.peers.HasLost(ctx, d.source, d.file)
	})
	l.sweepFences(ctx, p)
	l.expireTrash(ctx, p)
	l.dropUnusedTrees(p)
	l.dropCopiedSignatures(ctx, p) // last, since a silent signer uses up the time
}
