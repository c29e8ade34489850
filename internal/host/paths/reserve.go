package paths

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A reservation keeps room for a file while it is written.
type reservation struct {
	path *localPath
	// file is zero for an upload.
	file sectorfile.ID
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
	// mode is AcquireCopy for a file whose source stays the primary copy.
	mode storiface.AcquireMode
	// source is the path that a resumable download comes from, or layersSource to go on from spare layers.
	source storiface.PathID
	// senders, unless empty, are the paths of other hosts of which one must be allowed to send the file.
	senders []storiface.PathConfig
	// only, if set, is the one path that will do. beside, if set, gets the file if it can take it.
	only, beside *localPath
	// followedBy is a cache that will go to the same path, if that allows it.
	followedBy storiface.SectorFileType
	// call, for anything but a download, is the one in whose fence the file grows.
	call uuid.UUID
}

func (q spaceRequest) size() int64 { return q.file.Type.SpaceToFetch(q.sectorSize, q.kind, q.mode) }

// sizeOn is the room that a path must have for the file, and for a cache that will follow it there.
func (q spaceRequest) sizeOn(p *localPath) int64 {
	if !p.config().Allows(q.followedBy, q.file.Sector.Miner) {
		return q.size()
	}
	return q.size() + q.followedBy.Space(q.sectorSize, q.kind)
}

func (q spaceRequest) concerns(p *localPath) bool {
	return p.config().Serves(q.kind) && (q.only == nil || q.only == p)
}

// filterOn names the filter that keeps the file from a path, or is empty if none does.
func (q spaceRequest) filterOn(p *localPath) string {
	return pathchoice.Refusal(p.config(), q.file.Type, q.file.Sector.Miner, q.senders...)
}

func (q spaceRequest) allows(p *localPath) bool { return q.concerns(p) && q.filterOn(p) == "" }

// noteFilters adds to a failure to find room why the filters have left paths out.
func (q spaceRequest) noteFilters(failure error, paths []*localPath) error {
	var reasons []string
	for _, p := range paths {
		if reason := q.filterOn(p); reason != "" && q.concerns(p) {
			reasons = append(reasons, reason)
		}
	}
	if reasons == nil {
		return failure
	}
	return fmt.Errorf("%w (%s)", failure, pathchoice.Explain("refused by a filter", reasons))
}

// A candidate is a path that has been measured for a new file.
type candidate struct {
	path *localPath
	space
	// partial, unless empty, is what the file can go on from there.
	partial string
	err     error
}

// survey measures paths all at once. One that is silent is left with an error. findPartial may be nil.
func (l *Local) survey(paths []*localPath, findPartial func(*localPath) string) []candidate {
	candidates, errs := inParallel(paths, func(p *localPath) (candidate, error) {
		return look(p.mount, slowLimit, func() (c candidate, err error) {
			if c.space, err = l.measure(p); err == nil && findPartial != nil {
				c.partial = findPartial(p)
			}
			return c, err
		})
	})
	for i, p := range paths {
		c := &candidates[i]
		c.path, c.err = p, errs[i]
		if c.Unwritable != "" {
			c.err = errors.New(c.Unwritable)
		}
	}
	return candidates
}

// reserve takes room on the best path, and makes the directory for a download.
func (l *Local) reserve(request spaceRequest) (*reservation, error) {
	r, err := l.findRoom(request)
	if err != nil {
		return nil, request.noteFilters(err, l.attachedPaths())
	}
	// A deletion of the partial that began before the reservation ends before the partial is used.
	r.path.deleting.Lock()
	if request.download {
		err = r.path.makeDir(filepath.Dir(r.target), 0o755)
	}
	r.path.deleting.Unlock()
	if err != nil {
		r.free()
		return nil, err
	}
	l.makeRoomOn(r.path, 0)
	return r, nil
}

// remeasurePauses come between the measurements of a busy path that seems full.
var remeasurePauses = [...]time.Duration{10 * time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond}

