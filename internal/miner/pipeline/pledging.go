package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	pledgingNote = "pledging"
	// pledgePriority puts the sectors of --keep-busy behind all that were asked for.
	pledgePriority = -1
	// verifiedWeight is how many times an empty sector's pledge a verified one takes.
	verifiedWeight = 10
	// leastPerDay keeps the time between two sectors from overflowing.
	leastPerDay = 0.001
)

// PledgeLimits bound --keep-busy. One that is zero is no limit.
type PledgeLimits struct {
	// Target is how much lotus-miner is to have in all.
	Target, PerDay Amount
	// FromMinerBalance counts the miner actor's available balance among lotus-miner's funds.
	FromMinerBalance bool
}

// An Amount is a number of sectors, or their size.
type Amount struct{ Sectors, Bytes uint64 }

func (a Amount) in(size abi.SectorSize) float64 {
	return float64(a.Sectors) + float64(a.Bytes)/float64(size)
}

// A pledger is the state of --keep-busy.
type pledger struct {
	// mu is held while sectors are pledged, so that none follows a pause.
	mu     sync.Mutex
	stored pledging
	// paused is a copy for readers, and did says what the last round has done.
	paused atomic.Bool
	did    atomic.Value
}

// pledging is what must outlast a restart.
type pledging struct {
	Paused bool
	Last   time.Time
}

func (p *pledger) status() (did string, paused bool) {
	did, _ = p.did.Load().(string)
	return did, p.paused.Load()
}

// Pause stops --keep-busy from pledging, or lets it go on.
func (p *Pipeline) Pause(ctx context.Context, paused bool) error {
	if p.Chain == nil {
		return sector.ErrNoChain
	}
	p.pledger.mu.Lock()
	defer p.pledger.mu.Unlock()
	return p.storePledging(ctx, pledging{Paused: paused, Last: p.pledger.stored.Last})
}

func (p *Pipeline) storePledging(ctx context.Context, next pledging) error {
	if err := p.Store.SetNote(ctx, pledgingNote, next); err != nil {
		return err
	}
	p.pledger.stored = next
	p.pledger.paused.Store(next.Paused)
	return nil
}

// keepBusy sees to it that one sector is ready for each PC1 worker. The scheduler starts them as threads, memory and scratch space allow.
func (p *Pipeline) keepBusy(ctx context.Context) {
	p.pledger.mu.Lock()
	defer p.pledger.mu.Unlock()
	count, err := p.sectorsWanted(ctx)
	if err == nil {
		err = p.storePledging(ctx, pledging{Last: time.Now()})
	}
	if err == nil {
		_, err = p.Submit(ctx, api.SealRequest{Count: count, Priority: pledgePriority}, nil)
	}
	if err != nil {
		p.pledger.did.Store("waiting: " + sector.Describe(err))
	} else {
		p.pledger.did.Store(fmt.Sprintf("pledged %d more", count))
	}
}

// sectorsWanted is the least that any limit allows. Each limit gives its reason if that is none.
func (p *Pipeline) sectorsWanted(ctx context.Context) (int, error) {
	if p.pledger.stored.Paused {
		return 0, errors.New("it is paused until `miner chain resume`")
	}
	health := p.Chain.Client.Health()
	if err := cmp.Or(health.Node, health.Miner); err != nil {
		return 0, err
	}
	wanted, b := sector.MaxCount, p.backlog()
	for _, limit := range []func(context.Context, backlog) (int, error){p.byWorkers, p.byRate, p.byTarget, p.byRoom, p.byFunds} {
		allowed, err := limit(ctx, b)
		if err != nil {
			return 0, err
		}
		wanted = min(wanted, allowed)
	}
	return wanted, nil
}

func (p *Pipeline) byWorkers(ctx context.Context, b backlog) (int, error) {
	views, err := p.Scheduler.Workers(ctx)
	var workers int
	for _, w := range views {
		if w.Stats.Enabled && !w.Cordoned && !w.Draining && slices.Contains(w.Stats.Tasks, storiface.TTPreCommit1) {
			workers++
		}
	}
	switch {
	case err != nil:
	case workers == 0:
		err = errors.New("no worker takes PC1")
	case b.troubled != "":
		err = errors.New(b.troubled)
	case b.unstarted >= workers:
		err = fmt.Errorf("%d sectors are ready for PC1 or have failed, which is one for each PC1 worker", b.unstarted)
	}
	return workers - b.unstarted, err
}

// byRate spaces the sectors evenly, and saves up none while another limit holds.
func (p *Pipeline) byRate(context.Context, backlog) (int, error) {
	perDay := p.Chain.Limits.PerDay.in(p.SectorSize)
	if perDay == 0 {
		return sector.MaxCount, nil
	}
	gap := time.Duration(float64(24*time.Hour) / max(perDay, leastPerDay))
	if next := p.pledger.stored.Last.Add(gap); time.Now().Before(next) {
		return 0, fmt.Errorf("at %g sectors a day, the next is due at %s", perDay, next.Format("Jan 2 15:04:05 MST"))
	}
	return max(1, int(p.Chain.Poll/max(gap, 1))), nil
}

func (p *Pipeline) byTarget(ctx context.Context, b backlog) (int, error) {
	if p.Chain.Limits.Target == (Amount{}) {
		return sector.MaxCount, nil
	}
	target := int(p.Chain.Limits.Target.in(p.SectorSize))
	live, err := p.Chain.Client.LiveSectors(ctx)
	if err == nil && live+b.unknownToLotus >= target {
		err = fmt.Errorf("lotus-miner has %d sectors and %d are on their way, which reaches the target of %d", live, b.unknownToLotus, target)
	}
	return target - live - b.unknownToLotus, err
}

func (p *Pipeline) byRoom(ctx context.Context, b backlog) (int, error) {
	room, err := p.Chain.Client.Room(ctx)
	if err == nil && room <= b.undelivered {
		err = fmt.Errorf("lotus-miner's long-term paths have room for %d sectors, and %d are on their way", room, b.undelivered)
	}
	return room - b.undelivered, err
}

func (p *Pipeline) byFunds(ctx context.Context, b backlog) (int, error) {
	proof, err := p.Chain.Client.Proof(ctx)
	if err != nil {
		return 0, err
	}
	funds, err := p.Chain.Client.Funds(ctx, proof, p.Chain.Limits.FromMinerBalance)
	if err != nil {
		return 0, err
	}
	if funds.Sectors() <= b.unpaid {
		err = fmt.Errorf("lotus-miner's wallet has %s: that pays %d pledges, and the sectors and pieces on their way may take %d", funds, funds.Sectors(), b.unpaid)
	}
	return funds.Sectors() - b.unpaid, err
}
