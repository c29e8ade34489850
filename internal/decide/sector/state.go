package sector

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// maxRounds bounds a pass. A sector that is still changing after so many is in a loop.
const maxRounds = 100

// A state is all that the machine knows of one sector. What is not in its record is
// learned again after a restart: from scans, from workers' reports, or by asking.
type state struct {
	m      *Machine
	record *Record

	copies []fileCopy
	// job is nil at rest, after a failure, and between two steps.
	job *job
	// calls has each one that is not known to have ended. At most one counts: the job's.
	calls []*call
	// tasks has those that the scheduler has not finished with: the job's, and those of given-up calls.
	tasks    []*task
	commands []*command
	// open has the requests without an answer.
	open []*request

	// cutShortAt is when a call last ended without a result that counted, or may have, as when the miner started.
	cutShortAt time.Time

	retries retries
	survey  *survey
	lotus   *lotusSide

	backlog backlog
	// latest is the last view that was made, and visible the last that readers were given.
	latest, visible *View

	// changed asks for another round of the present pass.
	changed bool
	isDue   bool
	alarm   time.Time
}

func (m *Machine) track(record *Record) *state {
	// `database accept` forgets where a sector has been, but its locations are still its own.
	if record.UsedPaths == nil {
		record.forgetUsedPaths()
		record.Custody.MayBeDone = record.InFlow() && record.UsedPaths != nil
	}
	s := &state{m: m, record: record}
	for _, c := range record.GivenUp {
		s.recallStockCall(c)
	}
	m.sectors[record.Number] = s
	m.numbers.highest = max(m.numbers.highest, record.Number)
	s.touch()
	return s
}

func (s *state) id() abi.SectorID {
	return abi.SectorID{Miner: s.m.config.Actor, Number: s.record.Number}
}

// decide is the one pass over a sector. All that it changes is stored in one batch.
func (s *state) decide() {
	for round := 0; round < maxRounds; round++ {
		s.changed = false
		s.followCalls()
		s.runCommands()
		s.takeBackFallback()
		s.reinstateWorkAhead()
		s.runJob()
		s.divideMove()
		s.startJob()
		if s.changed {
			continue
		}
		// These two destroy what the others may yet find a use for, so they wait until all else is settled.
		s.stopUnwantedCalls()
		s.cleanUp()
		s.storeGivenUp()
		if !s.changed {
			break
		}
	}
	s.checkInvariants()
	s.archive()
	s.releaseTasks()
	s.show()
	s.sendReplies()
	if s.m.outbox.refusal != nil && s.backlog.saved < s.backlog.changes {
		s.reportRefusal()
	}
}

// commit is the one way in which a sector's record changes. Attempts that are nil are skipped.
func (s *state) commit(next Record, attempts ...*Attempt) {
	before := s.record
	next.Custody.Finalized = next.Custody.Finalized || before.everFinalized()
	next.Custody.Updated = next.Custody.Updated || before.everUpdated()
	next.Checkpoints = next.checkpointsAhead()
	if next.Step != before.Step {
		next.Custody.Moving = noFiles
	}
	s.record, s.changed = &next, true

	s.backlog.changes++
	for _, attempt := range attempts {
		if attempt != nil {
			s.backlog.attempts = append(s.backlog.attempts, *attempt)
		}
	}
	s.queueSave()
	if next.Step != before.Step && next.CanSpareUpload() {
		s.dropUpload(before)
	}
	s.relist()
}

// archive frees the memory of a sealed sector's proof, once that is stored.
func (s *state) archive() {
	if r := *s.record; r.Step == StepSealed && !r.Archived && s.backlog.saved == s.backlog.changes {
		r.Proof, r.PreCommit1, r.Archived = nil, nil, true
		s.record = &r
		if s.open == nil {
			s.lotus = nil
		}
	}
}

// edit commits a changed copy of the record.
func (s *state) edit(change func(next *Record)) {
	next := *s.record
	change(&next)
	s.commit(next)
}

// dropUpload deletes the miner's own files of a sector whose flow has ended.
func (s *state) dropUpload(before *Record) {
	var drop DropUpload
	switch {
	case !before.HasData() || !before.isStaged():
	case !s.record.HasData():
		drop = DropUpload{Reason: "the operator removed the sector, or cancelled its update"}
	case s.record.Chain != nil:
		drop = DropUpload{"the sector is sealed", "lotus-miner's copy"}
	default:
		drop = DropUpload{"the sector is sealed", "its stored replica"}
	}
	s.send(drop)
}

// retries is what the failures so far mean for a sector's next attempt.
type retries struct {
	// notBefore is the end of the pause after a failure. pausedBy is its cause, if no attempt shows that.
	notBefore time.Time
	pausedBy  error
	// setbacks counts the attempts in a row that ended through no fault of the sector's.
	setbacks int
	// failedOn is the session of the worker on which its step failed last.
	failedOn uuid.UUID
	// wrongData is set once AP has written other data than was uploaded, so that its file is not worth keeping.
	wrongData bool
	// blame finds the worker that made a damaged file.
	blame *request
}

// workerToAvoid gives the session that gets a task only if no other could run it.
func (s *state) workerToAvoid(task storiface.TaskType) uuid.UUID {
	if s.retries.failedOn != uuid.Nil {
		return s.retries.failedOn
	}
	for _, c := range slices.Backward(s.calls) {
		if c.stock {
			return c.origin.session
		}
	}
	if blame := s.retries.blame; blame != nil && blame.ask.Request == (Blame{task}) {
		return blame.result().Session
	}
	return uuid.Nil
}