// findRoom measures a busy path again before it refuses a file. What other tasks write or rename during
// a measurement counts twice, so a path that has just the room which the miner promised can seem full.
func (l *Local) findRoom(request spaceRequest) (*reservation, error) {
	allowed := slices.DeleteFunc(slices.Clone(l.attachedPaths()), func(p *localPath) bool { return !request.allows(p) })
	for try := 0; ; try++ {
		candidates := l.survey(allowed, func(p *localPath) string { return l.findPartial(p, request) })
		r, err := l.reserveOnBest(candidates, request)
		if err == nil || try == len(remeasurePauses) || !slices.ContainsFunc(candidates, candidate.wasBusy) ||
			slices.ContainsFunc(candidates, func(c candidate) bool { return isSilence(c.err) }) {
			return r, err
		}
		time.Sleep(remeasurePauses[try])
	}
}

// wasBusy reports whether a task had room on the candidate's file system, during its measurement or since.
func (c candidate) wasBusy() bool {
	for p, then := range c.counted {
		if len(then.open) > 0 || p.ledger().everReserved != then.everReserved {
			return true
		}
	}
	return false
}

// findPartial returns what a download or a PC1 can go on from on a path, if anything.
func (l *Local) findPartial(p *localPath, request spaceRequest) (name string) {
	if request.source == "" {
		return ""
	}
	for _, d := range l.partials(p) {
		if d.file == request.file && d.source != "" && (d.source == layersSource) == (request.source == layersSource) {
			return d.name
		}
	}
	return ""
}

func (l *Local) reserveOnBest(candidates []candidate, request spaceRequest) (*reservation, error) {
	l.allocating.Lock()
	defer l.allocating.Unlock()
	best, err := choosePath(candidates, request)
	if err != nil {
		return nil, err
	}
	target := fenceDir{best.path, request.file, request.call, l.owner}.private()
	if request.download {
		target = request.file.StagedIn(best.path.dir, request.source, l.owner)
	}
	return best.path.addReservation(request.file, cmp.Or(best.partial, target), request.size(), true), nil
}

// choosePath prefers request.beside, and then a path with a partial to go on from. The caller holds l.allocating.
func choosePath(candidates []candidate, request spaceRequest) (best candidate, _ error) {
	var mostFree int64 = -1
	reason := fmt.Sprintf("no %s path of this daemon may take it", request.kind)
	for _, c := range candidates {
		// The miner would take a file that is declared there for one that came back with the disk.
		if c.err == nil && c.path.reportedFailing.Load() {
			c.err = fmt.Errorf("path %s has just recovered, and is used again after its next report", c.path.id)
		}
		c.Available = c.availableNow(c.path)
		switch {
		case c.err != nil:
			if mostFree < 0 {
				reason = c.err.Error()
			}
		case c.Available < request.sizeOn(c.path):
			mostFree = max(mostFree, c.Available)
			reason = fmt.Sprintf("it needs %s, and the emptiest %s path has %s", units.Bytes(request.sizeOn(c.path)), request.kind, units.Bytes(mostFree))
		case c.path == request.beside:
			return c, nil
		case best.path == nil || best.partial == "" && (c.partial != "" || c.rankFor(request).Compare(best.rankFor(request)) > 0):
			best = c
		}
	}
	if best.path == nil {
		return best, fmt.Errorf("%w for %s: %s", sectorfile.ErrNoSpace, request.file, reason)
	}
	return best, nil
}

func (c candidate) rank() pathchoice.Rank {
	return pathchoice.RankOf(c.path.config().Weight, c.MinerRepo, c.Available)
}

func (c candidate) rankFor(request spaceRequest) pathchoice.Rank {
	if request.kind == storiface.PathStorage {
		return c.rank().ForStoring(c.path.config().CanSeal, request.sectorSize)
	}
	return c.rank()
}

// addReservation records a reservation, whether or not there is room for it.
func (p *localPath) addReservation(file sectorfile.ID, target string, size int64, unfinished bool) *reservation {
	r := &reservation{path: p, file: file, target: target, size: size, unfinished: unfinished}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reservations[r] = struct{}{}
	p.everReserved += size
	return r
}

// free may be called more than once.
func (r *reservation) free() { r.freeKeeping(nil) }

func (r *reservation) unwritten() int64 {
	if r.size == 0 {
		return 0
	}
	return max(0, r.size-writtenTo(r.target))
}
