package sector

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

// lockPatience is how long a lock may take before it counts as held by someone else.
const lockPatience = time.Second

// runOnWorker does what the scheduler has begun for the job's task: fetching its files, or running it.
func (j *job) runOnWorker() error {
	s := j.sector
	s.watch(j.task.session)
	w := s.m.workers[j.task.session]
	switch {
	case w == nil:
		return placement.ErrWorkerGone
	case j.task.toRun:
		return j.run(w)
	}
	if err := j.prepare(w); err != nil {
		return err
	}
	j.reset()
	s.endStep(j.task, nil)
	return errPending
}

// prepare brings the step's files to the worker. Stored ones are copied, and the others moved.
func (j *job) prepare(w *worker) error {
	moved := j.inputs()
	copied := j.reads &^ moved
	return j.inTurn(
		func() error { return j.awaitLock(copied, moved) },
		func() error { return j.assign(w, j.reads, noFiles) },
		func() error { return j.fetch(w, copied, storiface.AcquireCopy) },
		func() error { return j.fetch(w, moved, storiface.AcquireMove) },
	)
}

// run makes the attempt.
func (j *job) run(w *worker) error {
	used := j.reads | j.step.task.Files().Borrows
	// A task that makes new files leaves its input as it found it.
	written := j.writes
	if written == noFiles {
		written = j.inputs()
	}
	return j.inTurn(
		func() error { return j.awaitLock(used&^written, written) },
		func() error { return j.awaitFreeWorker(w) },
		func() error {
			if j.step.begin == nil {
				return nil
			}
			return j.step.begin(j)
		},
		func() error { return j.assign(w, used, j.inputs()|j.writes) },
		func() error { return j.makeCalls(w) },
	)
}

func (j *job) awaitLock(read, write storiface.SectorFileType) error {
	err := j.lockFiles(read, write)
	if isPending(err) && j.hasLasted(lockPatience) {
		j.waiting = fmt.Sprintf("%s waits for the lock on its %s file, which a reader or another task has", j.step.name(), read|write)
	}
	return err
}

// awaitFreeWorker keeps a second writer off a worker. A stock worker ends a call only by finishing it.
func (j *job) awaitFreeWorker(w *worker) error {
	if j.sector.givenUpOn(func(other *worker) bool { return other == w }) != nil {
		j.waiting = j.step.name() + " waits until " + w.Name + " has ended a call on this sector that was given up"
		return errPending
	}
	return nil
}

// checkStockPaths does for a stock worker what ours do by themselves, since it writes over whatever has a file's name.
func (j *job) checkStockPaths(w *worker, files storiface.SectorFileType) error {
	if !w.Stock {
		return nil
	}
	for _, id := range w.Paths {
		p := j.sector.watchPath(id)
		if p.mayBeInStockScan() {
			j.waiting = j.step.name() + " waits until " + w.Name + " has declared the files of path " + string(id)
			return errPending
		}
		mayWrite := p.canSeal || (p.canStore && j.step.stores())
		if foreign := j.sector.record.Custody.Foreign[id] & files; foreign != noFiles && mayWrite {
			file := foreign.Each()[0]
			return &storiface.CallError{Foreign: file, ForeignOn: id, Message: fmt.Sprintf("the %s file on path %s is not one that this miner put there", file, id)}
		}
	}
	return nil
}

// assign begins the attempt on a worker, whose paths become locations of the step's files: beside the present
// ones for the incoming files, and in their place for the exclusive files, which the task is to work on.
// The attempt is stored only if it runs or fails, since a task that has only fetched can still go to another worker.
func (j *job) assign(w *worker, incoming, exclusive storiface.SectorFileType) error {
	s, files := j.sector, incoming|exclusive
	if err := j.awaitFreeWorker(w); err != nil {
		return err
	}
	if err := j.checkStockPaths(w, files); err != nil {
		return err
	}
	if err := j.clearWay(w, files); err != nil {
		return err
	}
	if err := j.checkFetched(w); err != nil {
		return err
	}
	j.attempt = &Attempt{
		ID: j.id, Sector: s.record.Number, Task: j.step.task,
		Worker: w.Name, Session: w.Session, Machine: w.Machine, Repo: w.Repo, Stock: w.Stock,
		Outcome: OutcomeRunning, Started: s.m.now,
	}
	next := *s.record
	for _, file := range files.Each() {
		j.recordLocations(&next, file, s.possibleLocations(file, w), exclusive.Has(file))
	}
	if !j.task.toRun {
		s.commit(next)
		return nil
	}
	if !w.Stock && !j.step.streams() {
		j.attempt.Call = j.id
	}
	j.running = true
	s.commit(next, j.attempt)
	return nil
}

