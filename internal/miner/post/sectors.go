package post

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// parallelChecks is how many sectors the miner has read at once. A read stops
	// counting after turnLimit, so that a frozen host does not hold up the others.
	parallelChecks = 64
	turnLimit      = 10 * time.Second
	// readLimit is longer than our own hosts take to give up on a dead mount, and say so. A long timeout raises it.
	readLimit = 3 * time.Minute
)

// A Sector is a sealed sector that can be proven.
type Sector struct {
	storiface.PostSectorChallenge
	// Cache, a directory of the miner's, gives the CommR of a sector that has no SealedCID.
	Cache string
}

// sectors are in order of number.
type sectors []Sector

func byNumber(all []Sector) sectors {
	return slices.SortedFunc(slices.Values(all), func(a, b Sector) int { return cmp.Compare(a.SectorNumber, b.SectorNumber) })
}

func (s sectors) challenges() []storiface.PostSectorChallenge {
	challenges := make([]storiface.PostSectorChallenge, len(s))
	for i, sector := range s {
		challenges[i] = sector.PostSectorChallenge
	}
	return challenges
}

func (s sectors) find(number abi.SectorNumber) (Sector, bool) {
	at, ok := slices.BinarySearchFunc(s, number, func(c Sector, n abi.SectorNumber) int {
		return cmp.Compare(c.SectorNumber, n)
	})
	if !ok {
		return Sector{}, false
	}
	return s[at], true
}

func (s sectors) numbers() []abi.SectorNumber {
	numbers := make([]abi.SectorNumber, len(s))
	for i, sector := range s {
		numbers[i] = sector.SectorNumber
	}
	return numbers
}

// choose returns the sectors with these numbers, or all of them for none.
func (s sectors) choose(numbers []abi.SectorNumber) (sectors, error) {
	if len(s) == 0 {
		return nil, errors.New("there is no sealed sector to prove: `miner sectors pledge --wait` makes one")
	}
	if len(numbers) == 0 {
		return s, nil
	}
	var chosen sectors
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		sector, ok := s.find(number)
		if !ok {
			return nil, fmt.Errorf("there is no sealed sector %d: see `miner sectors list`", number)
		}
		chosen = append(chosen, sector)
	}
	return chosen, nil
}

// check has each sector's challenges read, skips those that fail, and counts
// them. Workers do not say why they skip a sector, so the reasons come from here.
func (p *post) check(ctx context.Context, suspects sectors) (unreadable int) {
	var reads sync.WaitGroup
	turns := semaphore.NewWeighted(parallelChecks)
	for _, sector := range p.unskipped(suspects) {
		if turns.Acquire(ctx, 1) != nil {
			break
		}
		reads.Go(func() {
			release := sync.OnceFunc(func() { turns.Release(1) })
			defer release()
			defer time.AfterFunc(turnLimit, release).Stop()
			if err := p.read(ctx, sector); err != nil && ctx.Err() == nil {
				p.skip(sector.SectorNumber, err.Error())
			}
		})
	}
	reads.Wait()
	return len(suspects) - len(p.unskipped(suspects))
}

func (p *post) read(ctx context.Context, sector Sector) error {
	limit := min(max(readLimit, p.timeout/10), p.timeout/3)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("its daemon did not answer within %s", limit))
	defer cancel()
	_, err := p.Read(ctx, paths.PoStRequest{Miner: p.Actor, Sector: sector.PostSectorChallenge, ProofType: p.proof})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (p *post) skip(number abi.SectorNumber, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skipped[number] = reason
}

func (p *post) unskipped(all sectors) sectors {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(all), func(s Sector) bool {
		_, skipped := p.skipped[s.SectorNumber]
		return skipped
	})
}
