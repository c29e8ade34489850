package moves

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/decide/spread"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// leastRate keeps a transfer from looking stalled.
	leastRate      = 1000
	attachPatience = 3 * time.Second
)

// A planning is the answer to one request, as it grows.
type planning struct {
	*Mover
	request api.MoveRequest
	paths   map[storiface.PathID]spread.Path
	planner *spread.Planner
	// underway has the sectors that an earlier job has yet to move.
	underway map[abi.SectorNumber]int64

	moves    []spread.Move
	warnings []string
	// left has the sectors that stay, by their reason.
	left map[string]bitfield.BitField
}

// Plan answers a request, and begins its moves unless it is a dry run.
func (m *Mover) Plan(ctx context.Context, request api.MoveRequest) (plan api.MovePlan, err error) {
	m.editing.Lock()
	defer m.editing.Unlock()
	p := &planning{Mover: m, request: request, underway: map[abi.SectorNumber]int64{}, left: map[string]bitfield.BitField{}}
	if err := p.prepare(ctx); err != nil {
		return plan, err
	}
	switch {
	case len(request.Sectors) > 0:
		err = p.moveSectors()
	case request.From != "":
		p.evacuate()
	default:
		p.rebalance()
	}
	if err != nil {
		return plan, err
	}
	plan = p.show()
	if !request.DryRun && len(p.moves) > 0 {
		plan.Job, err = m.begin(p.moves, request.Rate)
	}
	return plan, err
}

func (p *planning) prepare(ctx context.Context) error {
	p.paths = map[storiface.PathID]spread.Path{}
	problems := map[storiface.PathID]error{}
	p.awaitNewPaths(ctx)
	for id, stat := range p.Index.Stats() {
		info, infoErr := p.Index.API().StorageInfo(ctx, id)
		_, hostErr := p.HostOf(id)
		switch {
		case stat == nil || infoErr != nil || !p.Sectors.InReach(id):
			problems[id] = fmt.Errorf("path %s is out of reach", id)
		case hostErr != nil: // a stock worker would delete past the trash, and cannot tell that two paths share a directory
			problems[id] = fmt.Errorf("path %s has no Sealyard worker in reach", id)
		default:
			p.paths[id] = spread.Path{Config: info.PathConfig, Stat: *stat}
		}
	}
	if err := p.checkRequest(problems); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(problems)) {
		if len(p.request.To) == 0 {
			p.warnings = append(p.warnings, problems[id].Error()+", and is left out")
		}
	}
	p.planner = spread.New(p.SectorSize, slices.Collect(maps.Values(p.paths)), p.request.To)
	for _, row := range p.waiting() {
		p.planner.Count(spread.Move{Load: spread.Load{Files: row.Files, From: row.From}, To: row.To})
		p.underway[row.Sector] = row.Job
	}
	return nil
}

// awaitNewPaths is for a script that has just attached a path, whose host has yet to report it.
func (p *planning) awaitNewPaths(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, attachPatience)
	defer cancel()
	timing.Await(ctx, attachPatience/30, func() bool {
		for id, stat := range p.Index.Stats() {
			if _, err := p.HostOf(id); stat != nil && (!p.Sectors.InReach(id) || errors.Is(err, api.ErrUnreachable)) {
				return false
			}
		}
		return true
	})
}

func (p *planning) checkRequest(problems map[storiface.PathID]error) error {
	r := p.request
	switch {
	case r.Rate != 0 && !(r.Rate >= leastRate && r.Rate <= 1e15):
		return errors.New("the rate must be from 1kB/s to 1000TB/s")
	case len(r.Sectors) > 0 && (len(r.To) == 0 || r.From != ""):
		return errors.New("a move of some sectors needs the path that is to take them, and no other")
	case slices.Contains(r.To, r.From):
		return fmt.Errorf("path %s cannot take its own sectors", r.From)
	}
	for _, id := range append(slices.Clone(r.To), r.From) {
		path, usable := p.paths[id]
		switch {
		case id == "":
		case problems[id] != nil:
			return problems[id]
		case !usable:
			return fmt.Errorf("no path %.128q is attached: `miner storage list` has their IDs", id)
		case id != r.From && !path.Config.CanStore:
			return fmt.Errorf("path %s is not for long-term storage", id)
		case id != r.From && path.Stat.Unwritable != "":
			return fmt.Errorf("path %s takes no new files: %s", id, path.Stat.Unwritable)
		}
	}
	return nil
}

