package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestEverythingSurvivesReopening(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "a miner?#%20.db")
	identity := Identity{Actor: 1000, SectorSize: 2048, Secret: []byte("secret")}
	sector := Sector{
		Number: 1<<63 - 1, ProofType: 5, Priority: -3, Step: StepMove, Failures: 2, Error: "'; DROP TABLE sectors",
		Pieces: []Piece{{Name: "a", Length: 5, Size: 128, CID: cid.MustParse("baga6ea4seaqfj7zrbb6q2hxmujslf6yo7ticj5tvto2wa23rhmw27cllg57dcfq")}, {Offset: 128, Size: 128}},
		Ticket: []byte{1}, Seed: []byte{2}, PreCommit1: []byte{3}, CommD: "d", CommR: "r", Proof: []byte{4}, InsecureParams: true,
		Homes: map[storiface.SectorFileType][]storiface.PathID{storiface.FTCache: {"b"}}, Visited: []storiface.PathID{"a", "b"},
	}
	attempt := Attempt{
		ID: uuid.New(), Sector: sector.Number, Task: storiface.TTFetch, Worker: "box", Session: uuid.New(), Machine: uuid.New(),
		Outcome: api.OutcomeRunning, Started: time.Now(),
	}

	first := open(t, path)
	_, err := first.Identify(ctx, identity)
	must(t, err)
	must(t, first.AddSectors(ctx, []Sector{{Number: sector.Number}}))
	must(t, first.Save(ctx, sector, &attempt))
	attempt.Call = uuid.New()
	must(t, first.Save(ctx, sector, &attempt))
	must(t, first.Close())

	second := open(t, path)
	gotIdentity, err := second.Identify(ctx, Identity{Actor: 1, SectorSize: 1, Secret: []byte("other")})
	must(t, err)
	sectors, err := second.Sectors(ctx)
	must(t, err)
	running, err := second.RunningAttempts(ctx)
	must(t, err)
	want, got := []any{identity, []Sector{sector}, []Attempt{attempt}}, []any{gotIdentity, sectors, running}
	if diff := cmp.Diff(want, got, cmp.Comparer(cid.Cid.Equals)); diff != "" {
		t.Error(diff)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("the file with the secret: %v, %v", info, err)
	}
}

func TestAddSectorsIsAllOrNothing(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "miner.db"))
	err := s.AddSectors(t.Context(), []Sector{{Number: 1}, {Number: 1}})
	if sectors, _ := s.Sectors(t.Context()); err == nil || len(sectors) != 0 {
		t.Errorf("got %v, and %d sectors", err, len(sectors))
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "miner.db")
	_, err := open(t, path).db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	must(t, err)
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func TestOnlySilentMachinesThatNothingRefersToAreForgotten(t *testing.T) {
	ctx, s := t.Context(), open(t, filepath.Join(t.TempDir(), "miner.db"))
	then, now := time.Unix(1000, 0), time.Unix(9000, 0)
	machine := func(name string) api.Machine { return api.Machine{ID: uuid.New(), Name: name, LastContact: then} }
	alive, idle, needed := machine("alive"), machine("idle"), machine("needed")
	must(t, s.SaveMachines(ctx, []api.Machine{alive, idle, needed}))
	alive.LastContact = now
	must(t, s.SaveMachines(ctx, []api.Machine{alive}))

	sectors := []Sector{{Number: 1, Step: StepSealed}, {Number: 2, Step: StepCommit1}}
	must(t, s.AddSectors(ctx, sectors))
	must(t, s.Save(ctx, sectors[0], &Attempt{ID: uuid.New(), Sector: 1, Machine: idle.ID}))
	must(t, s.Save(ctx, sectors[1], &Attempt{ID: uuid.New(), Sector: 2, Machine: needed.ID}))

	must(t, s.ForgetMachines(ctx, now))
	got, err := s.Machines(ctx)
	must(t, err)
	if diff := cmp.Diff([]api.Machine{alive, needed}, got); diff != "" {
		t.Error(diff)
	}
}
