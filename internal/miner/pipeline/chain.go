package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// ChainConfig makes a pipeline seal every new sector for a lotus-miner.
type ChainConfig struct {
	Client *lotus.Client
	// URL is where lotus-miner reaches ChainHandler.
	URL string
	// Poll is how often Lotus is asked.
	Poll     time.Duration
	KeepBusy bool
	// Export is transfer.Peers's.
	Export func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, io.Writer) error

	// pledging is what KeepBusy last did.
	pledging atomic.Value
}

var errNoChain = errors.New("this miner runs without --fullnode and --lotus-miner")

func errAtLotus(record model.Record) error {
	return fmt.Errorf("sector %d is for the chain, so lotus-miner keeps its files: use `lotus-miner sectors` for this", record.Number)
}

// sealingForChain shares its tasks with sealing. In the steps between them the
// sector awaits lotus-miner, and its files are watched like any task's input.
func sealingForChain() flow {
	plain := sealing()
	borrow := func(from, id model.Step) *step {
		s := plain[slices.IndexFunc(plain, func(s *step) bool { return s.id == from })]
		s.id = id
		return s
	}
	return flow{
		addPieceStep(model.StepChainAddPiece, api.StateAddPiece),
		drawingTicket(borrow(model.StepPreCommit1, model.StepChainPreCommit1)),
		guardingTicket(borrow(model.StepPreCommit2, model.StepChainPreCommit2)),
		refillStep(model.StepChainRefill, api.StateHandOver),
		{
			id: model.StepChainCheck, state: api.StateHandOver, files: fileSet(handedFiles).read, local: compareMade,
			skip: func(record model.Record) bool { return record.Chain.Downloaded || len(record.Custody.Made) == 0 },
		}, {
			id: model.StepChainHandOver, state: api.StateHandOver, files: fileSet(handedFiles).read,
			skip: func(record model.Record) bool { return record.Chain.Downloaded },
			awaits: func(_ model.Record, status lotus.Status) bool {
				return status.State != lotus.Unknown && status.State != lotus.ReceiveSector
			},
			keep: func(_ *job, _ journal.Result, into *model.Record) error {
				editChain(into).Downloaded = true
				return nil
			},
		}, {
			id: model.StepChainWaitSeed, state: api.StateWaitSeed, task: scheduler.Task{Reads: replica},
			awaits: func(record model.Record, _ lotus.Status) bool { return len(record.Seed) > 0 },
		},
		borrow(model.StepCommit1, model.StepChainCommit1),
		borrow(model.StepCommit2, model.StepChainCommit2),
		{
			id: model.StepChainDeliver, state: api.StateWaitChain,
			awaits: func(record model.Record, status lotus.Status) bool {
				return status.State.Stage() == lotus.Proved && slices.Equal(status.Proof, record.Proof)
			},
			// lotus-miner may hold the proof in a batch for a day, so scratch is freed now.
			keep: func(_ *job, _ journal.Result, into *model.Record) error {
				for _, file := range allFiles.Each() {
					setHomes(into, file, nil)
				}
				return nil
			},
		}, {
			// Any step that awaits lotus-miner ends the flow once the sector is on chain.
			id: model.StepChainFollow, state: api.StateWaitChain,
			awaits: func(model.Record, lotus.Status) bool { return false },
		},
	}
}

func handedFiles(record model.Record) storiface.SectorFileType {
	if hasData(record) {
		return replica | unsealed
	}
	return replica
}

// editChain gives a record a Chain of its own, since its copies share theirs.
func editChain(record *model.Record) *model.Chain {
	record.Chain = new(*record.Chain)
	return record.Chain
}

// isPast reports whether a sector for the chain has completed a step.
func isPast(record model.Record, id model.Step) bool {
	now := steps[record.Step]
	return now == nil || now.position > steps[id].position
}

// holds reports whether a locked sector must wait for Lotus before its step is submitted.
func (p *Pipeline) holds(s *sector) bool {
	if s.record().Chain == nil {
		return false
	}
	s.lotus.hold = nil
	switch step := steps[s.record().Step]; {
	case p.Chain == nil && (step.gate != nil || step.awaits != nil):
		s.lotus.hold = fmt.Errorf("it is meant for the chain, and %w", errNoChain)
	case step.gate != nil:
		s.lotus.hold = step.gate(p, s)
	}
	p.enrol(p.held, s, s.lotus.hold != nil)
	return s.lotus.hold != nil
}

