package pipeline

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	unsealed  = storiface.FTUnsealed
	sectorKey = storiface.FTSealed
	cache     = storiface.FTCache
	replica   = storiface.FTSealed | storiface.FTCache
	updated   = storiface.FTUpdate | storiface.FTUpdateCache
	allFiles  = unsealed | replica | updated
)

// A flow is the steps of one piece of work on a sector, in order. After the
// last, the sector rests in StepSealed. All that a failure or a lost file leads
// to follows from the table, so a new step needs only its row.
type flow []*step

// A step is a task on a worker, or else something that the miner does itself.
type step struct {
	id    model.Step
	state api.SectorState
	// task lacks only what is particular to a sector.
	task scheduler.Task
	// files, if set, gives the task's Reads and Writes for a sector.
	files func(model.Record) (reads, writes storiface.SectorFileType)
	// borrows are stored files that the worker copies for itself, wherever the task runs.
	borrows storiface.SectorFileType

	// A step has one of start, streams and local. One that streams makes a call
	// for each piece, and starts again whenever either side does.
	start   func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error)
	streams bool
	local   func(ctx context.Context, j *job, into *model.Record) error
	// awaits, in place of those, has the step last until lotus-miner has come far enough.
	awaits func(model.Record, lotus.Status) bool
	// gate, if set, says why a locked sector's task cannot be submitted yet.
	gate func(*Pipeline, *sector) error
	// begin, if set, is called once the task has a worker, before its attempt.
	begin func(ctx context.Context, j *job) error
	// keep checks a good result, and copies what later steps need into the sector.
	keep func(j *job, result journal.Result, into *model.Record) error
	// forget undoes keep, when the sector goes back to this step or one before it.
	forget func(*model.Record)

	// skip, if set, says that a sector does without this step.
	skip func(model.Record) bool
	// remedial steps are taken only to make a lost file again.
	remedial bool
	// deletes marks a step that has nothing to do if its input is gone.
	deletes bool
	// encodesInPlace marks a step that a stock worker cannot repeat on the same files.
	encodesInPlace bool
	// feedsProof marks the step that is repeated when the next one's proof is bad.
	feedsProof bool

	// These are filled in from the flow.
	flow     flow
	position int
}

// steps has those of every flow. It is filled in init because steps look each other up.
var steps = map[model.Step]*step{}

func init() {
	for _, f := range []flow{sealing(), sealingForChain(), updating(), unsealing(), releasing(), regenerating(), downloading()} {
		for i, s := range f {
			s.flow, s.position, steps[s.id] = f, i, s
		}
	}
}

// name is for messages.
func (s *step) name() string {
	if s.local != nil {
		return "the check of its files"
	}
	if s.awaits != nil {
		return "the hand-over"
	}
	return s.task.Type.Short()
}

func (s *step) uses(record model.Record) (reads, writes storiface.SectorFileType) {
	if s.files != nil {
		return s.files(record)
	}
	return s.task.Reads, s.task.Writes
}

// makes gives the files whose content is the step's work.
func (s *step) makes(record model.Record) storiface.SectorFileType {
	reads, writes := s.uses(record)
	if s.encodesInPlace {
		return reads
	}
	return writes
}

// pinned gives the files that are in long-term storage and must stay as they
// are there. Tasks get copies of them, and nothing makes them again by itself.
func pinned(record model.Record) storiface.SectorFileType {
	return record.Stored &^ downloads(record)
}

// inputs gives the files that a step needs from the steps before it.
func (s *step) inputs(record model.Record) storiface.SectorFileType {
	reads, _ := s.uses(record)
	return reads &^ pinned(record)
}

func nextStep(record model.Record) model.Step {
	now := steps[record.Step]
	for _, s := range now.flow[now.position+1:] {
		if !s.remedial && (s.skip == nil || !s.skip(record)) {
			return s.id
		}
	}
	return model.StepSealed
}

func (p *Pipeline) taskOf(record model.Record, id uuid.UUID) scheduler.Task {
	step := steps[record.Step]
	task := step.task
	task.ID, task.Sector, task.Priority = id, p.ref(record), record.Priority
	task.Reads, task.Writes = step.uses(record)
	return task
}

// rewind goes back to the latest step whose inputs are available. It also
// returns the files that will be made anew, which include the present step's.
func rewind(record model.Record, available storiface.SectorFileType) (_ model.Record, remade storiface.SectorFileType) {
	from := steps[record.Step]
	if from.deletes && from.inputs(record)&^available != storiface.FTNone {
		record.Step = nextStep(record)
		return record, storiface.FTNone
	}
	to := from
	for earlier := to.makerOfMissing(record, available); earlier != to; earlier = to.makerOfMissing(record, available) {
		to = earlier
	}
	for _, s := range from.flow[to.position : from.position+1] {
		if s.remedial && s != to {
			continue
		}
		_, writes := s.uses(record)
		// Sealing is deterministic, but only what the new files have shown counts.
		if remade |= writes; s.forget != nil {
			s.forget(&record)
		}
	}
	record.Step = to.id
	return record, remade
}

// makerOfMissing returns the earliest step that this one needs repeated, or else this one.
func (s *step) makerOfMissing(record model.Record, available storiface.SectorFileType) *step {
	maker, missing := s, s.inputs(record)&^available
	for _, earlier := range slices.Backward(s.flow[:s.position]) {
		if _, writes := earlier.uses(record); writes.Has(missing) {
			maker, missing = earlier, missing&^writes
		}
	}
	return maker
}
