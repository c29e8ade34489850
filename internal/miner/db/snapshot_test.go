package db

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"
	"github.com/ipfs/go-cid"
	"github.com/pressly/goose/v3"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

func eachSnapshotter(t *testing.T, test func(t *testing.T, s *Store, snapshot func(ctx context.Context, target string) error)) {
	t.Run("SQLite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "miner.db")
		test(t, open(t, path), func(ctx context.Context, target string) error { return SnapshotFile(ctx, path, target) })
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		p := candidate(t, server.Database(t), longLease)
		test(t, lead(t, p), p.Snapshot)
	})
}

func TestASnapshotHasEverything(t *testing.T) {
	eachSnapshotter(t, func(t *testing.T, s *Store, snapshot func(context.Context, string) error) {
		must(t, s.Import(t.Context(), openVersion1(t)))
		target := filepath.Join(t.TempDir(), "it's a copy?.db")
		must(t, snapshot(t.Context(), target))
		if diff := cmp.Diff(contentsOf(t, s), contentsOf(t, open(t, target)), cmp.Comparer(cid.Cid.Equals)); diff != "" {
			t.Error(diff)
		}
	})
}

// The writer adds a sector and then its move. The moves are copied last, so a snapshot of two moments would have more of those.
func TestASnapshotIsOfOneMoment(t *testing.T) {
	eachSnapshotter(t, func(t *testing.T, s *Store, snapshot func(context.Context, string) error) {
		writing, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		writer.Go(func() {
			for n := abi.SectorNumber(1); s.AddSectors(writing, []sector.Record{{Number: n}}) == nil; n++ {
				_ = s.SaveMoves(writing, Move{ID: int64(n)}) // it fails only once the test ends
			}
		})
		for i := range 10 {
			target := filepath.Join(t.TempDir(), fmt.Sprint(i))
			must(t, snapshot(t.Context(), target))
			copied := open(t, target)
			sectors, err := copied.Sectors(t.Context())
			must(t, err)
			moves, err := copied.Moves(t.Context())
			must(t, err)
			if ahead := len(sectors) - len(moves); ahead != 0 && ahead != 1 {
				t.Errorf("got %d sectors and %d moves", len(sectors), len(moves))
			}
		}
	})
}

func TestPostgreSQLIsCopiedAsItWasBeforeItsMigration(t *testing.T) {
	p, target := candidate(t, server.Database(t), longLease), filepath.Join(t.TempDir(), "copy.db")
	const old = revisionVersion
	must(t, migrateTo(t.Context(), goose.DialectPostgres, p.connector(nil), old))
	p.BeforeMigration = func(ctx context.Context) error { return p.Snapshot(ctx, target) }
	migrated, err := lead(t, p).Preview(t.Context())
	must(t, err)
	copied, err := PreviewFile(t.Context(), target)
	must(t, err)
	if migrated.IsOutdated() || !copied.IsOutdated() || copied.Version != old {
		t.Errorf("the database is at version %d, and its copy at %d", migrated.Version, copied.Version)
	}
}
