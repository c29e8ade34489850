package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// views has what the machine has published of every sector, removed ones too. Only the loop writes to it.
type views struct {
	// reach has, for each storiface.PathID, whether its files can be read.
	reach sync.Map
	// added has the sectors that are new since the last flush.
	added map[abi.SectorNumber]*sector.View

	mu sync.Mutex
	// sorted is by number. What has been handed out of it is never changed.
	sorted []*viewSlot
	census map[sector.State]int
	// unfinished has the states of the few sectors that are neither sealed nor removed.
	unfinished map[abi.SectorNumber]sector.State
	// holders has, for each piece's CID, the sectors that have had it.
	holders map[cid.Cid][]abi.SectorNumber
	// changed has a channel for each sector that is being watched, which its next view closes.
	changed map[abi.SectorNumber]chan struct{}
}

type viewSlot struct{ atomic.Pointer[sector.View] }

func byNumber(slot *viewSlot, number abi.SectorNumber) int {
	return cmp.Compare(slot.Load().Number, number)
}

func (v *views) show(view *sector.View) {
	slot := v.slot(view.Number)
	if slot == nil {
		if v.added == nil {
			v.added = map[abi.SectorNumber]*sector.View{}
		}
		v.added[view.Number] = view
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	before := slot.Swap(view)
	v.census[shownState(before)]--
	v.count(view)
	if before.CommD != view.CommD || before.Update != view.Update {
		v.notePieces(view)
	}
	if changed := v.changed[view.Number]; changed != nil {
		close(changed)
		delete(v.changed, view.Number)
	}
}

// shownState is what lists and counts go by. An abort is stored at once, to outlive
// the miner, but the sector does not count as Failed until its task has stopped.
func shownState(view *sector.View) sector.State {
	if a := view.Activity; a != nil && a.AbortedIn != "" {
		return a.AbortedIn
	}
	return view.State()
}

func (v *views) count(view *sector.View) {
	state := shownState(view)
	v.census[state]++
	if state == "" || api.SectorState(state) == api.StateSealed {
		delete(v.unfinished, view.Number)
	} else {
		v.unfinished[view.Number] = state
	}
}

func (v *views) notePieces(view *sector.View) {
	pieces, _ := view.Content()
	for _, p := range pieces {
		if p.Length > 0 && p.CID.Defined() && !slices.Contains(v.holders[p.CID], view.Number) {
			v.holders[p.CID] = append(v.holders[p.CID], view.Number)
		}
	}
}

// flush adds the new sectors all at once, since 100,000 may have come.
func (v *views) flush() {
	if len(v.added) == 0 {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.census == nil {
		v.census, v.changed = map[sector.State]int{}, map[abi.SectorNumber]chan struct{}{}
		v.unfinished, v.holders = map[abi.SectorNumber]sector.State{}, map[cid.Cid][]abi.SectorNumber{}
	}
	numbers := slices.Sorted(maps.Keys(v.added))
	inOrder := len(v.sorted) == 0 || byNumber(v.sorted[len(v.sorted)-1], numbers[0]) < 0
	if !inOrder {
		v.sorted = slices.Clone(v.sorted)
	}
	for _, number := range numbers {
		slot := &viewSlot{}
		slot.Store(v.added[number])
		v.sorted = append(v.sorted, slot)
		v.count(slot.Load())
		v.notePieces(slot.Load())
	}
	if !inOrder {
		slices.SortFunc(v.sorted, func(a, b *viewSlot) int { return byNumber(a, b.Load().Number) })
	}
	v.added = nil
}

// from returns the sectors from a number upwards.
func (v *views) from(number abi.SectorNumber) []*viewSlot {
	v.mu.Lock()
	sorted := v.sorted
	v.mu.Unlock()
	start, _ := slices.BinarySearchFunc(sorted, number, byNumber)
	return sorted[start:]
}

func (v *views) slot(number abi.SectorNumber) *viewSlot {
	if rest := v.from(number); len(rest) > 0 && rest[0].Load().Number == number {
		return rest[0]
	}
	return nil
}

// get fails for a sector that does not exist, or was removed.
func (v *views) get(number abi.SectorNumber) (*sector.View, error) {
	slot := v.slot(number)
	if slot == nil {
		return nil, fmt.Errorf("%w %d", sector.ErrNoSector, number)
	}
	view := slot.Load()
	return view, view.Exists()
}

// watch is get, with a channel that is closed at the sector's next view.
func (v *views) watch(number abi.SectorNumber) (*sector.View, <-chan struct{}, error) {
	if _, err := v.get(number); err != nil {
		return nil, nil, err
	}
	v.mu.Lock()
	if v.changed[number] == nil {
		v.changed[number] = make(chan struct{})
	}
	changed := v.changed[number]
	v.mu.Unlock()
	view, err := v.get(number)
	return view, changed, err
}

func (v *views) inReach(id storiface.PathID) bool {
	inReach, _ := v.reach.Load(id)
	return inReach == true
}

// View fails for a sector that does not exist, or was removed.
func (p *Pipeline) View(number abi.SectorNumber) (*sector.View, error) { return p.views.get(number) }

// IsRemoved is false for a sector that is not known.
func (p *Pipeline) IsRemoved(number abi.SectorNumber) bool {
	slot := p.views.slot(number)
	return slot != nil && slot.Load().Step == sector.StepRemoved
}

// HasReplica reports whether a sector is sealed, and attached paths have its sealed file and its cache.
func (p *Pipeline) HasReplica(view *sector.View) bool {
	var held storiface.SectorFileType
	for _, files := range p.Index.Holders(p.id(view.Number)) {
		held |= files
	}
	return view.IsStored() && held.Has(storiface.FTSealed) && held.Has(storiface.FTCache)
}

// Views gives the sectors from a number upwards, without those that were removed.
func (p *Pipeline) Views(from abi.SectorNumber) iter.Seq[*sector.View] {
	return func(yield func(*sector.View) bool) {
		for _, slot := range p.views.from(from) {
			if view := slot.Load(); view.Step != sector.StepRemoved && !yield(view) {
				return
			}
		}
	}
}

// ViewsBefore gives the sectors below a number, downwards, without those that were removed.
func (p *Pipeline) ViewsBefore(number abi.SectorNumber) iter.Seq[*sector.View] {
	return func(yield func(*sector.View) bool) {
		all := p.views.from(0)
		end, _ := slices.BinarySearchFunc(all, number, byNumber)
		for _, slot := range slices.Backward(all[:end]) {
			if view := slot.Load(); view.Step != sector.StepRemoved && !yield(view) {
				return
			}
		}
	}
}

// Holding gives the sectors that have a piece.
func (p *Pipeline) Holding(piece cid.Cid) (holding []*sector.View) {
	p.views.mu.Lock()
	numbers := p.views.holders[piece]
	p.views.mu.Unlock()
	for _, number := range numbers {
		view, err := p.views.get(number)
		if err == nil && slices.ContainsFunc(view.DataPieces(), func(placed sector.Piece) bool { return placed.CID == piece }) {
			holding = append(holding, view)
		}
	}
	return holding
}

// Census counts the sectors in each state that has any.
func (p *Pipeline) Census() map[api.SectorState]int {
	p.views.mu.Lock()
	defer p.views.mu.Unlock()
	census := map[api.SectorState]int{}
	for state, count := range p.views.census {
		if state != "" && count > 0 {
			census[api.SectorState(state)] = count
		}
	}
	return census
}

// InState returns up to limit sectors in a state, or in any for "", from a number upwards.
func (p *Pipeline) InState(state api.SectorState, from abi.SectorNumber, limit int) []abi.SectorNumber {
	return firstInState(p.Views(from), state, limit)
}

// InStateBefore is InState for the sectors below a number, downwards.
func (p *Pipeline) InStateBefore(state api.SectorState, number abi.SectorNumber, limit int) []abi.SectorNumber {
	return firstInState(p.ViewsBefore(number), state, limit)
}

func firstInState(views iter.Seq[*sector.View], state api.SectorState, limit int) (numbers []abi.SectorNumber) {
	for view := range views {
		if len(numbers) >= limit {
			break
		}
		if state == "" || api.SectorState(shownState(view)) == state {
			numbers = append(numbers, view.Number)
		}
	}
	return numbers
}

// UnfinishedAmong picks out, by number, those of some sectors that are this miner's and are not Sealed.
func (p *Pipeline) UnfinishedAmong(_ context.Context, sectors []abi.SectorID) (unfinished []api.HeldSector, _ error) {
	p.views.mu.Lock()
	defer p.views.mu.Unlock()
	for _, id := range sectors {
		if state, ok := p.views.unfinished[id.Number]; ok && id.Miner == p.Actor {
			unfinished = append(unfinished, api.HeldSector{Number: id.Number, State: api.SectorState(state)})
		}
	}
	slices.SortFunc(unfinished, func(a, b api.HeldSector) int { return cmp.Compare(a.Number, b.Number) })
	return unfinished, nil
}