// A detour is why a job was withdrawn through no fault of anyone's.
type detour string

func (d detour) Error() string { return string(d) }

func (detour) Is(target error) bool { return target == errSuperseded }

// redirect withdraws a locked sector's job, and has the sector go on from next.
func (p *Pipeline) redirect(s *sector, next model.Record, cause detour) error {
	if err := p.supersede(s, next, cause, nil); err != nil {
		return err
	}
	p.advance(s)
	return nil
}

// FollowChain does what is due by the chain, until ctx ends.
func (p *Pipeline) FollowChain(ctx context.Context) {
	if p.Chain == nil {
		return
	}
	var before lotus.Health
	for ticks := time.Tick(p.Chain.Poll); ctx.Err() == nil; {
		p.Chain.Client.Refresh(ctx)
		health := p.Chain.Client.Health()
		logChange("the full node", before.Node, health.Node)
		logChange("lotus-miner", before.Miner, health.Miner)
		before = health

		for _, s := range p.members(p.held) {
			s.mu.Lock()
			s.lotus.hold = nil
			p.enrol(p.held, s, false)
			p.advance(s)
			s.mu.Unlock()
		}
		p.watchJobs(ctx)
		if p.Chain.KeepBusy {
			p.Chain.pledging.Store(p.keepBusy(ctx))
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func logChange(who string, before, now error) {
	switch {
	case before == nil && now != nil && !errors.Is(now, context.Canceled):
		log.Warnw("sectors will wait for "+who, "error", now)
	case before != nil && now == nil:
		log.Info(who, " can be used again")
	}
}

// watchJobs looks after the sectors that have a task, and so do not ask Lotus themselves.
func (p *Pipeline) watchJobs(ctx context.Context) {
	var jobs []*job
	p.mu.Lock()
	for _, j := range p.jobs {
		if c := j.input.Chain; c != nil && j.step.awaits == nil && (c.Offered != "" || j.step.gate != nil) {
			jobs = append(jobs, j)
		}
	}
	p.mu.Unlock()

	answers := p.Chain.Client.Health().Miner == nil
	for _, j := range jobs {
		if j.input.Chain.Offered == "" {
			j.watchTicket()
		} else if answers {
			_, err := j.consult(ctx)
			answers = err == nil || errors.Is(err, errSuperseded)
		}
	}
}

// ChainStatus says how the miner stands with its Lotus nodes.
func (p *Pipeline) ChainStatus(context.Context) (api.ChainStatus, error) {
	if p.Chain == nil {
		return api.ChainStatus{}, errNoChain
	}
	health := p.Chain.Client.Health()
	pledging, _ := p.Chain.pledging.Load().(string)
	return api.ChainStatus{
		Actor: p.Actor, Height: health.Height, URL: p.Chain.URL, KeepBusy: pledging,
		FullNodeProblem: describe(health.Node), LotusMinerProblem: describe(health.Miner),
	}, nil
}

// onChain shows a locked sector's way to the chain, and is nil for a sector that has none.
func (s *sector) onChain() *api.OnChain {
	record := s.record()
	if record.Chain == nil {
		return nil
	}
	shown := &api.OnChain{Redone: record.Chain.Redone, LotusState: record.Chain.FinalState}
	if len(record.Ticket) > 0 {
		shown.TicketEpoch = ticketEpoch(record)
		shown.TicketExpires = shown.TicketEpoch + lotus.MaxTicketAge
	}
	if steps[record.Step] != nil && record.Error == "" {
		shown.LotusState, shown.Stuck = string(s.lotus.status.State), s.lotus.stuck
	}
	return shown
}

// chainAside is what to add to the reason of a locked sector that does not await lotus-miner.
func (s *sector) chainAside() string {
	record := s.record()
	switch step := steps[record.Step]; {
	case record.Chain == nil || record.Error != "" || (step != nil && step.awaits != nil):
	case step == nil:
		return "; " + lotus.Status{State: lotus.State(record.Chain.FinalState)}.Doing()
	case s.lotus.status.State != lotus.Unknown:
		return "; " + s.lotus.doing()
	case record.Chain.Redone != "":
		return "; it is sealed again because " + record.Chain.Redone
	}
	return ""
}