// checkFetched withdraws a task that is to change an input which its worker lacks, as when the scheduler has taken an old copy
// for it. The worker would fetch the input by itself, and might leave the source behind, unchanged and still counting.
func (j *job) checkFetched(w *worker) error {
	s := j.sector
	if !j.task.toRun || !j.step.changesInputs() {
		return nil
	}
	for _, file := range (j.inputs() & s.available()).Each() {
		if !s.isListedOnAny(s.possibleLocations(file, w), file) {
			return detour(fmt.Sprintf("its %s file has yet to be fetched to %s", file, w.Name))
		}
	}
	return nil
}

func (s *state) isListedOnAny(paths []storiface.PathID, file storiface.SectorFileType) bool {
	return slices.ContainsFunc(paths, func(id storiface.PathID) bool { return s.isListed(id, file) })
}

func (j *job) recordLocations(next *Record, file storiface.SectorFileType, paths []storiface.PathID, exclusive bool) {
	if j.inputs().Has(file) {
		j.sector.revokeEarlierMoves(next, file)
	}
	// An input that is not there yet keeps its location, or its only copy would become a leftover.
	isThere := j.sector.isListedOnAny(paths, file)
	if exclusive && (isThere || j.writes.Has(file)) && !(next.Stored &^ next.rebuilt()).Has(file) {
		next.setLocations(file, union(nil, paths...)...)
	} else {
		next.addLocation(file, paths...)
	}
	// These paths have been seen to lack the old file, so what they declare from now on is the new one.
	if fallback := next.Custody.Fallback[file]; fallback != nil && !j.step.deletes() {
		next.Custody.Fallback = next.Custody.Fallback.with(file, except(fallback, paths...))
	}
}

// revokeEarlierMoves takes away the locations at which a file has not arrived. A fetch that was
// given up is then refused there, and deletes no other copy. Two that both went on would each delete the other's.
func (s *state) revokeEarlierMoves(next *Record, file storiface.SectorFileType) {
	if s.available().Has(file) {
		isEmpty := func(id storiface.PathID) bool { return s.inReach(id) && !s.isListed(id, file) }
		next.setLocations(file, slices.DeleteFunc(slices.Clone(next.Locations[file]), isEmpty)...)
	}
}

// possibleLocations leaves out those of a worker's paths where a file of that name need not be the task's:
// they have a foreign file or a leftover, or cannot be read and may have one of those or the fallback.
func (s *state) possibleLocations(file storiface.SectorFileType, w *worker) []storiface.PathID {
	r := s.record
	return slices.DeleteFunc(slices.Clone(w.Paths), func(id storiface.PathID) bool {
		known := r.IsLocation(id, file) && !r.isFallback(id, file)
		if r.Pinned().Has(file) && !s.m.path(id).canSeal {
			return true // a stored file is borrowed into scratch space only
		}
		return r.isForeign(id, file) || s.isLeftover(id, file) || (!known && !s.m.path(id).isReadable())
	})
}

