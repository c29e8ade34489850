package pieces

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// startedSectors takes every sector, and notes their pieces.
type startedSectors struct {
	absentSectors
	pieces []int64
}

func (s *startedSectors) SubmitPacked(_ context.Context, drafts []sector.Record) (numbers []abi.SectorNumber, _ error) {
	for _, draft := range drafts {
		s.pieces = append(s.pieces, draft.Pieces[0].Entry)
		numbers = append(numbers, abi.SectorNumber(len(s.pieces)))
	}
	return numbers, nil
}

func TestPiecesWaitWhile10000SectorsWithPiecesAreBeingSealed(t *testing.T) {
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
	// Each piece fills a sector.
	for i := range int64(3) {
		must(store.SavePieces(ctx, []db.Piece{{ID: i + 1, State: api.PieceWaiting, Size: 2048, Length: 2032, Added: time.Now()}}))
	}
	sectors := &startedSectors{}
	c := &Catalog{Shelf: &Shelf{Store: store, SectorSize: 2048, Settings: Settings{Wait: time.Hour}}, sectors: sectors, lifetime: ctx, turn: semaphore.NewWeighted(1)}
	expectStarted := func(want ...int64) {
		t.Helper()
		must(c.inTurn(ctx, func(ctx context.Context) error {
			_, err := c.pack(ctx)
			return err
		}))
		if !slices.Equal(sectors.pieces, want) {
			t.Fatalf("the pieces %v have started, want %v", sectors.pieces, want)
		}
	}
	must(c.load(ctx))
	const firstBusy = 100
	for i := range abi.SectorNumber(9_999) {
		c.sealing[firstBusy+i] = map[int64]member{}
	}

	expectStarted(1)
	expectStarted(1)
	if !strings.Contains(c.heldUp, "10000 sectors with pieces") {
		t.Errorf("the others wait because %q", c.heldUp)
	}
	delete(c.sealing, firstBusy)
	expectStarted(1, 2)
}