// loadsOf gives a sector's stored files by path, without the copies that a task has borrowed.
func (p *planning) loadsOf(view *sector.View) (loads []spread.Load) {
	holders := p.Index.Holders(p.id(view.Number))
	for _, id := range slices.Sorted(maps.Keys(holders)) {
		var files storiface.SectorFileType
		for _, file := range (holders[id] & view.Stored).Each() {
			if !view.InFlow() || slices.Contains(view.StoredAt[file], id) {
				files |= file
			}
		}
		if files != storiface.FTNone {
			loads = append(loads, spread.Load{Sector: p.id(view.Number), Files: files, From: id})
		}
	}
	return loads
}

func (p *planning) leave(number abi.SectorNumber, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if _, known := p.left[reason]; !known {
		p.left[reason] = bitfield.New()
	}
	p.left[reason].Set(uint64(number))
}

func (p *planning) place(load spread.Load) {
	if job := p.underway[load.Sector.Number]; job != 0 {
		p.leave(load.Sector.Number, "job %d is moving it already", job)
		return
	}
	moves, err := p.planner.Place(load)
	p.moves = append(p.moves, moves...)
	if err != nil {
		p.leave(load.Sector.Number, "%v", err)
	}
}

func (p *planning) moveSectors() error {
	for _, number := range slices.Compact(slices.Sorted(slices.Values(p.request.Sectors))) {
		view, err := p.Sectors.View(number)
		if err != nil {
			return err
		}
		missing := view.Stored
		for _, load := range p.loadsOf(view) {
			missing &^= load.Files
			if !slices.Contains(p.request.To, load.From) {
				p.place(load)
			}
		}
		switch {
		case view.Chain != nil:
			p.leave(number, "lotus-miner keeps its files")
		case view.Stored == storiface.FTNone:
			p.leave(number, "it has no stored files yet")
		case view.IsRebuilding():
			p.leave(number, "it is being rebuilt")
		case missing != storiface.FTNone:
			p.leave(number, "no attached path holds its %s file", missing)
		}
	}
	return nil
}

// evacuate accounts for every sector that has a file on the path.
func (p *planning) evacuate() {
	from := p.request.From
	ids := p.Index.SectorsOn([]storiface.PathID{from})
	slices.SortFunc(ids, sectorfile.CompareSectors)
	for _, id := range ids {
		view, err := p.Sectors.View(id.Number)
		switch {
		case id.Miner != p.Actor:
			p.leave(id.Number, "its files are those of another miner, f0%d", id.Miner)
			continue
		case err != nil || view.Chain != nil && !view.InFlow():
			p.leave(id.Number, "this miner does not keep it: see `miner sectors import`")
			continue
		}
		others := p.Index.Holders(id)[from]
		for _, load := range p.loadsOf(view) {
			if load.From == from {
				others &^= load.Files
				p.place(load)
			}
		}
		if others != storiface.FTNone && view.InFlow() {
			p.leave(id.Number, "it is being worked on there, so evacuate again once it is Sealed")
		} else if others != storiface.FTNone {
			p.leave(id.Number, "its %s file there is not one that this miner has stored", others)
		}
	}
	for view := range p.Sectors.Views(0) {
		if foreign := view.Custody.Foreign[from]; foreign != storiface.FTNone {
			p.leave(view.Number, "its %s file there is not one that this miner has stored", foreign)
		}
	}
}

// rebalance moves only sectors that rest.
func (p *planning) rebalance() {
	var loads []spread.Load
	for view := range p.Sectors.Views(0) {
		if !view.InFlow() && p.underway[view.Number] == 0 {
			loads = append(loads, slices.DeleteFunc(p.loadsOf(view), func(load spread.Load) bool { return !p.paths[load.From].Config.CanStore })...)
		}
	}
	p.moves = p.planner.Even(loads)
}

func (p *planning) show() api.MovePlan {
	plan := api.MovePlan{Moves: []api.Move{}, Left: []string{}, Warnings: append([]string{}, p.warnings...)}
	fromLotus := bitfield.New()
	for _, move := range p.moves {
		plan.Moves = append(plan.Moves, p.Mover.show(db.Move{Sector: move.Sector.Number, Files: move.Files, From: move.From, To: move.To}, ""))
		if view, err := p.Sectors.View(move.Sector.Number); err == nil && view.Custody.FromLotus {
			fromLotus.Set(uint64(view.Number))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(p.left)) {
		plan.Left = append(plan.Left, fmt.Sprintf("sector %s: %s", watermark.Describe(p.left[reason]), reason))
	}
	if numbers := watermark.Describe(fromLotus); numbers != "" {
		plan.Warnings = append(plan.Warnings, "sector "+numbers+" came from a lotus-miner. If that still proves it, it must have the new path too, "+
			"and misses the sector from its move until `lotus-miner storage redeclare --all --drop-missing`")
	}
	if from := p.paths[p.request.From].Config; from.CanStore {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("path %s still takes new sectors: set CanStore to false in its sectorstore.json, and run `storage redeclare --all` on its box", from.ID))
	}
	return plan
}
