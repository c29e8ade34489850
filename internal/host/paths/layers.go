package paths

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// A PC1 of the native engine that ends early leaves whole layers, which took hours. When its
// fence is deleted, they move to cache/fetching/SECTOR.layers/, and from there into the fence of
// the sector's next PC1. That one uses only those that it can prove to be its own.
//
// The files move one by one, and the directories never do. So a child that was given up, or a host
// that is deleting the spare layers, holds no directory of the new call's. Nothing writes to
// a whole layer. So spare layers need no owner: any host of the path may take or delete them.

const (
	// layersSource stands for the source in the name of a directory of spare layers, which is a partial.
	layersSource = "layers"
	// layersLifetime lets a sector wait for the end of a PC1 that has taken its place.
	layersLifetime = 6 * time.Hour
)

func (p *localPath) spareLayersOf(file sectorfile.ID) string {
	return filepath.Join(p.dir, file.Type.String(), sectorfile.StagingDir, storiface.SectorName(file.Sector)+"."+layersSource)
}

// spareLayers takes the whole layers out of a fence that is about to be deleted.
func (d fenceDir) spareLayers() {
	// A link leads to a cache that has Lotus's name, which is not the call's to take from.
	if info, err := os.Lstat(d.private()); err != nil || !info.IsDir() || len(sdr.WholeLayerFiles(d.private())) == 0 {
		return
	}
	spare := d.path.spareLayersOf(d.file)
	discard(spare) // those of an earlier call, which may have had another ticket
	if err := moveLayers(d.private(), spare); err != nil {
		log.Warnw("cannot keep the layers of a call that has ended", "file", d.file.String(), "error", err)
		return
	}
	log.Infow("whole layers are kept for the sector's next PC1", "file", d.file.String(), "path", d.path.id, "call", d.call)
}

// takeLayers moves the spare layers for which room was reserved into a fence, and returns the reservation
// that follows them there. A layer that does not arrive is only made again.
func (f *fence) takeLayers(spare *reservation) *reservation {
	f.path.deleting.Lock()
	defer f.path.deleting.Unlock()
	defer spare.free()
	if err := moveLayers(spare.target, f.private()); err != nil {
		log.Warnw("cannot take the layers of an earlier call", "file", f.file.String(), "error", err)
	}
	discard(spare.target)
	return f.path.addReservation(f.file, f.private(), spare.size, true)
}

// dropReceipts comes just before a cache gets Lotus's name, since a stock host refuses a file that it does not know.
// Until then, even a PC1 that has finished may turn out not to count.
func (f *fence) dropReceipts() error {
	if !f.file.IsDir() || !sdr.Begun(f.private()) {
		return nil
	}
	if err := cmp.Or(sdr.DropReceipts(f.private()), Sync(f.private())); err != nil {
		return cmp.Or(f.check(), err)
	}
	return nil
}

// moveLayers makes no parent directory, since that would bring back a fence that was revoked.
func moveLayers(from, to string) error {
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	for _, name := range sdr.WholeLayerFiles(from) {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// layersAreObsolete reports whether spare layers are old, or another call has finished their sector's PC1.
func (l *Local) layersAreObsolete(ctx context.Context, d partial) bool {
	if time.Since(d.lastWritten()) > layersLifetime {
		return true
	}
	copies, err := l.peers.Copies(ctx, d.file)
	return err == nil && len(copies) > 0
}
