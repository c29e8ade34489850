package db

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"

	"github.com/google/go-cmp/cmp"
	"github.com/ipfs/go-cid"
)

// openVersion1 opens a copy of a database that a miner with the first schema wrote.
func openVersion1(t *testing.T) *Store {
	t.Helper()
	content, err := os.ReadFile("testdata/version1.db")
	must(t, err)
	path := filepath.Join(t.TempDir(), "miner.db")
	must(t, os.WriteFile(path, content, 0o600))
	return open(t, path)
}

type contents struct {
	Identity Identity
	Sectors  []sector.Record
	Attempts []sector.Attempt
	Machines []string
}

func contentsOf(t *testing.T, s *Store) (c contents) {
	t.Helper()
	var err error
	c.Identity, err = s.Identify(t.Context(), Identity{Secret: []byte("new")})
	must(t, err)
	c.Sectors, err = s.Sectors(t.Context())
	must(t, err)
	c.Attempts, err = s.Attempts(t.Context(), 1, 1)
	must(t, err)
	machines, err := s.Machines(t.Context())
	must(t, err)
	for _, machine := range machines {
		c.Machines = append(c.Machines, machine.Name)
	}
	return c
}

func TestARepoWithTheFirstSchemaOpens(t *testing.T) {
	s := openVersion1(t)
	expectNumbers(t, s, 1, 2, 3)
	c := contentsOf(t, s)
	first := c.Sectors[0]
	want := []any{"1234", 32, sector.StepCommit1, sector.StepRemoved, sector.StepAddPiece, "notes.txt", 32, true, 3, "PC2", []string{"box"}}
	got := []any{
		c.Identity.Actor.String(), len(c.Identity.Secret), first.Step, c.Sectors[1].Step, c.Sectors[2].Step,
		first.Pieces[0].Name, len(first.Ticket), strings.HasPrefix(first.CommR, "bagboea"),
		len(c.Attempts), c.Attempts[2].Task.Short(), c.Machines,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	must(t, s.Save(t.Context(), first, &c.Attempts[2]))
}

func TestImportCopiesEverythingOnce(t *testing.T) {
	from, to := openVersion1(t), lead(t, candidate(t, server.Database(t), longLease))
	must(t, to.Import(t.Context(), from))
	if diff := cmp.Diff(contentsOf(t, from), contentsOf(t, to), cmp.Comparer(cid.Cid.Equals)); diff != "" {
		t.Error(diff)
	}
	if err := to.Import(t.Context(), from); !errors.Is(err, errNotEmpty) {
		t.Errorf("a second import: got %v", err)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	upgrade := func(t *testing.T, s *Store) {
		_, err := s.db.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
		must(t, errors.Join(err, s.Close()))
	}
	expectRefusal := func(t *testing.T, err error) {
		if err == nil || !strings.Contains(err.Error(), "newer release") {
			t.Errorf("got %v", err)
		}
	}
	t.Run("SQLite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "miner.db")
		upgrade(t, open(t, path))
		_, err := Open(t.Context(), path)
		expectRefusal(t, err)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		p := candidate(t, server.Database(t), longLease)
		upgrade(t, lead(t, p))
		_, err := p.Preview(t.Context())
		expectRefusal(t, err)
		_, err = p.Lead(t.Context(), func(string) {})
		expectRefusal(t, err)
	})
}

func TestOnlyItsOwnerCanReadTheSecret(t *testing.T) {
	dir := t.TempDir()
	must(t, add(t, open(t, filepath.Join(dir, "a miner?#%20.db")), 1))
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 3 {
		t.Fatalf("want the database and its two side files, got %v, %v", entries, err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", entry.Name(), info, err)
		}
	}
}

func TestSectorsThatWereSealedBeforeTheUpgradeGetTheTimeOfTheirC2(t *testing.T) {
	path := filepath.Join(t.TempDir(), "miner.db")
	content, err := os.ReadFile("testdata/version1.db")
	must(t, err)
	must(t, os.WriteFile(path, content, 0o600))
	old, err := sql.Open("sqlite", path)
	must(t, err)
	// All three have a proof. The second was removed, and the third is unfinished.
	_, err = old.ExecContext(t.Context(), `
		UPDATE sectors SET step = 'sealed' WHERE number = 1;
		INSERT INTO attempts SELECT 'proof ' || number, number, $1, 'box', '', '', '', 'done', '', 1, 5000 FROM sectors`, storiface.TTCommit2)
	must(t, errors.Join(err, old.Close()))

	sectors, err := open(t, path).Sectors(t.Context())
	must(t, err)
	if !sectors[0].SealedAt.Equal(time.Unix(0, 5000)) || !sectors[1].SealedAt.IsZero() || !sectors[2].SealedAt.IsZero() {
		t.Errorf("got %+v", sectors)
	}
}
