package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// planFor is plan for this pipeline, whose sectors may be meant for the chain.
func (p *Pipeline) planFor(ctx context.Context, request api.SealRequest) ([]sector.Record, error) {
	if p.Chain == nil {
		return plan(request, p.SectorSize)
	}
	if clean(request.Ticket) != "" || clean(request.Seed) != "" {
		return nil, errors.New("this miner takes tickets and seeds from the chain: leave out --ticket and --seed")
	}
	proof, err := p.Chain.Client.Proof(ctx)
	if err != nil {
		return nil, fmt.Errorf("nothing was started, as sector numbers come from lotus-miner: %w", err)
	}
	if request.Proof != nil && *request.Proof != proof {
		return nil, fmt.Errorf("lotus-miner takes only proof type %d, not %d: leave out --proof and --synthetic", proof, *request.Proof)
	}
	request.Proof, request.Ticket, request.Seed = &proof, api.Random, api.Later
	records, err := plan(request, p.SectorSize)
	for i := range records {
		records[i].Step, records[i].Ticket, records[i].Chain = sector.StepChainAddPiece, nil, &sector.Chain{Secret: rand.Text()}
	}
	return records, err
}

// A backlog counts the sectors that are on their way to the chain.
type backlog struct {
	// unstarted have no PC1 yet, and undelivered still need room at lotus-miner.
	unstarted, undelivered int
	// troubled is the first that new sectors would only queue behind, with its trouble.
	troubled string
}

func (p *Pipeline) backlog() (b backlog) {
	height := p.Chain.Client.Health().Height
	for _, slot := range p.views.from(0) {
		record := slot.Load()
		if record.Chain == nil || !record.InFlow() {
			continue
		}
		running, stuck := false, false
		if a := record.Activity; a != nil {
			running, stuck = a.Running, a.Stuck != ""
		}
		// A failed sector keeps a place, so that a fault cannot use up numbers without end.
		if record.Error != "" || record.Step == sector.StepChainAddPiece || (record.Step == sector.StepChainPreCommit1 && !running) {
			b.unstarted++
		}
		if !record.Chain.Downloaded {
			b.undelivered++
			if record.HasData() {
				b.undelivered++ // for its unsealed file
			}
		}
		switch left, known := record.TicketLeft(height); {
		case record.Error != "":
		case stuck:
			b.troubled = cmp.Or(b.troubled, fmt.Sprintf("the hand-over of sector %d is stuck", record.Number))
		case known && left < sector.UrgentTicket && record.Step == sector.StepChainPreCommit2 && record.Chain.Offered == "":
			b.troubled = cmp.Or(b.troubled, fmt.Sprintf("PC2 is behind: the ticket of sector %d is running out", record.Number))
		}
	}
	return b
}

// keepBusy sees to it that one sector is ready for each PC1 worker, and says what it did.
// The scheduler starts them as threads, memory and scratch space allow.
func (p *Pipeline) keepBusy(ctx context.Context) string {
	count, err := p.sectorsWanted(ctx)
	if err == nil {
		_, err = p.Submit(ctx, api.SealRequest{Count: count}, nil)
	}
	if err != nil {
		return "waiting: " + sector.Describe(err)
	}
	return fmt.Sprintf("pledged %d more", count)
}

func (p *Pipeline) sectorsWanted(ctx context.Context) (int, error) {
	health := p.Chain.Client.Health()
	if err := cmp.Or(health.Node, health.Miner); err != nil {
		return 0, err
	}
	views, err := p.Scheduler.Workers(ctx)
	if err != nil {
		return 0, err
	}
	var workers int
	for _, w := range views {
		if w.Stats.Enabled && !w.Cordoned && !w.Draining && slices.Contains(w.Stats.Tasks, storiface.TTPreCommit1) {
			workers++
		}
	}
	b := p.backlog()
	switch {
	case workers == 0:
		return 0, errors.New("no worker takes PC1")
	case b.troubled != "":
		return 0, errors.New(b.troubled)
	case b.unstarted >= workers:
		return 0, fmt.Errorf("%d sectors are ready for PC1 or have failed, which is one for each PC1 worker", b.unstarted)
	}
	room, err := p.Chain.Client.Room(ctx)
	if err == nil && room <= b.undelivered {
		err = fmt.Errorf("lotus-miner's long-term paths have room for %d sectors, and %d are on their way", room, b.undelivered)
	}
	return min(workers-b.unstarted, room-b.undelivered), err
}
