package paths

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// uploadDir has the pieces that wait to be sealed. Lotus does not look into it.
const uploadDir = "pieces"

// An Upload is a piece that is being received, under a private name and a reservation.
type Upload struct {
	*os.File
	room *reservation
}

// partialPrefix begins the names of this host's uploads until they are whole.
func (l *Local) partialPrefix() string { return "receiving-" + l.owner + "-" }

// NewUpload takes room on the best path, or on the one that only names by its ID or directory. It leaves a
// long-term path room for one sector, or the uploads could block the very sectors that would free them.
// For a path that is full, or not there at present, the error matches sectorfile.ErrNoSpace.
func (l *Local) NewUpload(only string, bytes int64, sectorSize abi.SectorSize) (*Upload, error) {
	room, err := l.reserveForUpload(only, bytes, sectorSize)
	if err != nil {
		return nil, err
	}
	l.makeRoomOn(room.path, 0)
	upload := &Upload{room: room}
	if err = room.path.makeDir(filepath.Dir(room.target), 0o700); err == nil {
		upload.File, err = os.OpenFile(room.target, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	}
	if err != nil {
		room.free()
		return nil, err
	}
	return upload, nil
}

func (l *Local) reserveForUpload(only string, bytes int64, sectorSize abi.SectorSize) (*reservation, error) {
	const stored = storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache
	paths := l.attachedPaths()
	problem := errors.New("the miner has no storage path of its own: `miner storage attach` adds one")
	if only != "" {
		p := l.pathNamed(only)
		if p == nil {
			return nil, fmt.Errorf("--piece-path %s is none of the miner's own paths: `miner storage attach` adds it", only)
		}
		paths = []*localPath{p}
	}
	candidates := l.survey(paths, nil)

	l.allocating.Lock()
	defer l.allocating.Unlock()
	var best candidate
	for _, c := range candidates {
		needed := bytes
		if c.path.config().CanStore {
			needed += stored.Space(sectorSize, storiface.PathStorage)
		}
		switch c.Available = c.availableNow(c.path); {
		case c.err != nil:
			problem = fmt.Errorf("%w: %s", sectorfile.ErrNoSpace, c.err.Error())
		case c.Available < needed:
			problem = fmt.Errorf("%w: %s has %s free, and must have %s", sectorfile.ErrNoSpace, c.path.dir, units.Bytes(c.Available), units.Bytes(needed))
		case best.path == nil || c.rank().Compare(best.rank()) > 0:
			best = c
		}
	}
	if best.path == nil {
		return nil, problem
	}
	return best.path.addReservation(sectorfile.ID{}, filepath.Join(best.path.dir, uploadDir, l.partialPrefix()+uuid.NewString()), bytes, true), nil
}

// pathNamed returns the path with an ID or in a directory, or nil.
func (l *Local) pathNamed(name string) *localPath {
	if p := l.path(storiface.PathID(name)); p != nil {
		return p
	}
	dir, _ := filepath.Abs(name) // without a working directory, it names no path
	p, _ := l.pathIn(dir)
	return p
}

// Keep makes the upload durable under a name that no other has, and returns its path.
func (u *Upload) Keep(name string) (storiface.PathID, error) {
	final := filepath.Join(filepath.Dir(u.Name()), name)
	if err := u.Sync(); err != nil {
		return "", err
	}
	if err := renameExclusive(u.Name(), final); err != nil {
		return "", err
	}
	u.room.path.noteChanged(u.Name(), final)
	return u.room.path.id, syncParents(final)
}

// Release frees the reservation, and deletes the upload unless it was kept.
func (u *Upload) Release() {
	_ = u.Close() // Keep has synced what matters
	discard(u.Name())
	u.room.free()
	u.room.path.noteChanged(u.Name())
}

// discardPartialUploads deletes what an earlier process was receiving. No sender was told that it had arrived.
func (l *Local) discardPartialUploads(p *localPath) {
	entries, _ := os.ReadDir(filepath.Join(p.dir, uploadDir)) // most paths have none
	for _, entry := range entries {
		name := filepath.Join(p.dir, uploadDir, entry.Name())
		if strings.HasPrefix(entry.Name(), l.partialPrefix()) && !p.isWriting(name) {
			discard(name)
		}
	}
}

// OpenUpload opens one that was kept. The error matches fs.ErrNotExist only if its path is there, and lacks it.
func (l *Local) OpenUpload(id storiface.PathID, name string) (*os.File, error) {
	_, full, err := l.locateUpload(id, name)
	if err != nil {
		return nil, err
	}
	return os.Open(full)
}

// RemoveUpload deletes one that was kept, if it is still there.
func (l *Local) RemoveUpload(id storiface.PathID, name string) error {
	p, full, err := l.locateUpload(id, name)
	if err = cmp.Or(err, l.permit()); err != nil {
		return err
	}
	defer p.noteChanged(full)
	if err := os.Remove(full); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (l *Local) locateUpload(id storiface.PathID, name string) (_ *localPath, full string, _ error) {
	p := l.path(id)
	if p == nil {
		return nil, "", fmt.Errorf("path %s is not attached to the miner", id)
	}
	return p, filepath.Join(p.dir, uploadDir, filepath.Base(name)), p.checkInReach()
}
