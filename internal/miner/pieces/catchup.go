package pieces

import (
	"context"
	"maps"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// A pieceReader is read, or readInTurn for a caller that has the turn.
type pieceReader func(context.Context, db.PieceFilter) ([]db.Piece, error)

// read gives pieces that reflect each removal or restoring of a sector so far, without waiting for the next pass.
// Such a piece may no longer be in the filter's state. It takes the turn only if one of them is behind.
func (c *Catalog) read(ctx context.Context, filter db.PieceFilter) ([]db.Piece, error) {
	found, err := c.Store.Pieces(ctx, filter)
	if !slices.ContainsFunc(found, c.isBehind) {
		return found, err
	}
	// While the database takes no changes, the pieces are shown as they are stored.
	_ = c.inTurn(ctx, func(ctx context.Context) error {
		current, err := c.readInTurn(ctx, db.PieceFilter{IDs: idsIn(found)})
		if err == nil {
			found = current
		}
		return err
	})
	return found, err
}

func (c *Catalog) readInTurn(ctx context.Context, filter db.PieceFilter) ([]db.Piece, error) {
	found, err := c.Store.Pieces(ctx, filter)
	if err != nil || !slices.ContainsFunc(found, c.isBehind) {
		return found, err
	}
	for _, p := range found {
		if members := c.sealing[p.Sector]; members != nil && c.sectors.IsRemoved(p.Sector) {
			if err := c.release(ctx, p.Sector, members); err != nil {
				return nil, err
			}
		}
	}
	if err := c.returnToRestored(ctx, found); err != nil {
		return nil, err
	}
	return c.Store.Pieces(ctx, db.PieceFilter{IDs: idsIn(found)})
}

func idsIn(pieces []db.Piece) (ids []int64) {
	for _, p := range pieces {
		ids = append(ids, p.ID)
	}
	return ids
}

func (c *Catalog) isBehind(p db.Piece) bool {
	restored, _ := c.restoredSector(p)
	return restored != nil || (p.State == api.PieceSealing && c.sectors.IsRemoved(p.Sector))
}

// followRestored keeps the pieces of a restored sector from being packed again.
func (c *Catalog) followRestored(ctx context.Context) error {
	return c.returnToRestored(ctx, slices.Collect(maps.Values(c.requeued)))
}

// returnToRestored marks those of some pieces as sealed whose sectors are back from the trash.
func (c *Catalog) returnToRestored(ctx context.Context, pieces []db.Piece) error {
	var ids []int64
	for _, p := range pieces {
		if view, _ := c.restoredSector(p); view != nil {
			ids = append(ids, p.ID)
		}
	}
	return c.edit(ctx, ids, func(p *db.Piece) {
		if view, placed := c.restoredSector(*p); view != nil {
			p.State, p.Reason, p.Sector = api.PieceSealed, "", view.Number
			p.CID, p.Length, p.Size = placed.CID.String(), placed.Length, placed.Size
		}
	})
}

// restoredSector gives the sealed sector that holds a piece which the catalog has in none, or nil. The sector's
// replica must be back too, since the piece's new upload is deleted on the strength of that.
func (c *Catalog) restoredSector(p db.Piece) (*sector.View, sector.Piece) {
	if p.Sector == 0 || p.State == api.PieceSealing || (p.State == api.PieceSealed && !c.sectors.IsRemoved(p.Sector)) {
		return nil, sector.Piece{}
	}
	wanted, _ := cid.Decode(p.CID) // a URL that is added again may have none
	candidates := c.sectors.Holding(wanted)
	if view, err := c.sectors.View(p.Sector); err == nil && p.CID == "" {
		candidates = append(candidates, view)
	}
	for _, view := range candidates {
		for _, placed := range view.Pieces {
			if placed.Entry == p.ID && (p.Length == 0 || p.Length == placed.Length) && c.sectors.HasReplica(view) {
				return view, placed
			}
		}
	}
	return nil, sector.Piece{}
}
