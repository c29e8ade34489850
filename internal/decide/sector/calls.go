package sector

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// resendDelay is the pause before a start that got no reply is sent again.
	resendDelay = time.Second
	// maxGivenUp bounds a sector's record. The oldest are dropped, as their sessions have likely ended.
	maxGivenUp = 8
)

var (
	errVanished  = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker does not have the call"}
	errFoundIdle = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "its start got no reply, and the worker has been idle since"}
)

// A phase is what is known of a call.
type phase int

const (
	// starting is a call whose start has no reply yet.
	starting phase = iota
	running
	// unconfirmed is a call that a stock worker may or may not be running. Such a worker takes no
	// key for a call, lists none and stops none. So the one way to know is to see the worker idle.
	unconfirmed
	ended
)

// A call is one asynchronous call on a worker.
type call struct {
	// id is zero until a worker that takes no key for it has answered.
	id     uuid.UUID
	serial uint64
	origin origin
	stock  bool
	phase  phase
	// task holds the call's resources in the scheduler. It is nil while none does.
	task *task

	// start is the latest StartCall. One that got no reply is repeated at resendAt, if it has a key.
	start    *request
	resendAt time.Time
	quiet    *request
	// cancel was sent when the worker had made so many reports. It was accepted at cancelledAt.
	cancel      *request
	reports     int
	cancelledAt time.Time

	// These come with its end.
	err       error
	piece     abi.PieceInfo
	warning   string
	checksums Checksums
	gpus      []string
}

func (s *state) counts(c *call) bool { return s.job != nil && s.job.call == c }

func (s *state) addCall(c call) *call {
	c.serial = s.m.nextSerial()
	s.calls, s.changed = append(s.calls, &c), true
	return &c
}

// callOf returns the call of an attempt that an earlier job or an earlier miner began.
func (s *state) callOf(attempt *Attempt) *call {
	if c := s.knownCall(attempt.Call); c != nil {
		return c
	}
	c := s.addCall(call{id: attempt.Call, origin: attempt.origin(), stock: attempt.Stock, phase: running})
	if attempt.Call == uuid.Nil {
		c.phase = unconfirmed
	}
	return c
}

// recallStockCall takes on a call that an earlier miner gave up, and whose result may have gone to that miner.
func (s *state) recallStockCall(c StockCall) {
	s.addCall(call{id: c.Call, origin: origin{session: c.Session}, stock: true, phase: unconfirmed})
}

func (s *state) knownCall(id uuid.UUID) *call {
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return c.id == id }); i >= 0 && id != uuid.Nil {
		return s.calls[i]
	}
	return nil
}

// findCall returns nil for a call that has ended or never was. A result can overtake
// the reply that gives its call's ID, so the error is errPending while one is on its way.
func (s *state) findCall(id uuid.UUID) (*call, error) {
	if c := s.knownCall(id); c != nil {
		return c, nil
	}
	if i := s.record.checkpointFor(id); i >= 0 {
		return s.callOf(s.record.Checkpoints[i].Attempt), nil
	}
	if s.awaitsCallID() {
		return nil, errPending
	}
	return nil, nil
}

func (s *state) awaitsCallID() bool {
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.phase == starting && c.id == uuid.Nil })
}

// discoverCall takes on a call that a worker has reported. Unless a job or a checkpoint wants it, it is then stopped.
func (m *Machine) discoverCall(w *worker, id storiface.CallID) {
	s := m.find(id.Sector)
	if s == nil {
		// A DataCid has no sector, and ends with its stream.
		if id.Sector != (abi.SectorID{}) {
			m.emit(Ask{RequestID(m.nextSerial()), id.Sector, CancelCall{w.Session, id.ID}})
		}
		return
	}
	if c := s.knownCall(id.ID); c != nil {
		c.moveTo(w)
	} else if !s.awaitsCallID() {
		s.addCall(call{id: id.ID, origin: w.origin(), phase: running})
	}
	s.touch()
}

// moveTo has a call belong to its worker's present process, which has not been told to stop it.
func (c *call) moveTo(w *worker) {
	if c.origin.session != w.Session {
		c.origin, c.reports, c.cancelledAt = w.origin(), 0, time.Time{}
	}
}

// noteReported keeps what the worker last said of a call. A short task's result can overtake the next report, so Note tells too.
func (s *state) noteReported(c *call) {
	if w := s.m.workers[c.origin.session]; w != nil {
		live, _ := w.liveCall(c.id)
		c.gpus = live.GPUs
		if c.warning == "" {
			c.warning = live.Warning
		}
	}
}

func (s *state) endCall(c *call, err error) {
	s.noteReported(c)
	if err != nil || !s.counts(c) {
		s.cutShortAt = s.m.now
	}
	c.phase, c.err = ended, err
	s.abandon(c.start)
	s.abandon(c.quiet)
	s.abandon(c.cancel)
	s.calls, s.changed = without(s.calls, c), true
}

// leaveSession deals with the end of a worker's process. The children of one of ours
// go on, and its next process takes them over. All else that it was doing has ended.
func (s *state) leaveSession(session uuid.UUID) {
	for _, c := range slices.Clone(s.calls) {
		switch {
		case c.origin.session != session:
		case s.counts(c) && s.isDelivering(c), s.counts(c) && !c.stock && s.job.isResumable() && s.job.stopping == nil:
			s.job.detach()
		case !c.stock && s.record.hasCheckpointFor(c.id):
			c.task = nil
		default:
			s.endCall(c, placement.ErrWorkerGone)
		}
	}
}

