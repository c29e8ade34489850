package sector

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// A flow is the steps of one piece of work on a sector, in order. After the
// last, the sector rests in StepSealed. All that a failure or a lost file leads
// to follows from the steps' files, so a new step needs only its row.
type flow []*step

// A step has one of task, check and awaits.
type step struct {
	id    Step
	state State
	// task runs on a worker. Its files are those of the table of tasks, unless reads or writes give them.
	task          storiface.TaskType
	reads, writes fileSet
	// check reads the step's files where they lie, and may note what it has found in the record.
	check func(j *job, into *Record) error
	// awaits has the step last until lotus-miner has come far enough.
	awaits func(*Record, LotusStatus) bool

	// gate, if set, says why the step cannot be submitted yet.
	gate func(*state) string
	// begin, if set, runs once the task has a worker, before its attempt.
	begin func(*job) error
	// keep checks a good result, and copies what later steps need into the record.
	keep func(j *job, result *delivery, into *Record) error
	// forget undoes keep, when the sector goes back to this step or one before it.
	forget func(*Record)

	// skip, if set, says that a sector does without this step.
	skip func(*Record) bool
	// remedial steps are taken only to make a lost file again.
	remedial bool

	// These are filled in from the flow.
	flow     flow
	position int
}

// A fileSet gives some of a sector's files.
type fileSet func(*Record) storiface.SectorFileType

func always(files storiface.SectorFileType) fileSet {
	return func(*Record) storiface.SectorFileType { return files }
}

// steps has those of every flow. It is filled in init because steps look each other up.
var steps = map[Step]*step{}

func init() {
	for _, f := range flows() {
		for i, s := range f {
			s.flow, s.position, steps[s.id] = f, i, s
		}
	}
}

// step is nil for a sector that is sealed or removed.
func (r *Record) step() *step { return steps[r.Step] }

// InFlow reports whether the sector has steps ahead of it. Otherwise it rests, sealed or removed.
func (r *Record) InFlow() bool { return r.step() != nil }

// IsPast reports whether the sector has completed a step of its flow.
func (r *Record) IsPast(id Step) bool { return !r.InFlow() || r.step().position > steps[id].position }

func (r *Record) waitsForSeed() bool { return r.Step == StepCommit1 && len(r.Seed) == 0 }

// TasksAhead lists the tasks from the present one until the sector rests or needs its seed.
// It is false if the sector waits for something whose end cannot be foreseen.
func (r *Record) TasksAhead() (tasks []storiface.TaskType, ok bool) {
	if r.Error != "" || !r.InFlow() || r.waitsForSeed() || r.Chain != nil {
		return nil, false
	}
	for ahead := *r; ahead.InFlow() && !ahead.waitsForSeed(); ahead.Step = ahead.nextStep() {
		if task := ahead.step().task; task != "" {
			tasks = append(tasks, task)
		}
	}
	return tasks, true
}

func (r *Record) nextStep() Step {
	now := r.step()
	for _, s := range now.flow[now.position+1:] {
		if !s.remedial && (s.skip == nil || !s.skip(r)) {
			return s.id
		}
	}
	return StepSealed
}

// name is for messages.
func (s *step) name() string {
	switch {
	case s.check != nil:
		return "the check of its files"
	case s.awaits != nil:
		return "the hand-over"
	}
	return s.task.Short()
}

// streams marks the step that makes a call for each piece, and starts again whenever either side does.
func (s *step) streams() bool { return s.task == storiface.TTAddPiece }

// stores marks a step that takes its files to long-term storage.
func (s *step) stores() bool { return s.task == storiface.TTFetch }

// deletes marks a step that has nothing to do if its input is gone.
func (s *step) deletes() bool { return s.task == storiface.TTFinalizeUnsealed }

// encodesInPlace marks a step that a stock worker cannot repeat on the same files.
func (s *step) encodesInPlace() bool { return s.task.Files().Changes != noFiles }

// changesInputs marks a step after which no other copy of its inputs is current.
func (s *step) changesInputs() bool {
	return s.encodesInPlace() || (s.task.Files().Trims != noFiles && !s.deletes())
}

// feedsProof marks the step that is repeated when the next one's proof is bad.
func (s *step) feedsProof() bool {
	return s.position+1 < len(s.flow) && s.flow[s.position+1].task.MakesSNARK()
}

func (s *step) readsOf(r *Record) storiface.SectorFileType {
	if s.reads != nil {
		return s.nowMoving(r, s.reads(r))
	}
	return s.task.Files().Reads
}

func (s *step) writesOf(r *Record) storiface.SectorFileType {
	if s.writes != nil {
		return s.writes(r)
	}
	return s.task.Files().Writes
}

// makes gives the files whose content is the step's work.
func (s *step) makes(r *Record) storiface.SectorFileType {
	return s.writesOf(r) | s.task.Files().Changes
}

// inputs gives the files that a step needs from the steps before it.
func (s *step) inputs(r *Record) storiface.SectorFileType { return s.readsOf(r) &^ r.Pinned() }

// rewind goes back to the latest step whose inputs are available. It returns
// the files that will be made anew, which include the present step's.
func (r *Record) rewind(available storiface.SectorFileType) (remade storiface.SectorFileType) {
	from := r.step()
	if from.deletes() && from.inputs(r)&^available != noFiles {
		r.Step = r.nextStep()
		return noFiles
	}
	to := from
	for earlier := to.makerOfMissing(r, available); earlier != to; earlier = to.makerOfMissing(r, available) {
		to = earlier
	}
	for _, s := range from.flow[to.position : from.position+1] {
		if s.remedial && s != to {
			continue
		}
		remade |= s.writesOf(r)
		// Sealing is deterministic, but only what the new files have shown counts.
		if s.forget != nil {
			s.forget(r)
		}
	}
	r.Step = to.id
	return remade
}

// sendBack rewinds a sector for good: the files that it makes anew become leftovers.
func (r *Record) sendBack(available storiface.SectorFileType) (remade storiface.SectorFileType) {
	remade = r.rewind(available)
	r.setLocations(remade)
	return remade
}

// makerOfMissing returns the earliest step that this one needs repeated, or else this one.
func (s *step) makerOfMissing(r *Record, available storiface.SectorFileType) *step {
	maker, missing := s, s.inputs(r)&^available
	for _, earlier := range slices.Backward(s.flow[:s.position]) {
		if writes := earlier.writesOf(r); writes.Has(missing) {
			maker, missing = earlier, missing&^writes
		}
	}
	return maker
}
