package sector

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/placement"
)

// MaxTicketAge is the age in epochs up to which the chain takes a precommit with a ticket.
const MaxTicketAge abi.ChainEpoch = 3780

// These are in the epochs that a ticket has left. A new one has 2880, which is a day.
const (
	// FreshTicket is kept when PC1 is repeated, so that its worker can use the layers it has.
	FreshTicket = 2160
	// UrgentTicket puts a sector before all others.
	UrgentTicket = 960
	// With less than these, the precommit would not land in time.
	leastForPreCommit2 = 120
	leastForHandOver   = 60
)

// ErrNoChain is why a sector for the chain waits under a miner that has none.
var ErrNoChain = errors.New("this miner runs without --fullnode and --lotus-miner")

// ChainChanged is what a poll of the full node has found.
type ChainChanged struct {
	// Height is zero until the node has been in sync once.
	Height abi.ChainEpoch
	// NodeProblem, unless nil, is why the node cannot be used.
	NodeProblem error
}

func (e ChainChanged) apply(m *Machine) {
	if e.Height != m.chain.Height || Describe(e.NodeProblem) != Describe(m.chain.NodeProblem) {
		m.notify(theChain{})
	}
	m.chain = e
}

// TicketEpoch is that of the ticket of a sector for the chain.
func (r *Record) TicketEpoch() abi.ChainEpoch { return r.chainTicket().Epoch }

func (r *Record) chainTicket() Ticket {
	for _, ticket := range r.Chain.Tickets {
		if bytes.Equal(ticket.Value, r.Ticket) {
			return ticket
		}
	}
	return Ticket{}
}

// TicketLeft is known for a sector that has a ticket, at a height that is not zero.
func (r *Record) TicketLeft(height abi.ChainEpoch) (left abi.ChainEpoch, known bool) {
	return r.TicketEpoch() + MaxTicketAge - height, height > 0 && len(r.Ticket) > 0
}

func (s *state) ticketLeft() (left abi.ChainEpoch, known bool) {
	s.watch(theChain{})
	return s.record.TicketLeft(s.m.chain.Height)
}

// needsTicket is false after the hand-over: only the same ticket gives the same replica.
func (s *state) needsTicket() bool {
	left, known := s.ticketLeft()
	return s.record.Chain.Offered == "" && (!known || left < FreshTicket)
}

// gateReason says why the sector's step cannot be submitted yet, if it cannot.
func (s *state) gateReason() string {
	switch step := s.record.step(); {
	case s.m.config.ChainPoll == 0 && (step.gate != nil || step.awaits != nil):
		return "it is meant for the chain, and " + ErrNoChain.Error()
	case step.gate != nil:
		return step.gate(s)
	default:
		return s.missingLoan(step)
	}
}

// gateForTicket has PC1 take no worker while there is no ticket to be had.
func gateForTicket(s *state) string {
	if s.needsTicket() && s.m.chain.NodeProblem != nil {
		return "PC1 needs a ticket, and " + Describe(s.m.chain.NodeProblem)
	}
	return ""
}

// gateForFreshTicket keeps PC2 from spending a GPU on a replica that the chain may refuse.
func gateForFreshTicket(s *state) string {
	if _, known := s.ticketLeft(); !known && s.record.Chain.Offered == "" {
		return "PC2 needs to know that its ticket is still good, and " + Describe(s.m.chain.NodeProblem)
	}
	return ""
}

// drawTicket has PC1 take its ticket once it has a worker, since a ticket ages in the queue.
func drawTicket(j *job) error {
	s := j.sector
	if !s.needsTicket() {
		return nil
	}
	j.waiting = "its ticket is being drawn"
	drawn := j.ask(DrawTicket{})
	if isPending(drawn.Err) {
		return drawn.Err
	}
	if drawn.Err != nil {
		s.m.chain.NodeProblem = drawn.Err // which closes the gate until the next poll
		return j.withdraw(*s.record, drawn.Err.Error())
	}
	drawn.Ticket.DrawnFor = j.id
	s.edit(func(next *Record) {
		c := next.editChain()
		c.Tickets = slices.DeleteFunc(slices.Clone(c.Tickets), func(old Ticket) bool {
			return !slices.ContainsFunc(next.Checkpoints, func(kept Checkpoint) bool { return bytes.Equal(kept.Ticket, old.Value) })
		})
		c.Tickets, next.Ticket = append(c.Tickets, drawn.Ticket), drawn.Ticket.Value
	})
	j.input = s.record
	return nil
}

