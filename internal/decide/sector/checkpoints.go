package sector

import (
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// When a worker is given up, a sector goes on without it but stores a
// checkpoint: how far it had come there, with which files and which call. If the
// worker returns while that is still ahead, the two change places in one commit,
// so only one of them ever counts. The files stay until the sector has passed them.

// maxCheckpoints bounds a sector's record. Those that are least far along are dropped.
const maxCheckpoints = 4

// fallBack sends a sector to the latest step whose files are in reach.
func (j *job) fallBack(next *Record) {
	s, before := j.sector, *next
	remade := next.rewind(s.available())
	if j.step.deletes() {
		return
	}
	checkpoint := Checkpoint{
		Step: before.Step, Locations: Locations{}, Ticket: before.Ticket, PreCommit1: before.PreCommit1, CommR: before.CommR,
		Proof: before.Proof, InsecureParams: before.InsecureParams, Update: before.Update, Made: before.Custody.Made,
	}
	for _, file := range remade.Each() {
		checkpoint.Locations[file] = before.Locations[file]
	}
	next.setLocations(remade)
	wentBack := next.Step != before.Step
	if wentBack {
		s.log(Warning, "files out of reach: the sector goes on from another step", "from", before.Step, "to", next.Step)
	}
	switch {
	case j.isResumable() && j.attempt.Call == uuid.Nil:
		return // a stock worker may be writing to the files, and nothing would tell
	case j.isResumable() && j.stopping == nil && !j.step.stores() && j.step.inputs(&before)&^remade == noFiles:
		checkpoint.Attempt = new(*j.attempt)
	case !wentBack:
		return // the replacement takes the very same files
	}
	next.Checkpoints = append(slices.Clone(next.Checkpoints), checkpoint)
	slices.SortStableFunc(next.Checkpoints, func(a, b Checkpoint) int { return steps[b.Step].position - steps[a.Step].position })
	next.Checkpoints = next.Checkpoints[:min(len(next.Checkpoints), maxCheckpoints)]
}

// leadOf is by how many steps a checkpoint is ahead of its sector.
func (r *Record) leadOf(c Checkpoint) int {
	if !r.InFlow() {
		return -1
	}
	return steps[c.Step].position - r.step().position
}

// checkpointsAhead leaves out those that the sector has passed.
func (r *Record) checkpointsAhead() (ahead []Checkpoint) {
	for _, c := range r.Checkpoints {
		if lead := r.leadOf(c); lead > 0 || (lead == 0 && c.Attempt != nil) {
			ahead = append(ahead, c)
		}
	}
	return ahead
}

// checkpointFor gives the index of a call's checkpoint, or -1.
func (r *Record) checkpointFor(call uuid.UUID) int {
	return slices.IndexFunc(r.Checkpoints, func(c Checkpoint) bool { return c.Attempt != nil && c.Attempt.Call == call })
}

func (r *Record) hasCheckpointFor(call uuid.UUID) bool { return r.checkpointFor(call) >= 0 }

// isInCheckpoint reports whether a copy is kept for work that may be reinstated.
func (r *Record) isInCheckpoint(id storiface.PathID, file storiface.SectorFileType) bool {
	return slices.ContainsFunc(r.Checkpoints, func(c Checkpoint) bool { return slices.Contains(c.Locations[file], id) })
}

// needsItsCall reports whether a checkpoint's files are useless unless its call succeeds.
func (c Checkpoint) needsItsCall() bool {
	return c.Attempt != nil && c.Attempt.Stock && steps[c.Step].encodesInPlace()
}

// dropFromCheckpoints sees to it that a call whose result has come is never waited for again.
func (s *state) dropFromCheckpoints(call uuid.UUID) {
	i := s.record.checkpointFor(call)
	if i < 0 {
		return
	}
	s.edit(func(next *Record) {
		next.Checkpoints = slices.Clone(next.Checkpoints)
		if next.Checkpoints[i].needsItsCall() {
			next.Checkpoints = slices.Delete(next.Checkpoints, i, i+1)
		} else {
			next.Checkpoints[i].Attempt = nil
		}
	})
}

// vacateCheckpoints gives up the checkpoints' copies on some paths, which a task is about to use.
func (s *state) vacateCheckpoints(files storiface.SectorFileType, paths ...storiface.PathID) {
	s.vacate(paths, func(Checkpoint) storiface.SectorFileType { return files })
}

// noteOverwritten takes a copy out of the checkpoints whose step does not make
// it: a call that was given up has fetched the replacement's file over it.
func (s *state) noteOverwritten(id storiface.PathID, file storiface.SectorFileType) {
	s.vacate([]storiface.PathID{id}, func(c Checkpoint) storiface.SectorFileType { return file &^ steps[c.Step].writesOf(s.record) })
}

// vacate leaves a file that loses all of its paths in its checkpoint, to show that the checkpoint needs it.
func (s *state) vacate(paths []storiface.PathID, filesOf func(Checkpoint) storiface.SectorFileType) {
	checkpoints, changed := slices.Clone(s.record.Checkpoints), false
	for i, c := range checkpoints {
		checkpoints[i].Locations = Locations{}
		for file, old := range c.Locations {
			left := old
			if filesOf(c).Has(file) {
				left = except(old, paths...)
			}
			checkpoints[i].Locations[file], changed = left, changed || len(left) < len(old)
		}
	}
	if changed {
		s.edit(func(next *Record) { next.Checkpoints = checkpoints })
	}
}

func (s *state) mayReinstate() bool {
	return s.record.Error == "" && (s.job == nil || s.job.stopping == nil)
}

// reinstateFinished has a call that was given up count again, since it has succeeded before its replacement.
func (s *state) reinstateFinished(c *call) {
	if i := s.record.checkpointFor(c.id); i >= 0 && s.mayReinstate() && s.keepsItsPlaces(s.record.Checkpoints[i]) {
		s.reinstate(i, true)
		s.m.emit(CheckWorker{c.origin.session}) // which is probably back
	}
}

// reinstateWorkAhead goes on from the furthest checkpoint whose worker has returned, if there is one.
func (s *state) reinstateWorkAhead() {
	if !s.mayReinstate() {
		return
	}
	for i, c := range s.record.Checkpoints {
		isAhead := s.record.leadOf(c) > 0
		live, running := s.stillRunning(c.Attempt)
		// A call that has yet to begin may be fetching the replacement's files.
		begun := running && (c.Attempt.Stock || !live.Started.IsZero())
		switch {
		case begun && s.keepsItsPlaces(c) && (isAhead || s.beatsReplacement(live, c.Attempt)):
			s.reinstate(i, true)
			return
		case isAhead && !c.needsItsCall() && s.hasInputs(c) && !running:
			s.reinstate(i, false)
			return
		}
	}
}

// stillRunning reports whether a worker that answers has an attempt's call. A stock worker is taken to, until it has been seen idle.
func (s *state) stillRunning(attempt *Attempt) (live storiface.LiveCall, running bool) {
	if attempt == nil {
		return live, false
	}
	c := s.knownCall(attempt.Call)
	if c == nil || c.wasToldToStop() {
		return live, false
	}
	w := s.processOf(c)
	if w == nil || w.lost {
		return live, false
	}
	live, running = w.liveCall(c.id)
	return live, running || w.Stock
}

// beatsReplacement compares a call with the present job, at the same step. One
// that is done may have failed, so it is judged by its result.
func (s *state) beatsReplacement(live storiface.LiveCall, attempt *Attempt) bool {
	switch j := s.job; {
	case live.Done:
		return false
	case j == nil || !j.running || attempt.Stock:
		return true
	default:
		return live.Elapsed >= s.m.now.Sub(j.attempt.Started)
	}
}

// keepsItsPlaces reports whether no replacement has taken the place of a checkpoint's files.
func (s *state) keepsItsPlaces(c Checkpoint) bool {
	step := steps[c.Step]
	return !slices.ContainsFunc((step.readsOf(s.record) | step.writesOf(s.record)).Each(), func(file storiface.SectorFileType) bool {
		paths, own := c.Locations[file]
		return own && len(paths) == 0
	})
}

// hasInputs reports whether the files that a checkpoint's step needs are in reach.
func (s *state) hasInputs(c Checkpoint) bool {
	inputs := steps[c.Step].inputs(s.record)
	for _, file := range inputs.Each() {
		paths, own := c.Locations[file]
		kept := slices.ContainsFunc(paths, func(id storiface.PathID) bool {
			return s.inReach(id) && s.isLeftover(id, file) && !s.mayStillWriteTo(id)
		})
		if !kept && (own || !s.available().Has(file)) {
			return false
		}
	}
	return inputs != noFiles
}

// reinstate puts a checkpoint in the place of the sector's present work.
func (s *state) reinstate(index int, withCall bool) {
	c, next := s.record.Checkpoints[index], *s.record
	from := next.Step
	next.setLocations(next.step().writesOf(&next)) // what the replacement was making is incomplete
	for _, file := range filesIn(c.Locations).Each() {
		next.setLocations(file, c.Locations[file]...)
	}
	next.Step, next.Ticket, next.PreCommit1, next.CommR = c.Step, c.Ticket, c.PreCommit1, c.CommR
	next.Proof, next.InsecureParams, next.Update, next.Failures = c.Proof, c.InsecureParams, c.Update, 0
	next.Custody.Made = c.Made
	next.Checkpoints = slices.Delete(slices.Clone(next.Checkpoints), index, index+1)

	s.redirect(next, errSuperseded)
	s.log(Info, "work reinstated: its worker is back", "from", from, "to", next.Step, "running", withCall)
	if withCall {
		s.commit(*s.record, c.Attempt)
		s.takeOver(*c.Attempt)
	}
}
