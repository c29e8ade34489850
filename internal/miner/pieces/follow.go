package pieces

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// followSectors brings the pieces up to date with their sectors, and takes those sectors apart that a piece has stopped.
func (c *Catalog) followSectors(ctx context.Context) error {
	rules, height := c.rules()
	for number, members := range c.sealing {
		var err error
		switch view, absent := c.sectors.View(number); {
		case c.sectors.IsRemoved(number):
			err = c.release(ctx, number, members)
		case absent != nil: // a sector that is merely unknown costs its pieces nothing
		case view.IsStored():
			err = c.edit(ctx, idsOf(members), func(p *db.Piece) { p.State, p.Reason, p.CID = api.PieceSealed, "", cidIn(view, p) })
		case view.HasPassedAP():
			err = cmp.Or(c.learnCIDs(ctx, view, members), c.stopIfInVain(ctx, view, members, rules, height))
		default:
			err = c.dissolveIfSpoiled(ctx, view, members, rules, height)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func idsOf(members map[int64]member) []int64 { return slices.Sorted(maps.Keys(members)) }

// cidIn gives a piece's CID, which its sector may have learned first.
func cidIn(view *sector.View, p *db.Piece) string {
	for _, placed := range view.Pieces {
		if placed.Entry == p.ID && placed.CID.Defined() {
			return placed.CID.String()
		}
	}
	return p.CID
}

func (c *Catalog) learnCIDs(ctx context.Context, view *sector.View, members map[int64]member) error {
	var unknown []int64
	for id, m := range members {
		if !m.hasCID {
			unknown = append(unknown, id)
		}
	}
	return c.edit(ctx, unknown, func(p *db.Piece) { p.CID = cidIn(view, p) })
}

func isSpoiled(view *sector.View) bool {
	return view.Custody.BadPiece != 0 && view.Error != "" && !view.HasPassedAP()
}

// dissolveIfSpoiled removes a sector that has yet to pass AP, if a piece's bytes cannot be had or its deadline
// cannot be met. The reason is stored first, so that release can tell the culprit from its neighbours after a crash too.
func (c *Catalog) dissolveIfSpoiled(ctx context.Context, view *sector.View, members map[int64]member, rules packing.Rules, height abi.ChainEpoch) error {
	culprits := lapsed(members, height, rules.SealTime)
	if isSpoiled(view) {
		culprits[view.Custody.BadPiece] = view.Error
	}
	if _, begun := c.dissolving.Load(view.Number); begun || len(culprits) == 0 {
		return nil
	}
	err := c.edit(ctx, slices.Sorted(maps.Keys(culprits)), func(p *db.Piece) { p.Reason = cmp.Or(p.Reason, culprits[p.ID]) })
	if err != nil {
		return err
	}
	c.dissolving.Store(view.Number, true)
	c.goroutines.Go(func() {
		defer c.dissolving.Delete(view.Number)
		if err := c.sectors.RemoveWith(ctx, view.Number, api.RemoveOptions{}); err != nil && ctx.Err() == nil {
			log.Warnw("a sector with a rejected piece is not removed yet", "sector", view.Number, "error", err)
		}
	})
	return nil
}

// lapsed gives the reason for each piece whose deadline is less than some epochs away.
func lapsed(members map[int64]member, height, needs abi.ChainEpoch) map[int64]string {
	reasons := map[int64]string{}
	for id, m := range members {
		if height > 0 && m.terms.IsWithin(height, needs) {
			reasons[id] = m.terms.Check(height, needs).Error()
		}
	}
	return reasons
}

// release takes the pieces out of a sector that was removed. If the catalog did that, the innocent
// ones go on at once. If the operator did, all of them stop, or they would only start another.
func (c *Catalog) release(ctx context.Context, number abi.SectorNumber, members map[int64]member) error {
	before, err := c.Store.Pieces(ctx, db.PieceFilter{IDs: idsOf(members)})
	if err != nil {
		return err
	}
	dissolved := slices.ContainsFunc(before, func(p db.Piece) bool { return p.Reason != "" })
	after := slices.Clone(before)
	for i := range after {
		if p := &after[i]; dissolved && p.Reason == "" {
			p.State, p.Hurry = api.PieceWaiting, true
		} else {
			markRejected(p, cmp.Or(p.Reason, fmt.Sprintf("its sector %d was removed", number)))
		}
	}
	return c.save(ctx, before, after)
}

// stopIfInVain fails a sector in which every piece has a deal that can no longer be met, once. Its files may be
// the only copy of the data by now, so the operator decides whether it is removed, or sealed all the same.
func (c *Catalog) stopIfInVain(ctx context.Context, view *sector.View, members map[int64]member, rules packing.Rules, height abi.ChainEpoch) error {
	if view.Chain == nil || view.Chain.Offered != "" || view.Error != "" {
		return nil
	}
	needs := leastToProve
	if !view.HasBegunPC1() {
		needs = rules.SealTime
	}
	reasons := lapsed(members, height, needs)
	if len(reasons) < len(members) {
		return nil
	}
	stored, err := c.Store.Pieces(ctx, db.PieceFilter{IDs: idsOf(members)})
	if err != nil || slices.ContainsFunc(stored, func(p db.Piece) bool { return p.Missed != "" || p.DealKey == "" }) {
		return err
	}
	reason := fmt.Sprintf("none of its deals can be met any more: `miner sectors remove %d` gives it up, and `miner sectors retry %[1]d` seals it all the same", view.Number)
	if err := c.sectors.Stop(ctx, view.Number, reason); err != nil {
		return err
	}
	for id, reason := range reasons {
		err = cmp.Or(err, c.Store.SetMissed(ctx, id, reason))
	}
	return err
}
