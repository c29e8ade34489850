package sector

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// SaveRetryDelay is the pause after the database has refused a batch.
const SaveRetryDelay = 5 * time.Second

// Ready is what a machine wants done.
type Ready struct {
	// Save, unless nil, is to be stored and then reported with Saved. No other comes before that.
	Save *Batch
	// Effects are to be carried out in order. All that they rely on is stored already.
	Effects []Effect
	// WakeAt, unless zero, is when the machine needs a Tick if no other event comes first.
	WakeAt time.Time
}

// Saved is the end of the latest Ready.Save. A batch that has failed comes again.
type Saved struct{ Err error }

// An outbox has what is on its way out of the machine.
type outbox struct {
	effects []Effect
	// unsaved has the sectors with changes that are in no batch.
	unsaved []*state
	// saving is the batch that is being stored, and parts says what it has of each sector.
	saving *Batch
	parts  []batchPart
	// refusal is why the last batch failed, until one succeeds. The next waits until retryAt.
	refusal error
	retryAt time.Time
}

type batchPart struct {
	sector   *state
	changes  uint64
	attempts int
}

// A backlog is one sector's share of what waits for the database.
type backlog struct {
	// changes counts the changes to its record, and saved those that the database has.
	changes, saved uint64
	attempts       []Attempt
	effects        []deferredEffect
	// queued is set while the sector is in the outbox's unsaved.
	queued bool
}

// A deferredEffect is released once so many of its sector's changes are saved.
type deferredEffect struct {
	Effect
	needs uint64
}

// Ready returns what has been decided since it was last called.
func (m *Machine) Ready() Ready {
	o := &m.outbox
	ready := Ready{Effects: o.effects, WakeAt: m.numbers.deadline()}
	o.effects = nil
	if len(m.alarms) > 0 {
		ready.WakeAt = earliest(ready.WakeAt, m.alarms[0].at)
	}
	switch {
	case o.saving != nil, len(o.unsaved)+len(m.numbers.unsaved) == 0:
	case m.now.Before(o.retryAt):
		ready.WakeAt = earliest(ready.WakeAt, o.retryAt)
	default:
		ready.Save = m.nextBatch()
	}
	return ready
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (m *Machine) nextBatch() *Batch {
	o := &m.outbox
	o.saving = &Batch{Foreign: m.numbers.takeUnsaved()}
	for _, s := range o.unsaved {
		o.saving.Records = append(o.saving.Records, s.record)
		o.saving.Attempts = append(o.saving.Attempts, s.backlog.attempts...)
		o.parts = append(o.parts, batchPart{s, s.backlog.changes, len(s.backlog.attempts)})
		s.backlog.queued = false
	}
	o.unsaved = nil
	return o.saving
}

func (e Saved) apply(m *Machine) {
	o := &m.outbox
	batch, parts := o.saving, o.parts
	if e.Err != nil && o.refusal == nil {
		m.emit(Log{Error, "the database takes no changes, so sectors wait", []any{"error", e.Err}})
	}
	o.saving, o.parts, o.refusal = nil, nil, e.Err
	if e.Err == nil {
		for _, part := range parts {
			part.sector.release(part)
		}
		return
	}
	o.retryAt = m.now.Add(SaveRetryDelay)
	for _, number := range batch.Foreign {
		m.numbers.unsaved[number.Path] = true
	}
	for _, part := range parts {
		part.sector.queueSave()
	}
	for _, s := range o.unsaved {
		s.reportRefusal()
	}
}

// emit is for an effect that relies on no sector's record.
func (m *Machine) emit(effect Effect) { m.outbox.effects = append(m.outbox.effects, effect) }

// emit has an effect carried out once all of the sector's changes so far are stored.
func (s *state) emit(effect Effect) {
	if b := &s.backlog; b.saved < b.changes {
		b.effects = append(b.effects, deferredEffect{effect, b.changes})
		return
	}
	if show, ok := effect.(Show); ok {
		s.visible = show.View
	}
	s.m.emit(effect)
}

// showStored gives readers a sector as it was loaded, if its first view must wait for the database.
// They would otherwise take it for a sector that does not exist.
func (s *state) showStored(record *Record) {
	if s.visible != nil {
		return
	}
	for _, deferred := range s.backlog.effects {
		if show, ok := deferred.Effect.(Show); ok {
			show.Revision++ // no reader has it yet
		}
	}
	s.visible = &View{Record: record, Revision: 1}
	if record.InFlow() && record.Error == "" {
		s.visible.Activity = &Activity{Wait: Wait{Reason: "the miner has just started"}}
	}
	s.m.emit(Show{s.visible})
}

func (s *state) queueSave() {
	if !s.backlog.queued {
		s.backlog.queued = true
		s.m.outbox.unsaved = append(s.m.outbox.unsaved, s)
	}
}

// release lets go of the effects that have waited for a part of a batch.
func (s *state) release(part batchPart) {
	b := &s.backlog
	b.saved, b.attempts = part.changes, b.attempts[part.attempts:]
	for len(b.effects) > 0 && b.effects[0].needs <= b.saved {
		if show, ok := b.effects[0].Effect.(Show); ok {
			s.visible = show.View
		}
		s.m.emit(b.effects[0].Effect)
		b.effects = b.effects[1:]
	}
	if b.saved == b.changes {
		b.attempts, b.effects = nil, nil
	}
	if s.record.Step == StepSealed {
		s.touch() // to be archived
	}
}

// reportRefusal tells those who wait for a sector's changes that the database is refusing them.
// A worker then sends its result again, which is acknowledged once it is stored.
func (s *state) reportRefusal() {
	refusal := s.m.outbox.refusal
	s.backlog.effects = slices.DeleteFunc(s.backlog.effects, func(e deferredEffect) bool {
		reply, ok := e.Effect.(Reply)
		if ok && !reply.patient {
			err := fmt.Errorf("%w sector %d yet, and the change takes effect once it has: %w", errNotStored, s.record.Number, refusal)
			s.m.emit(Reply{Command: reply.Command, Err: err})
		}
		return ok && !reply.patient
	})
	if s.visible != nil {
		view := *s.visible
		view.Activity = new(*cmp.Or(view.Activity, &Activity{}))
		view.Activity.Wait = Wait{Reason: "its next step waits for the database: " + headline(refusal)}
		s.m.emit(Show{&view})
	}
}
