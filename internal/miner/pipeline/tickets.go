package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// These are in the epochs that a ticket has left. A new one has 2880, which is a day.
const (
	// freshTicket is kept when PC1 is repeated, so that its worker can use the layers it has.
	freshTicket = 2160
	// urgentTicket puts a sector before all others.
	urgentTicket = 960
	// With less than these, the precommit would not land in time.
	leastForPreCommit2 = 120
	leastForHandOver   = 60
)

func ticketEpoch(record model.Record) abi.ChainEpoch {
	for _, ticket := range record.Chain.Tickets {
		if bytes.Equal(ticket.Value, record.Ticket) {
			return ticket.Epoch
		}
	}
	return 0
}

// ticketLeft is known for a sector that has a ticket, once the node has answered.
func (p *Pipeline) ticketLeft(record model.Record) (left abi.ChainEpoch, known bool) {
	height := p.Chain.Client.Health().Height
	return ticketEpoch(record) + lotus.MaxTicketAge - height, height > 0 && len(record.Ticket) > 0
}

// expiry is empty unless a sector's ticket has less than some epochs left.
func (p *Pipeline) expiry(record model.Record, least abi.ChainEpoch) detour {
	switch left, known := p.ticketLeft(record); {
	case !known || left >= least:
		return ""
	case left < 0:
		return detour(fmt.Sprintf("its ticket of epoch %d expired at epoch %d", ticketEpoch(record), ticketEpoch(record)+lotus.MaxTicketAge))
	default:
		return detour(fmt.Sprintf("its ticket of epoch %d would have expired before the precommit, with %d epochs left", ticketEpoch(record), left))
	}
}

// withoutTicket sends a sector that lotus-miner does not have back to PC1.
func withoutTicket(record model.Record, why detour) model.Record {
	log.Warnw("PC1 is redone with a new ticket", "sector", record.Number, "reason", why)
	record, _ = sendBack(record, homed(record)&^replica)
	record.Ticket, record.Checkpoints = nil, nil // theirs are older still
	c := editChain(&record)
	c.Tickets, c.Offered, c.Redone = nil, "", string(why)
	return record
}

// needsTicket is false after the hand-over: only the same ticket gives the same replica.
func (p *Pipeline) needsTicket(record model.Record) bool {
	left, known := p.ticketLeft(record)
	return record.Chain.Offered == "" && (!known || left < freshTicket)
}

// drawingTicket has PC1 take its ticket once it has a worker, and take no worker while there is no ticket to be had.
func drawingTicket(pc1 *step) *step {
	pc1.gate = func(p *Pipeline, s *sector) error {
		if err := p.Chain.Client.Health().Node; err != nil && p.needsTicket(s.record()) {
			return fmt.Errorf("PC1 needs a ticket, and %w", err)
		}
		return nil
	}
	pc1.begin = drawTicket
	pc1.start = func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
		return w.SealPreCommit1(ctx, j.task.Sector, j.ticket, pieceInfos(j.input.Pieces))
	}
	return pc1
}

func drawTicket(ctx context.Context, j *job) error {
	p := j.pipeline
	if !p.needsTicket(*j.input) {
		j.ticket = j.input.Ticket
		return nil
	}
	j.holdUp("its ticket is being drawn")
	value, epoch, err := p.Chain.Client.Ticket(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return j.whileCurrent(func(s *sector, next model.Record) error {
		if j.heldUp = ""; err != nil {
			return j.withdraw(next, detour(err.Error()))
		}
		c := editChain(&next)
		c.Tickets = slices.DeleteFunc(slices.Clone(c.Tickets), func(old model.Ticket) bool {
			return !slices.ContainsFunc(next.Checkpoints, func(kept model.Checkpoint) bool { return bytes.Equal(kept.Ticket, old.Value) })
		})
		c.Tickets = append(c.Tickets, model.Ticket{Value: value, Epoch: epoch})
		next.Ticket, j.ticket = value, value
		return p.save(s, next)
	})
}

// guardingTicket keeps PC2 from spending a GPU on a replica that the chain would refuse.
func guardingTicket(pc2 *step) *step {
	pc2.gate = func(p *Pipeline, s *sector) error {
		record := s.record()
		if record.Chain.Offered != "" {
			return nil
		}
		if _, known := p.ticketLeft(record); !known {
			return fmt.Errorf("PC2 needs to know that its ticket is still good, and %w", p.Chain.Client.Health().Node)
		}
		why := p.expiry(record, leastForPreCommit2)
		if why == "" {
			return nil
		}
		if err := p.save(s, withoutTicket(record, why)); err != nil {
			return err
		}
		p.holds(s)
		return s.lotus.hold
	}
	pc2.begin = func(_ context.Context, j *job) error {
		return j.whileCurrent(func(_ *sector, record model.Record) error { return j.dropExpired(record, leastForPreCommit2) })
	}
	keep := pc2.keep
	pc2.keep = func(j *job, result journal.Result, into *model.Record) error {
		if err := keep(j, result, into); err != nil {
			return err
		}
		if offered := into.Chain.Offered; offered != "" && offered != into.CommR {
			return fmt.Errorf("PC2 gave CommR %s, and lotus-miner was given %s", into.CommR, offered)
		}
		return nil
	}
	return pc2
}

// dropExpired withdraws the job of a locked sector whose ticket has less than some epochs left.
func (j *job) dropExpired(record model.Record, least abi.ChainEpoch) error {
	if why := j.pipeline.expiry(record, least); why != "" && record.Chain.Offered == "" {
		return j.withdraw(withoutTicket(record, why), why)
	}
	return nil
}

// watchTicket stops a PC1 or PC2 that is in vain, and hurries a PC2 that soon would be.
func (j *job) watchTicket() {
	p := j.pipeline
	// A failure is met again at the next poll.
	_ = j.whileCurrent(func(_ *sector, record model.Record) error {
		if left, known := p.ticketLeft(record); known && left < urgentTicket && !j.running && record.Step == model.StepChainPreCommit2 {
			p.Fleet.Scheduler.Prioritize(j.task.ID, max(record.Priority, math.MaxInt32-int(max(ticketEpoch(record), 0))))
		}
		if j.running && record.Step == model.StepChainPreCommit2 {
			return j.dropExpired(record, leastForHandOver)
		}
		return j.dropExpired(record, leastForPreCommit2)
	})
}

// whileCurrent acts on the job's locked sector, unless the job has ended or was told to.
func (j *job) whileCurrent(act func(s *sector, record model.Record) error) error {
	s := j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case j.cancelled != nil:
		return j.cancelled
	case s.job != j || j.settled:
		return errSuperseded
	}
	return act(s, s.record())
}

// withdraw is redirect for the job itself, which it gives an error to end with.
func (j *job) withdraw(next model.Record, cause detour) error {
	if err := j.pipeline.redirect(j.sector, next, cause); err != nil {
		return err
	}
	return cause
}
