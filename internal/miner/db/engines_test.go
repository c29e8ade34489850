package db

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/testkit/pgtest"
)

// longLease does not run out in a test.
const longLease = 5 * time.Minute

var server pgtest.Server

func TestMain(m *testing.M) {
	defer server.Close()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachEngine runs a test on a new database of each kind. To call open again is to restart the miner.
func eachEngine(t *testing.T, test func(t *testing.T, open func() *Store)) {
	t.Run("SQLite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "a miner?#%20.db")
		test(t, restarting(t, func() *Store { return open(t, path) }))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		url := server.Database(t)
		test(t, restarting(t, func() *Store { return lead(t, candidate(t, url, longLease)) }))
	})
}

func restarting(t *testing.T, open func() *Store) func() *Store {
	var running *Store
	return func() *Store {
		if running != nil {
			must(t, running.Close())
		}
		running = open()
		return running
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func candidate(t *testing.T, url string, lease time.Duration) *Postgres {
	t.Helper()
	p, err := NewPostgres(url, lease)
	must(t, err)
	return p
}

func lead(t *testing.T, p *Postgres) *Store {
	t.Helper()
	s, err := p.Lead(t.Context(), func(reason string) { t.Log(reason) })
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func add(t *testing.T, s *Store, number abi.SectorNumber) error {
	return s.AddSectors(t.Context(), []sector.Record{{Number: number}})
}

func expectNumbers(t *testing.T, s *Store, want ...abi.SectorNumber) {
	t.Helper()
	sectors, err := s.Sectors(t.Context())
	must(t, err)
	var got []abi.SectorNumber
	for _, record := range sectors {
		got = append(got, record.Number)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the sectors %v, want %v", got, want)
	}
}
