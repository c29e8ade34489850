package sector

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// stopTimeout is how long a command waits for a sector's task to stop, or its readers to end.
	stopTimeout = 30 * time.Second
	// abortTimeout is how long an abort waits to tell that its call has stopped.
	abortTimeout = 10 * time.Second
)

// The orders that start and stop a sector's work.
type (
	// GiveSeed gives a sector its seed. Giving the same one again changes nothing.
	GiveSeed struct{ Seed []byte }
	// Retry resumes a failed sector at the step where it stopped.
	Retry struct{}
	// AbortTask stops a task, and fails its sector until that is retried.
	AbortTask struct{ Task uuid.UUID }
	// AbortCall is AbortTask for the task of a call, and waits until the call has stopped unless NoWait is set.
	AbortCall struct {
		Call   uuid.UUID
		NoWait bool
	}
	// Stop fails a sector that has work to do, until that is retried.
	Stop struct{ Reason string }
	// Remove stops a sector's work, and deletes it with its files. Its number stays used.
	Remove struct{ Force, SkipTrash bool }
	// CancelFlow stops the work on a sealed sector, and leaves it as it was before. Use it through a pointer.
	CancelFlow struct{ trashed storiface.SectorFileType }
)

var errNoSuchCall = errors.New("no such call is running: `miner sealing jobs` lists those that are")

func (o GiveSeed) carryOut(c *command) error {
	r := c.sector.record
	switch err := r.Exists(); {
	case err != nil:
		return err
	case r.Chain != nil:
		return fmt.Errorf("sector %d gets its seed from the chain", r.Number)
	case len(r.Seed) > 0 && !bytes.Equal(r.Seed, o.Seed):
		return fmt.Errorf("sector %d already has a seed", r.Number)
	}
	c.sector.edit(func(next *Record) { next.Seed = o.Seed })
	return nil
}

func (Retry) carryOut(c *command) error {
	s, next := c.sector, *c.sector.record
	switch err := next.Exists(); {
	case err != nil:
		return err
	case next.Error == "":
		return fmt.Errorf("sector %d has not failed: it is in %s", next.Number, next.State())
	case s.job != nil && s.job.stopping != nil:
		return fmt.Errorf("the %s of sector %d has not stopped yet: retry it once it has", s.job.step.name(), next.Number)
	}
	if err := c.checkForeignGone(&next); err != nil {
		return err
	}
	next.Error, next.Failures, next.Rewinds = "", 0, 0
	s.retries.setbacks, s.retries.notBefore = 0, time.Time{}
	s.lookAgainForSurvivors() // the operator may have mended the upload
	s.commit(next)
	return nil
}

func (o AbortTask) carryOut(c *command) error {
	if j := c.sector.job; j != nil && (j.id == o.Task || (j.task != nil && j.task.id == o.Task)) {
		j.abort()
	}
	return nil
}

func (o Stop) carryOut(c *command) error {
	s := c.sector
	if !s.record.InFlow() {
		return nil
	}
	s.edit(func(next *Record) { next.stop("%s", o.Reason) })
	if s.job != nil {
		s.job.stopping = ErrAborted
	}
	return nil
}

// abort is stored first, or a restart would take the call back.
func (j *job) abort() {
	j.stopping = ErrAborted
	j.sector.edit(func(next *Record) { next.stop("%s", abortReason(j.step)) })
}

func (o AbortCall) carryOut(c *command) error {
	s := c.sector
	i := slices.IndexFunc(s.calls, func(call *call) bool { return call.shownID() == o.Call && o.Call != uuid.Nil })
	return c.inTurn(func() error {
		if i < 0 {
			return errNoSuchCall
		}
		if s.counts(s.calls[i]) {
			s.job.abort()
		}
		return nil
	}, func() error {
		switch {
		case i < 0, o.NoWait:
			return nil
		case c.hasLasted(abortTimeout):
			return errors.New("abort pending: the attempt is aborted, but its worker has not stopped it yet; the slot stays taken until it does")
		}
		return errPending
	})
}

