package proving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

// parallelChecks is how many sectors the miner has read at once.
const parallelChecks = 64

// sectors are in order of number.
type sectors []storiface.PostSectorChallenge

func (s sectors) find(number abi.SectorNumber) (storiface.PostSectorChallenge, bool) {
	at, ok := slices.BinarySearchFunc(s, number, func(c storiface.PostSectorChallenge, n abi.SectorNumber) int {
		return cmp.Compare(c.SectorNumber, n)
	})
	if !ok {
		return storiface.PostSectorChallenge{}, false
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
	var reads errgroup.Group
	reads.SetLimit(parallelChecks)
	for _, sector := range suspects {
		if ctx.Err() != nil {
			break
		}
		reads.Go(func() error {
			_, err := p.Read(ctx, storage.PoStRequest{Miner: p.Actor, Sector: sector, ProofType: p.proof})
			if err != nil && ctx.Err() == nil {
				p.skip(sector.SectorNumber, err.Error())
			}
			return nil
		})
	}
	_ = reads.Wait() // the failures are noted one by one
	return len(suspects) - len(p.unskipped(suspects))
}

func (p *post) skip(number abi.SectorNumber, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skipped[number] = reason
}

func (p *post) unskipped(all sectors) sectors {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(all), func(s storiface.PostSectorChallenge) bool {
		_, skipped := p.skipped[s.SectorNumber]
		return skipped
	})
}
