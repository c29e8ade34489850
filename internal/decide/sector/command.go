package sector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A CommandID pairs a command with its Reply. Its sender chooses it, and zero asks for no reply.
type CommandID uint64

// A Command is an Order about one sector from someone who waits for a Reply: the operator, a host or lotus-miner.
type Command struct {
	ID     CommandID
	Sector abi.SectorID
	Order  Order
}

// An Order says what a Command is for. It must not be sent twice, since it may keep notes in itself.
type Order interface {
	// carryOut is repeated for as long as it returns errPending.
	carryOut(*command) error
}

// Withdraw stops a command whose sender has gone. What it has done so far stays, and it may get no Reply.
type Withdraw struct {
	ID     CommandID
	Sector abi.SectorID
}

// A Reply ends a command. Each order says which of the fields it fills.
type Reply struct {
	Command CommandID
	Err     error

	Call     CallState
	Pending  bool
	Checks   []FileCheck
	Restored []storiface.TrashedFile
	Numbers  []abi.SectorNumber

	// patient marks the reply to a host's task, which must wait for a database that is full. An error would fail hours of work.
	patient bool
}

type command struct {
	procedure
	id    CommandID
	order Order
	reply Reply
	done  bool
	// exclusive keeps other commands off the sector's files.
	exclusive bool
	// askedAt is the step at which the present stage began to ask.
	askedAt Step
}

// ErrNoSector is matched by the error for a sector that does not exist, or no longer does.
var ErrNoSector = errors.New("there is no sector")

// Exists fails for a sector that was removed.
func (r *Record) Exists() error {
	if r.Step == StepRemoved {
		return fmt.Errorf("%w %d: it was removed", ErrNoSector, r.Number)
	}
	return nil
}

func (e Command) apply(m *Machine) {
	s := m.find(e.Sector)
	if s == nil {
		m.emit(Reply{Command: e.ID, Err: m.answerForUnknown(e.Sector, e.Order)})
		return
	}
	s.commands = append(s.commands, &command{procedure: s.newProcedure(ForOperator), id: e.ID, order: e.Order})
	s.touch()
}

// answerForUnknown lets hosts list the files of other miners, and of sectors from before this one.
func (m *Machine) answerForUnknown(id abi.SectorID, order Order) error {
	switch o := order.(type) {
	case Declare:
		if err := m.checkAttached(o.Path); err != nil {
			return err
		}
		m.emit(List{o.Path, id, o.Files, o.Primary})
		if id.Miner == m.config.Actor {
			m.numbers.noteDeclared(id.Number, m.path(o.Path).id, o.Files)
		}
	case Drop:
		m.emit(Unlist{o.Path, id, o.Files})
		if id.Miner == m.config.Actor {
			m.numbers.noteDropped(id.Number, o.Path, o.Files)
		}
	case Deliver, Note, AskCall:
	case AbortCall:
		return errNoSuchCall
	default:
		return fmt.Errorf("%w %d", ErrNoSector, id.Number)
	}
	return nil
}

func (e Withdraw) apply(m *Machine) {
	s := m.find(e.Sector)
	if s == nil {
		return
	}
	for _, c := range s.commands {
		if c.id == e.ID && !c.exclusive {
			c.finish(errors.New("it was withdrawn"))
			s.touch()
		}
	}
}

func (s *state) runCommands() {
	for _, c := range s.commands {
		if c.done {
			continue
		}
		if err := c.order.carryOut(c); !isPending(err) {
			c.finish(err)
		}
	}
}

func (c *command) finish(err error) {
	c.reset()
	c.reply.Command, c.reply.Err = c.id, err
	switch c.order.(type) {
	case Declare, Drop, AskCall:
		c.reply.patient = true
	}
	c.done, c.exclusive, c.sector.changed = true, false, true
}

// sendReplies comes last in a pass, so that whoever gets one sees all that their command has done.
func (s *state) sendReplies() {
	for _, c := range slices.Clone(s.commands) {
		if !c.done {
			continue
		}
		s.commands = without(s.commands, c)
		if c.id != 0 {
			s.emit(c.reply)
		}
	}
}

// onFiles is inTurn for stages that decide on the files of a sector that exists.
func (c *command) onFiles(stages ...func() error) error {
	guarded := make([]func() error, len(stages))
	for i, stage := range stages {
		guarded[i] = c.whenSettled(func() error {
			if err := c.sector.record.Exists(); err != nil {
				return err
			}
			return stage()
		})
	}
	return c.inTurn(guarded...)
}

// whenSettled has a stage wait while a file is being deleted, since until the answer nobody knows whether it is there.
func (c *command) whenSettled(stage func() error) func() error {
	return func() error {
		s := c.sector
		if s.isDeleting() || slices.ContainsFunc(s.commands, func(other *command) bool { return other.exclusive && other != c }) {
			return errPending
		}
		return stage()
	}
}

// thenCleanUp is onFiles for a command that leaves files behind. Its reply waits
// for their deletion, but not for a worker that is slow to answer.
func (c *command) thenCleanUp(stages ...func() error) error {
	if c.stage < len(stages) {
		if err := c.onFiles(stages...); err != nil {
			return err
		}
	}
	c.sector.cleanUp()
	if c.sector.isCleaningUp() && !c.hasLasted(deleteTimeout) {
		return errPending
	}
	return nil
}