// halt gives the stages that stop a sector's work for a command, if check allows it, and lock its files.
func (c *command) halt(name string, check func(*Record) error) []func() error {
	s, number := c.sector, c.sector.record.Number
	begin := func() error {
		if err := check(s.record); err != nil {
			return err
		}
		// Failing it first keeps further steps from starting, also after a restart.
		s.edit(func(next *Record) {
			next.Error = fmt.Sprintf("`miner sectors %s %d` has begun: run it again to finish", name, number)
		})
		if s.job != nil {
			s.job.stopping = ErrAborted
		}
		return nil
	}
	// The slot of a worker that does not answer stays taken, and its call is stopped when it is back.
	awaitStop := func() error {
		switch j := s.job; {
		case j == nil || j.stopping == nil:
			return nil
		case !c.hasLasted(stopTimeout):
			return errPending
		case j.call != nil && j.call.stock: // which cannot stop, and would write on
			return fmt.Errorf("the %s of sector %d has not stopped yet: %s it again once it has", j.step.name(), number, name)
		}
		s.redirect(*s.record, ErrAborted)
		return nil
	}
	lock := func() error {
		err := c.lockFiles(noFiles, AllFiles)
		if isPending(err) && c.hasLasted(stopTimeout) {
			return fmt.Errorf("sector %d is being read: %s it again afterwards", number, name)
		}
		return err
	}
	return []func() error{begin, awaitStop, lock}
}

func (s *state) checkHalted() error {
	if s.job != nil || s.record.Error == "" {
		return fmt.Errorf("sector %d has been resumed meanwhile", s.record.Number)
	}
	return nil
}

func (o Remove) carryOut(c *command) error {
	s := c.sector
	stages := append([]func() error{c.identifyCopies}, c.halt("remove", func(r *Record) error {
		if !o.Force && r.hasDepositAtStake() {
			return fmt.Errorf("sector %d is precommitted by lotus-miner and not yet proved, so removing it loses its deposit: give --really-do-it to go on", r.Number)
		}
		return nil
	})...)
	return c.thenCleanUp(append(stages, func() error {
		if err := s.checkHalted(); err != nil {
			return err
		}
		// Of the sector remain its number, where its files have been, and what a restore needs.
		r := s.record
		next := Record{Number: r.Number, Step: StepRemoved, UsedPaths: r.UsedPaths, GivenUp: r.GivenUp}
		next.Custody = Custody{Foreign: r.Custody.Foreign, SkipTrash: o.SkipTrash}
		if r.Stored != noFiles && !o.SkipTrash {
			next.Custody.Removed, next.Archived = new(*r), r.Archived
			s.dropFlow(next.Custody.Removed)
		}
		s.setUnidentifiedApart(&next)
		s.noteDirtyPaths(&next)
		s.commit(next)
		return nil
	})...)
}

// hasDepositAtStake holds from the offer, upon which lotus-miner precommits, until it has the proof or has dropped the sector.
func (r *Record) hasDepositAtStake() bool {
	c := r.Chain
	return c != nil && c.Offered != "" && c.FinalState == "" && !r.IsPast(StepChainDeliver)
}

func (o *CancelFlow) carryOut(c *command) error {
	s := c.sector
	stages := c.halt("cancel", func(r *Record) error {
		switch {
		case r.Step == StepSealed:
			return fmt.Errorf("sector %d is Sealed, and nothing is being done to it", r.Number)
		case r.Stored == noFiles:
			return fmt.Errorf("sector %d is not sealed yet: `miner sectors remove %[1]d` gives it up", r.Number)
		case r.isStoringRebuilt() && r.Error == "":
			return fmt.Errorf("the new replica of sector %d is ready, and is taking the old one's place: `miner sealing why %[1]d` says what that waits for", r.Number)
		}
		return nil
	})
	err := c.thenCleanUp(append(stages, func() error {
		if err := s.checkHalted(); err != nil {
			return err
		}
		if s.record.IsRebuilding() && slices.ContainsFunc(s.leftovers(AllFiles), s.mayYetBeDeleted) {
			return errPending // or an old file would count again, and then go
		}
		next := *s.record
		o.trashed = s.replacedByRebuild()
		s.dropFlow(&next)
		if s.record.Custody.MayBeDone {
			s.disownDroppedFlow(&next)
		}
		if s.record.Step == StepRelease {
			o.trashed = unsealed &^ next.Stored
		}
		s.commit(next)
		return nil
	})...)
	switch {
	case err == nil && o.trashed == unsealed:
		return fmt.Errorf("sector %d is Sealed, but its unsealed copy is released already: `miner storage trash restore %[1]d` brings it back", s.record.Number)
	case err == nil && o.trashed != noFiles:
		return fmt.Errorf("sector %d is Sealed, but its old %s file is gone: `miner storage trash restore %[1]d` brings back what is in the trash", s.record.Number, o.trashed)
	}
	return err
}
