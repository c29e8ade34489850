package pieces

import (
	"iter"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// absentSectors shows no sector, and has seen one removed.
type absentSectors struct {
	Sectors
	removed abi.SectorNumber
}

func (absentSectors) View(abi.SectorNumber) (*sector.View, error) { return nil, sector.ErrNoSector }
func (s absentSectors) IsRemoved(number abi.SectorNumber) bool    { return number == s.removed }

func (absentSectors) Views(abi.SectorNumber) iter.Seq[*sector.View] {
	return func(func(*sector.View) bool) {}
}

func TestAnUnknownSectorIsNotTakenForARemovedOne(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	store, err := db.Open(ctx, filepath.Join(t.TempDir(), "miner.db"))
	must(err)
	defer store.Close()
	must(store.SavePieces(ctx, []db.Piece{
		{ID: 1, State: api.PieceSealing, Sector: 1}, {ID: 2, State: api.PieceSealed, Sector: 2}, {ID: 3, State: api.PieceSealing, Sector: 3},
	}))
	c := &Catalog{Shelf: &Shelf{Store: store}, sectors: absentSectors{removed: 3}, lifetime: ctx, turn: semaphore.NewWeighted(1)}
	must(c.inTurn(ctx, c.followSectors))

	stored, err := store.Pieces(ctx, db.PieceFilter{})
	must(err)
	for i, want := range []api.PieceState{api.PieceSealing, api.PieceSealed, api.PieceRejected} {
		if got, _ := c.stateOf(stored[i]); got != want {
			t.Errorf("piece %d is %s, want %s", stored[i].ID, got, want)
		}
	}
}
