package db

import (
	"context"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/huandu/go-sqlbuilder"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/storiface"
)

// A Piece is one entry of the catalog.
type Piece struct {
	ID   int64
	Name string
	// CID, Length and Size are blank until they are known.
	CID    string
	Length int64
	Size   abi.PaddedPieceSize
	// Origin is a hash of its URL or of its upload, by which it is known again before its CID is.
	Origin string

	// Its bytes come from URL, or if that is empty, from the file Upload on the path UploadPath.
	URL        string
	Headers    []storiface.LocationHeader
	UploadPath storiface.PathID
	Upload     string

	// DealKey is Deal.Key(), for queries.
	DealKey string
	Deal    packing.Deal

	State api.PieceState
	// Sector holds it while it is sealing or sealed. In any other state, it is the last that did.
	Sector abi.SectorNumber
	// Reason is why it was rejected, or is about to be, or why its URL has not answered.
	Reason string
	Hurry  bool
	Added  time.Time
	// Missed is why its sector goes on chain without its deal. Only SetMissed changes it.
	Missed string
}

var pieceTable = newTable("pieces", func(p *Piece) []column {
	return []column{
		{"id", &p.ID},
		{"name", &p.Name},
		{"cid", &p.CID},
		{"origin", &p.Origin},
		{"length", &p.Length},
		{"size", &p.Size},
		{"url", &p.URL},
		{"headers", jsonColumn{&p.Headers}},
		{"upload_path", &p.UploadPath},
		{"upload", &p.Upload},
		{"deal_key", &p.DealKey},
		{"deal", jsonColumn{&p.Deal}},
		{"state", &p.State},
		{"sector", &p.Sector},
		{"reason", &p.Reason},
		{"hurry", &p.Hurry},
		{"added", timeColumn{&p.Added}},
		{"missed", &p.Missed},
	}
})

var savePiece = pieceTable.upsert(slices.DeleteFunc(slices.Clone(pieceTable.names[1:]), func(name string) bool { return name == "missed" })...)

// SavePieces stores all of the pieces, or none.
func (s *Store) SavePieces(ctx context.Context, pieces []Piece) error {
	return pieceTable.save(ctx, s, savePiece, pieces...)
}

// SetMissed changes that field of one piece.
func (s *Store) SetMissed(ctx context.Context, id int64, reason string) error {
	_, err := s.db.ExecContext(ctx, `UPDATE pieces SET missed = $1 WHERE id = $2`, reason, id)
	return err
}

// HurryPieces sets Hurry on all that have yet to get a sector.
func (s *Store) HurryPieces(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `UPDATE pieces SET hurry = TRUE WHERE state IN ($1, $2) AND NOT hurry`, api.PieceChecking, api.PieceWaiting)
	return err
}

// A PieceFilter picks the pieces that match all of its fields. One that is zero or nil matches any.
type PieceFilter struct {
	IDs                     []int64
	CIDs, Origins, DealKeys []string
	State                   api.PieceState
	HasUpload               bool
	UploadPath              storiface.PathID
	// After and UpTo are IDs.
	After, UpTo int64
	// Backwards has the highest IDs come first.
	Backwards bool
	Limit     int
}

// Pieces returns them by ID.
func (s *Store) Pieces(ctx context.Context, filter PieceFilter) ([]Piece, error) {
	query := pieceTable.all()
	whereIn(query, "id", filter.IDs)
	whereIn(query, "cid", filter.CIDs)
	whereIn(query, "origin", filter.Origins)
	whereIn(query, "deal_key", filter.DealKeys)
	if filter.State != "" {
		query.Where(query.Equal("state", filter.State))
	}
	if filter.HasUpload {
		query.Where("upload <> ''")
	}
	if filter.UploadPath != "" {
		query.Where(query.Equal("upload_path", filter.UploadPath))
	}
	if filter.After > 0 {
		query.Where(query.GreaterThan("id", filter.After))
	}
	if filter.UpTo > 0 {
		query.Where(query.LessEqualThan("id", filter.UpTo))
	}
	if filter.Limit > 0 {
		query.Limit(filter.Limit)
	}
	if filter.Backwards {
		return pieceTable.load(ctx, s, query.OrderByDesc("id"))
	}
	return pieceTable.load(ctx, s, query.OrderByAsc("id"))
}

func whereIn[T any](query *sqlbuilder.SelectBuilder, name string, values []T) {
	if values != nil {
		query.Where(query.In(name, sqlbuilder.Flatten(values)...))
	}
}

// A PieceCount is about the pieces in one state.
type PieceCount struct {
	State  api.PieceState
	Count  int
	LastID int64
}

var pieceCountTable = newTable("pieces", func(c *PieceCount) []column {
	return []column{{"state", &c.State}, {"count(*)", &c.Count}, {"max(id)", &c.LastID}}
})

// CountPieces leaves out the states that have none.
func (s *Store) CountPieces(ctx context.Context) ([]PieceCount, error) {
	return pieceCountTable.load(ctx, s, pieceCountTable.all().GroupBy("state"))
}
