package paths

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A reservation keeps room for a file while it is written.
type reservation struct {
	path *localPath
	// target is where the file grows.
	target string
	size   int64
	// unfinished means that the file is of no use until the reservation ends.
	unfinished bool
}

// A spaceRequest asks for room for one file.
type spaceRequest struct {
	file       sectorfile.ID
	sectorSize abi.SectorSize
	kind       storiface.PathType
	// A download is staged, and must go where one of its sources may send it.
	download bool
	// source is the path that a resumable download comes from, or layersSource to go on from spare layers.
	source  storiface.PathID
	accepts func(storiface.PathConfig) bool
	// call, for anything but a download, is the one in whose fence the file grows.
	call uuid.UUID
}

func (q spaceRequest) size() int64 { return q.file.Type.Space(q.sectorSize, q.kind) }

func (q spaceRequest) allows(config storiface.PathConfig) bool {
	return config.Serves(q.kind) && config.Allows(q.file.Type, q.file.Sector.Miner) && (q.accepts == nil || q.accepts(config))
}

// reserve takes room on the best path, and makes the directory for a download.
func (l *Local) reserve(request spaceRequest) (*reservation, error) {
	l.allocating.Lock()
	defer l.allocating.Unlock()
	p, target := l.findPartial(request)
	if p == nil {
		var err error
		if p, err = l.choosePath(request); err != nil {
			return nil, err
		}
		target = fenceDir{p, request.file, request.call, l.owner}.private()
		if request.download {
			target = request.file.StagedIn(p.dir, request.source, l.owner)
		}
	}
	r := p.addReservation(target, request.size(), true)
	l.evict(p, 0)
	if !request.download {
		return r, nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		r.free()
		return nil, err
	}
	return r, nil
}

// findPartial returns what a download or a PC1 can go on from, if its path has room for the rest.
func (l *Local) findPartial(request spaceRequest) (_ *localPath, name string) {
	for _, p := range l.attachedPaths() {
		if request.source == "" || !request.allows(p.config()) {
			continue
		}
		for _, d := range l.partials(p) {
			if d.file != request.file || d.source == "" || (d.source == layersSource) != (request.source == layersSource) {
				continue
			}
			if stat, _, err := l.measure(p); err == nil && stat.Available >= request.size() {
				return p, d.name
			}
		}
	}
	return nil, ""
}

// addReservation records a reservation, whether or not there is room for it.
func (p *localPath) addReservation(target string, size int64, unfinished bool) *reservation {
	r := &reservation{path: p, target: target, size: size, unfinished: unfinished}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reservations[r] = struct{}{}
	return r
}

func (l *Local) choosePath(request spaceRequest) (*localPath, error) {
	var best *localPath
	var bestScore float64
	var mostFree int64 = -1
	reason := fmt.Sprintf("no %s path of this host may take it", request.kind)
	for _, p := range l.attachedPaths() {
		config := p.config()
		if !request.allows(config) {
			continue
		}
		stat, _, err := l.measure(p)
		// The miner would take a file that is declared there for one that came back with the disk.
		if err == nil && p.reportedFailing.Load() {
			err = fmt.Errorf("path %s has just recovered, and is used again after its next report", p.id)
		}
		switch {
		case err != nil:
			if mostFree < 0 {
				reason = err.Error()
			}
		case stat.Available < request.size():
			mostFree = max(mostFree, stat.Available)
			reason = fmt.Sprintf("it needs %s, and the emptiest %s path has %s", units.Bytes(request.size()), request.kind, units.Bytes(mostFree))
		case best == nil || sectorfile.PathScore(stat, config.Weight) > bestScore:
			best, bestScore = p, sectorfile.PathScore(stat, config.Weight)
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%w for %s: %s", sectorfile.ErrNoSpace, request.file, reason)
	}
	return best, nil
}

// free may be called more than once.
func (r *reservation) free() {
	r.path.mu.Lock()
	defer r.path.mu.Unlock()
	delete(r.path.reservations, r)
}
