package pieces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

const (
	// maxSealing bounds the sectors on their way. It is weeks of a large fleet's work, and further pieces cost less while they wait here.
	maxSealing = 10_000

	// dataPriority is Lotus's for sectors with deals. One with a deadline has deadlinePriority less
	// that epoch, which stays below the priority of a PC2 whose ticket is running out.
	dataPriority     = 1024
	deadlinePriority = 1 << 30
)

// Flush starts sectors for all pieces that wait. Those that cannot start yet do so as soon as they can.
func (c *Catalog) Flush(ctx context.Context) (flushed api.Flushed, err error) {
	err = c.inTurn(ctx, func(ctx context.Context) error {
		if err := c.Store.HurryPieces(ctx); err != nil {
			return err
		}
		c.loaded = false // memory no longer matches
		if err := c.load(ctx); err != nil {
			return err
		}
		flushed.Sectors, _ = c.pack(ctx) // heldUp has the cause
		if flushed.Left = len(c.waiting) + c.counts[api.PieceChecking]; flushed.Left > 0 {
			flushed.Reason = cmp.Or(c.heldUp, "their URLs or their deals are being checked")
		}
		return nil
	})
	return flushed, err
}

// pack starts the sectors that are full or due.
func (c *Catalog) pack(ctx context.Context) (started []abi.SectorNumber, err error) {
	defer func() { c.heldUp = cmp.Or(sector.Describe(err), c.heldUp) }()
	c.heldUp = ""
	rules, height := c.rules()
	if err := c.followRestored(ctx); err != nil {
		return nil, err
	}
	if err := c.rejectLapsed(ctx, rules, height); err != nil {
		return nil, err
	}
	if c.heldUp = sector.Describe(c.obstacle()); c.heldUp != "" {
		return nil, nil
	}
	plan := rules.Plan(c.candidates(rules, height), time.Now(), height)
	for plan = plan[:min(len(plan), maxSealing-len(c.sealing))]; len(plan) > 0; {
		var some []packing.Sector
		some, plan = splitOff(plan)
		numbers, err := c.start(ctx, some, rules, height)
		if started = append(started, numbers...); err != nil {
			c.changed = true
			return started, err
		}
	}
	return started, nil
}

func (c *Catalog) rejectLapsed(ctx context.Context, rules packing.Rules, height abi.ChainEpoch) error {
	lapsed := map[int64]string{}
	for id, p := range c.waiting {
		if height > 0 && p.Terms.IsWithin(height, rules.SealTime) {
			lapsed[id] = p.Terms.Check(height, rules.SealTime).Error()
		}
	}
	return c.reject(ctx, lapsed)
}

// obstacle says why no sector can start.
func (c *Catalog) obstacle() error {
	switch {
	case len(c.waiting) == 0:
		return nil
	case len(c.sealing) >= maxSealing:
		c.changed = true
		return fmt.Errorf("%d sectors with pieces are being sealed, which is the limit", maxSealing)
	case c.Chain != nil:
		health := c.Chain.Health()
		return cmp.Or(health.Node, health.Miner)
	}
	for _, p := range c.waiting {
		if p.Terms != (packing.Terms{}) {
			return errors.New("they are meant for the chain, and " + sector.ErrNoChain.Error())
		}
	}
	return nil
}

// candidates is nil if packing would give what it gave the last time.
func (c *Catalog) candidates(rules packing.Rules, height abi.ChainEpoch) []packing.Piece {
	now, worthPacking := time.Now(), c.changed
	for _, p := range c.waiting {
		worthPacking = worthPacking || rules.IsDue(p, now, height)
	}
	if c.changed = false; !worthPacking {
		return nil
	}
	pieces := slices.Collect(maps.Values(c.waiting))
	// A flush waits for the lengths of its own URLs, or each would get a sector as it arrives.
	if len(c.flushedUnprobed) > 0 {
		for i := range pieces {
			pieces[i].Hurry = false
		}
	}
	return pieces
}

// splitOff takes the first sectors that make up a batch of pieces.
func splitOff(plan []packing.Sector) (some, rest []packing.Sector) {
	var count, pieces int
	for ; count < len(plan) && pieces < batch; count++ {
		pieces += len(plan[count].Pieces)
	}
	return plan[:count], plan[count:]
}

// start leaves out the sectors in which a deal no longer stands. Their other pieces are packed anew.
func (c *Catalog) start(ctx context.Context, plan []packing.Sector, rules packing.Rules, height abi.ChainEpoch) ([]abi.SectorNumber, error) {
	var ids []int64
	for _, planned := range plan {
		for _, p := range planned.Pieces {
			ids = append(ids, p.ID)
		}
	}
	stored, err := c.Store.Pieces(ctx, db.PieceFilter{IDs: ids})
	if err != nil {
		return nil, err
	}
	refused, err := c.confirmAll(ctx, stored, height, rules.SealTime)
	if err = cmp.Or(err, c.reject(ctx, refused)); err != nil {
		return nil, err
	}
	var drafts []sector.Record
	for _, planned := range plan {
		if slices.ContainsFunc(planned.Pieces, func(p packing.Piece) bool { return refused[p.ID] != "" }) {
			c.changed = true
			continue
		}
		draft, err := c.draft(planned, stored)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	if drafts == nil {
		return nil, nil
	}
	numbers, err := c.sectors.SubmitPacked(ctx, drafts)
	for i, number := range numbers {
		for _, p := range drafts[i].DataPieces() {
			c.placed[p.Entry] = number
		}
	}
	return numbers, cmp.Or(err, c.savePlaced(ctx))
}

// confirmAll gives the chain's reason for each piece whose deal it refuses.
func (c *Catalog) confirmAll(ctx context.Context, pieces []db.Piece, height, needs abi.ChainEpoch) (map[int64]string, error) {
	var mu sync.Mutex
	refused := map[int64]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelQuestions)
	for _, p := range pieces {
		if p.DealKey == "" {
			continue
		}
		group.Go(func() error {
			_, err := c.confirm(ctx, p, height, needs)
			if !lotus.IsRefusal(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			refused[p.ID] = err.Error()
			return nil
		})
	}
	return refused, group.Wait()
}

// draft lays a sector out. stored has its pieces, among others, by ID.
func (c *Catalog) draft(planned packing.Sector, stored []db.Piece) (sector.Record, error) {
	draft := sector.Record{Priority: dataPriority}
	if planned.Deadline > 0 {
		draft.Priority = max(dataPriority, deadlinePriority-int(planned.Deadline))
	}
	lengths := make([]int64, len(planned.Pieces))
	for i, p := range planned.Pieces {
		lengths[i] = int64(p.Size.Unpadded())
	}
	slots, err := piece.Layout(c.SectorSize, lengths)
	for _, slot := range slots {
		placed := sector.Piece{Offset: slot.Offset, Size: slot.Size}
		if slot.File != piece.Filler {
			at, _ := slices.BinarySearchFunc(stored, planned.Pieces[slot.File].ID, func(p db.Piece, id int64) int { return cmp.Compare(p.ID, id) })
			placed.Entry, placed.Name, placed.Length = stored[at].ID, stored[at].Name, stored[at].Length
			placed.CID, _ = cid.Decode(stored[at].CID) // AP finds one that is not known yet
		}
		draft.Pieces = append(draft.Pieces, placed)
	}
	return draft, err
}
