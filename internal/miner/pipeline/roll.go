package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
)

// A roll lists every sector, removed ones too, and counts the others by state.
type roll struct {
	mu sync.RWMutex
	// sectors is sorted by number. What has been handed out of it is never changed.
	sectors []*sector
	census  map[api.SectorState]int
}

func byNumber(s *sector, number abi.SectorNumber) int { return cmp.Compare(s.number, number) }

// add takes sectors that are sorted by number.
func (r *roll) add(sectors []*sector) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(sectors) == 0 || len(r.sectors) == 0 || r.sectors[len(r.sectors)-1].number < sectors[0].number {
		r.sectors = append(r.sectors, sectors...)
	} else {
		r.sectors = slices.Concat(r.sectors, sectors)
		slices.SortFunc(r.sectors, func(a, b *sector) int { return byNumber(a, b.number) })
	}
	if r.census == nil {
		r.census = map[api.SectorState]int{}
	}
	for _, s := range sectors {
		r.census[stateOf(s.record())]++
	}
}

func (r *roll) recount(before, after model.Record) {
	if from, to := stateOf(before), stateOf(after); from != to {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.census[from]--
		r.census[to]++
	}
}

// from returns the sectors from a number upwards.
func (r *roll) from(number abi.SectorNumber) []*sector {
	r.mu.RLock()
	defer r.mu.RUnlock()
	start, _ := slices.BinarySearchFunc(r.sectors, number, byNumber)
	return r.sectors[start:]
}

// get returns nil for a number that is unused.
func (r *roll) get(number abi.SectorNumber) *sector {
	if rest := r.from(number); len(rest) > 0 && rest[0].number == number {
		return rest[0]
	}
	return nil
}

func (r *roll) highest() abi.SectorNumber {
	if all := r.from(0); len(all) > 0 {
		return all[len(all)-1].number
	}
	return 0
}

// Census counts the sectors in each state that has any.
func (p *Pipeline) Census() map[api.SectorState]int {
	p.roll.mu.RLock()
	defer p.roll.mu.RUnlock()
	census := maps.Clone(p.roll.census)
	maps.DeleteFunc(census, func(state api.SectorState, count int) bool { return state == "" || count == 0 })
	return census
}

// InState returns up to limit sectors in a state, or in any for "", from a number upwards.
func (p *Pipeline) InState(state api.SectorState, from abi.SectorNumber, limit int) (numbers []abi.SectorNumber) {
	for _, s := range p.roll.from(from) {
		if len(numbers) >= limit {
			break
		}
		if its := stateOf(s.record()); its != "" && (state == "" || its == state) {
			numbers = append(numbers, s.number)
		}
	}
	return numbers
}