// clearWay deletes the leftovers on a worker's paths, which must be gone before those paths count again.
func (j *job) clearWay(w *worker, files storiface.SectorFileType) error {
	s := j.sector
	err := s.checkNotFinished(&j.inquiry)
	if err == nil {
		s.disownPossibleResults(files, w.Paths)
	}
	if s.job != j {
		return errSuperseded // by a foreign file
	}
	if err == nil {
		s.vacateCheckpoints(files, w.Paths...)
		for _, c := range slices.Clone(s.copies) {
			if c.leftover != nil && files.Has(c.file) && slices.Contains(w.Paths, c.path) && s.inReach(c.path) && !j.mayStayBeside(c) {
				err = errors.Join(err, s.dispose(c))
			}
		}
	}
	switch {
	case isPending(err), s.isListedForRequest(files):
		j.waiting = "its old copies are being deleted, once what outlives them has been read"
		return errPending
	case err != nil:
		return fetchError{err}
	}
	return nil
}

// makeCall starts a call, and returns it once it has ended.
func (j *job) makeCall(w *worker, start StartCall) (*call, error) {
	s := j.sector
	if j.call == nil {
		if err := j.awaitFreeWorker(w); err != nil {
			return nil, err
		}
		start.Session, start.Record = w.Session, j.input
		if w.Stock {
			start.Key = uuid.Nil
		}
		j.call = s.addCall(call{id: start.Key, origin: w.origin(), stock: w.Stock, task: j.task})
		j.call.start = s.send(start)
	}
	if j.call.phase != ended {
		return nil, errPending
	}
	return j.call, j.call.err
}

func (j *job) fetch(w *worker, files storiface.SectorFileType, mode storiface.AcquireMode) error {
	if files == noFiles {
		return nil
	}
	start := StartCall{Task: storiface.TTFetch, Files: files, Mode: mode, Kind: storiface.PathSealing}
	if j.step.stores() {
		start.Kind = storiface.PathStorage
	}
	if j.call == nil {
		start.Key = j.sector.m.newID()
	}
	_, err := j.makeCall(w, start)
	if _, failed := errors.AsType[*storiface.CallError](err); failed && outcomeOf(err) == OutcomeFailed {
		return fetchError{err}
	}
	if err == nil {
		j.call = nil
	}
	return err
}

// makeCalls ends with the job: Deliver does that for a step with one call.
func (j *job) makeCalls(w *worker) error {
	if !j.step.streams() {
		_, err := j.makeCall(w, StartCall{Key: j.id, Task: j.step.task, Files: j.reads})
		return err
	}
	pieces := j.input.PiecesToWrite()
	for {
		c, err := j.makeCall(w, StartCall{Task: j.step.task, Piece: len(j.added)})
		p := pieces[len(j.added)]
		if failure, _ := callErrorIn(err); failure.BadSource {
			return PieceError{p.Entry, errors.New(failure.Message)}
		} else if err != nil {
			return err
		}
		got := c.piece
		switch {
		case got.Size != p.Size || !got.PieceCID.Defined():
			return fmt.Errorf("asked for a piece of %d bytes, the worker wrote %d", p.Size, got.Size)
		case p.CID.Defined() && p.CID != got.PieceCID && (p.Length > 0 || j.step.remedial):
			j.sector.retries.wrongData = true
			return wrongBytes(p, got.PieceCID)
		}
		p.CID = got.PieceCID
		j.added = append(j.added, p)
		if len(j.added) == len(pieces) {
			return j.conclude()
		}
		j.call = nil
	}
}

// requireUpload comes before AP. Without the data, the first piece would only destroy what may be its last copy.
func requireUpload(j *job) error {
	if !j.input.HasData() {
		return nil
	}
	j.waiting = "the miner's copy of its data is being looked for"
	replaces := !j.sector.retries.wrongData && j.sector.copiesThat(func(c fileCopy) bool { return c.file == unsealed }) != nil
	return j.ask(CheckUpload{Record: j.input, Read: replaces}).Err
}

// refuseSecondCopy comes before a download, since a worker deletes its own copy of a file before it makes a new one.
func refuseSecondCopy(j *job) error {
	s := j.sector
	for _, c := range s.listed(j.writes) {
		if p := s.m.path(c.path); p.canStore && !p.canSeal {
			return fmt.Errorf("path %s has the %s file again: `miner sectors cancel %d` keeps it", c.path, c.file, s.record.Number)
		}
	}
	return nil
}