// followCalls acts on the answers about each call.
func (s *state) followCalls() {
	for _, c := range slices.Clone(s.calls) {
		w := s.processOf(c)
		if w != nil {
			c.moveTo(w)
		}
		switch {
		case c.phase == starting:
			s.followStart(c)
		case w == nil && !c.stock && !s.counts(c) && !s.record.hasCheckpointFor(c.id):
			s.endCall(c, placement.ErrWorkerGone) // the report of the worker's next process would bring it back
		case w != nil && c.phase == unconfirmed:
			s.awaitQuiet(c, w)
		}
		if w != nil && c.phase != ended {
			s.followCancel(c, w)
		}
	}
}

func (s *state) followStart(c *call) {
	start, reply := c.start.ask.Request.(StartCall), c.start.result()
	switch {
	case start.Key != uuid.Nil && (!s.counts(c) || s.job.stopping != nil):
		s.abandon(c.start)
		c.phase = running // or else cancelling it bars the start
	case isPending(reply.Err):
	case reply.Err == nil:
		c.phase, s.changed = running, true
		if start.Key == uuid.Nil {
			c.id = reply.Call
			s.noteCallID(c)
		}
	case !reply.MayHaveStarted:
		s.endCall(c, reply.Err)
	case start.Key != uuid.Nil:
		s.resendStart(c, start)
	case !c.stock:
		s.endCall(c, reply.Err) // an AP, which fails without its stream
	default:
		s.log(Warning, "a call may or may not be running: the worker takes no new sectors until that is known")
		c.phase, s.changed = unconfirmed, true
		// An AP or a fetch is started again, but not on this worker while this one may be writing.
		if s.counts(c) && !s.job.isResumable() {
			s.job.fail(reply.Err)
		}
	}
}

func (s *state) resendStart(c *call, start StartCall) {
	if c.resendAt.IsZero() {
		c.resendAt = s.m.now.Add(resendDelay)
		s.emit(CheckWorker{start.Session})
	}
	if s.reached(c.resendAt) {
		c.start, c.resendAt = s.send(start), time.Time{}
	}
}

// noteCallID stores an ID that the worker has chosen. A streamed call is never
// resumed, so its ID is stored only with its attempt's outcome.
func (s *state) noteCallID(c *call) {
	if j := s.job; s.counts(c) && j.running {
		j.attempt.Call = c.id
		if j.isResumable() {
			s.commit(*s.record, j.attempt)
		}
	}
}

func (s *state) awaitQuiet(c *call, w *worker) {
	if c.quiet == nil {
		c.quiet = s.send(AwaitQuiet{Session: w.Session, Cordon: c.id == uuid.Nil})
	}
	if c.quiet.answer != nil {
		s.endCall(c, errFoundIdle)
	}
}

// followCancel ends a call that can no longer start, once a later report lacks it.
func (s *state) followCancel(c *call, w *worker) {
	if c.cancel != nil && c.cancel.answer != nil {
		if c.cancel.answer.Err == nil && c.cancel.ask.Request == (CancelCall{w.Session, c.id}) {
			c.cancelledAt = s.m.now
			c.reports = w.reports
			s.m.emit(CheckWorker{w.Session})
		}
		c.cancel = nil
	}
	if _, live := w.liveCall(c.id); !live && !c.cancelledAt.IsZero() && w.reports > c.reports && !w.Asked.Before(c.cancelledAt) {
		s.endCall(c, errVanished)
	}
}

// stopUnwantedCalls asks once for each report of the worker's. A lost worker's call
// may yet be reinstated, so it is judged when the worker is back.
func (s *state) stopUnwantedCalls() {
	for _, c := range s.calls {
		w, stopping := s.processOf(c), s.counts(c) && s.job.stopping != nil
		switch {
		case s.counts(c) && !stopping, c.stock, c.id == uuid.Nil:
		case w == nil, w.lost, c.cancel != nil, !c.cancelledAt.IsZero(), c.reports == w.reports:
		case stopping:
			// An operator can stop a task also while the database is full.
			c.cancel, c.reports = s.newRequest(CancelCall{w.Session, c.id}), w.reports
			s.m.emit(c.cancel.ask)
		default:
			c.cancel, c.reports = s.send(CancelCall{w.Session, c.id}), w.reports
		}
	}
}

// wasToldToStop reports whether a cancellation may have reached the call.
func (c *call) wasToldToStop() bool { return c.reports > 0 }

// storeGivenUp keeps the record's list of given-up stock calls right, so that even a later miner starts no second writer.
func (s *state) storeGivenUp() {
	var givenUp []StockCall
	for _, c := range slices.Backward(slices.Clone(s.calls)) {
		switch {
		case !c.stock || s.counts(c):
		case len(givenUp) < maxGivenUp:
			givenUp = slices.Insert(givenUp, 0, StockCall{c.origin.session, c.id})
		case s.processOf(c) == nil:
			s.endCall(c, placement.ErrWorkerGone)
		}
	}
	if !slices.Equal(givenUp, s.record.GivenUp) {
		s.edit(func(next *Record) { next.GivenUp = givenUp })
	}
}

// givenUpOn returns a call that was given up and may still write, on a worker that passes a test.
func (s *state) givenUpOn(such func(*worker) bool) *call {
	for _, c := range s.calls {
		if w := s.processOf(c); w != nil && !s.counts(c) && such(w) {
			return c
		}
	}
	return nil
}

func (s *state) mayStillWriteTo(id storiface.PathID) bool {
	return s.givenUpOn(func(w *worker) bool { return slices.Contains(w.Paths, id) }) != nil
}
