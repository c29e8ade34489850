package pieces

import (
	"context"
	"fmt"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// Retry queues the rejected pieces with a CID or an ID again. Their deals are checked as their sectors start.
func (c *Catalog) Retry(ctx context.Context, cidOrID string) ([]api.PieceID, error) {
	rules, height := c.rules()
	_, ids, err := c.changeFound(ctx, cidOrID, func(p *db.Piece, state api.PieceState) error {
		switch {
		case state != api.PieceRejected:
			return fmt.Errorf("piece %d is %s, and only a rejected one is retried", p.ID, state)
		case height > 0 && p.Deal.IsWithin(height, rules.SealTime):
			return fmt.Errorf("piece %d: %w", p.ID, p.Deal.Check(height, rules.SealTime))
		}
		enqueue(p)
		return nil
	})
	return ids, err
}

// Remove gives up the pieces with a CID or an ID that are in no sector, and deletes their uploads: now, or once they are in reach.
func (c *Catalog) Remove(ctx context.Context, cidOrID string) ([]api.PieceID, error) {
	removed, ids, err := c.changeFound(ctx, cidOrID, func(p *db.Piece, state api.PieceState) error {
		if state == api.PieceSealing || state == api.PieceSealed {
			return fmt.Errorf("piece %d is in sector %d: `miner sectors remove %[2]d` removes that, with all of its pieces", p.ID, p.Sector)
		}
		p.State, p.Reason = api.PieceRemoved, "the operator removed it"
		return nil
	})
	if err != nil {
		return nil, err
	}
	allGone, err := c.forgetUploads(ctx, removed)
	if !allGone {
		c.toTidy.Put(struct{}{})
	}
	return ids, err
}

// changeFound stores the pieces that change has accepted. It fails with the last refusal if there is none.
func (c *Catalog) changeFound(ctx context.Context, cidOrID string, change func(*db.Piece, api.PieceState) error) (after []db.Piece, ids []api.PieceID, err error) {
	named, _, err := c.find(ctx, cidOrID)
	if err != nil {
		return nil, nil, err
	}
	refusal := fmt.Errorf("%s came with `miner sectors seal`, and goes with its sector", cidOrID)
	if len(named) == 0 {
		return nil, nil, refusal
	}
	err = c.inTurn(ctx, func(ctx context.Context) error {
		found, err := c.readInTurn(ctx, db.PieceFilter{IDs: idsIn(named)})
		if err != nil {
			return err
		}
		var before []db.Piece
		for _, stored := range found {
			p := stored
			state, _ := c.stateOf(p)
			if err := change(&p, state); err != nil {
				refusal = err
				continue
			}
			before, after, ids = append(before, stored), append(after, p), append(ids, api.PieceID(p.ID))
		}
		if after == nil {
			return refusal
		}
		return c.save(ctx, before, after)
	})
	return after, ids, err
}