// withdraw is redirect for the job itself, which it gives an error to return.
func (j *job) withdraw(next Record, reason string) error {
	j.sector.redirect(next, detour(reason))
	return errSuperseded
}

// watchTicket stops a PC1 or PC2 that is in vain, and hurries a PC2 that soon would be.
func (j *job) watchTicket() error {
	s, isPreCommit2 := j.sector, j.step.id == StepChainPreCommit2
	if isPreCommit2 && j.running {
		return j.requireTicket(leastForHandOver)
	}
	if left, known := s.ticketLeft(); isPreCommit2 && known && left < UrgentTicket && !j.lotus.hurried {
		j.lotus.hurried = true
		s.emit(Prioritize{j.task.id, max(s.record.Priority, math.MaxInt32-int(max(s.record.TicketEpoch(), 0)))})
	}
	return j.requireTicket(leastForPreCommit2)
}

// requireTicket sends a sector that lotus-miner does not have back to PC1, if its ticket has less than some epochs left.
func (j *job) requireTicket(least abi.ChainEpoch) error {
	s, next := j.sector, *j.sector.record
	left, known := s.ticketLeft()
	if !known || left >= least {
		return nil
	}
	epoch := next.TicketEpoch()
	reason := fmt.Sprintf("its ticket of epoch %d would have expired before the precommit, with %d epochs left", epoch, left)
	if left < 0 {
		reason = fmt.Sprintf("its ticket of epoch %d expired at epoch %d", epoch, epoch+MaxTicketAge)
	}
	c := next.editChain()
	c.Expired++
	busyOn := j.workerStillAtPreCommit1()
	if busyOn != nil {
		reason += ", while PC1 still ran on " + busyOn.Name
		s.retries.failedOn = busyOn.Session
	}
	level := Warning
	if c.Expired > 1 {
		level, reason = Error, fmt.Sprintf("%s; it has now lost %d tickets", reason, c.Expired)
	}
	s.log(level, "PC1 is redone with a new ticket", "reason", reason)
	cause := detour(reason)
	// A ticket that an earlier attempt has drawn may have had only three quarters of its life left.
	if busyOn != nil && s.record.chainTicket().DrawnFor == j.attempt.ID {
		cause = Mark(cause, placement.ErrOverrun)
	}
	next.sendBack(filesIn(next.Locations) &^ replica)
	next.Ticket, next.Checkpoints = nil, nil // theirs are older still
	c.Tickets, c.Offered, c.Redone = nil, "", reason
	s.redirect(next, cause)
	return errSuperseded
}

// racesTicket is false after the hand-over, when PC1 is repeated with a ticket that the chain has taken already.
func (j *job) racesTicket() bool {
	return j.step.id == StepChainPreCommit1 && j.input.Chain.Offered == ""
}

// workerStillAtPreCommit1 returns the job's worker if that is known to be computing, and else nil. A PC1
// that has ended while the miner was away, or that waits for its turn, says nothing of a worker's speed.
func (j *job) workerStillAtPreCommit1() *worker {
	if !j.racesTicket() || !j.running || j.task == nil || j.call == nil || j.call.phase != running {
		return nil
	}
	m := j.sector.m
	w := m.workers[j.task.session]
	if w == nil || m.now.Sub(w.Asked) >= m.config.WorkerTimeout {
		return nil
	}
	if live, _ := w.liveCall(j.call.id); live.Done || live.Waiting != "" {
		return nil
	}
	return w
}

// beatTicket reports whether a job that has succeeded is a PC1 which has left enough of its ticket.
func (j *job) beatTicket() bool {
	if !j.racesTicket() {
		return false
	}
	left, known := j.input.TicketLeft(j.sector.m.chain.Height)
	return known && left >= leastForPreCommit2
}
