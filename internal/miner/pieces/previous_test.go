package pieces

import (
	"iter"
	"path/filepath"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// oneFileEach is the sectors from 1 to a number, each with a file that has no ID.
type oneFileEach struct {
	Sectors
	last abi.SectorNumber
}

func (s oneFileEach) all() (views []*sector.View) {
	for number := range s.last {
		views = append(views, &sector.View{Record: &sector.Record{Number: number + 1, Step: sector.StepSealed, Pieces: []sector.Piece{{Length: 1}}}})
	}
	return views
}

func (s oneFileEach) Views(from abi.SectorNumber) iter.Seq[*sector.View] {
	return slices.Values(s.all()[max(from, 1)-1:])
}

func (s oneFileEach) ViewsBefore(number abi.SectorNumber) iter.Seq[*sector.View] {
	before := s.all()[:max(number, 1)-1]
	slices.Reverse(before)
	return slices.Values(before)
}

func TestPagesOfPiecesLeadBackTheWayTheyCame(t *testing.T) {
	ctx := t.Context()
	store, err := db.Open(ctx, filepath.Join(t.TempDir(), "miner.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var entries []db.Piece
	for id := range int64(7) {
		entries = append(entries, db.Piece{ID: 2*id + 1, State: api.PieceRejected})
	}
	if err := store.SavePieces(ctx, entries); err != nil {
		t.Fatal(err)
	}
	c := &Catalog{Shelf: &Shelf{Store: store}, sectors: oneFileEach{last: 8}}

	// The third page has the last entry and the first files.
	query, pages := api.PieceQuery{Limit: 3}, 1
	for ; ; pages++ {
		page, err := c.List(ctx, query)
		if err != nil {
			t.Fatal(err)
		}
		if page.Next == "" {
			break
		}
		came := query.From
		query.From = page.Next
		if back, err := c.PageBefore(ctx, query); back != came || err != nil {
			t.Errorf("the page before %q is %q (%v), want %q", query.From, back, err, came)
		}
	}
	if pages != 5 {
		t.Errorf("got %d pages, want 5", pages)
	}
}
