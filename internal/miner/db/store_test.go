package db

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

func TestEverythingSurvivesReopening(t *testing.T) {
	eachEngine(t, everythingSurvivesReopening)
}

func everythingSurvivesReopening(t *testing.T, open func() *Store) {
	ctx := t.Context()
	identity := Identity{Actor: 1000, SectorSize: 2048, Secret: []byte("secret")}
	record := sector.Record{
		Number: 1<<63 - 1, ProofType: 5, Priority: -3, Step: sector.StepMove, Failures: 2, Error: "'; DROP TABLE sectors",
		Pieces: []sector.Piece{{Name: "a", Length: 5, Size: 128, CID: cid.MustParse("baga6ea4seaqfj7zrbb6q2hxmujslf6yo7ticj5tvto2wa23rhmw27cllg57dcfq")}, {Offset: 128, Size: 128}},
		Ticket: []byte{1}, Seed: []byte{2}, PreCommit1: []byte{3}, CommD: "d", CommR: "r", Proof: []byte{4}, InsecureParams: true,
		Locations: map[storiface.SectorFileType][]storiface.PathID{storiface.FTCache: {"b"}}, UsedPaths: []storiface.PathID{"a", "b"},
	}
	attempt := sector.Attempt{
		ID: uuid.New(), Sector: record.Number, Task: storiface.TTFetch, Worker: "box", Session: uuid.New(), Machine: uuid.New(),
		Outcome: sector.OutcomeRunning, Started: time.Now(),
	}

	first := open()
	_, err := first.Identify(ctx, identity)
	must(t, err)
	must(t, first.AddSectors(ctx, []sector.Record{{Number: record.Number}}))
	must(t, first.Save(ctx, record, &attempt))
	attempt.Call = uuid.New()
	must(t, first.Save(ctx, record, &attempt))
	must(t, first.Close())

	second := open()
	gotIdentity, err := second.Identify(ctx, Identity{Actor: 1, SectorSize: 1, Secret: []byte("other")})
	must(t, err)
	sectors, err := second.Sectors(ctx)
	must(t, err)
	running, err := second.RunningAttempts(ctx)
	must(t, err)
	want, got := []any{identity, []sector.Record{record}, []sector.Attempt{attempt}}, []any{gotIdentity, sectors, running}
	if diff := cmp.Diff(want, got, cmp.Comparer(cid.Cid.Equals)); diff != "" {
		t.Error(diff)
	}
}

func TestAddSectorsIsAllOrNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		if err := s.AddSectors(t.Context(), []sector.Record{{Number: 1}, {Number: 1}}); err == nil {
			t.Error("a number was used twice")
		}
		expectNumbers(t, s)
	})
}

func TestNoTextIsRefused(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		const odd, stored = "a\x00b\xffc ünï", "a\uFFFDb\uFFFDc ünï"
		ctx, s := t.Context(), open()
		record := sector.Record{Number: 1, Error: odd, Pieces: []sector.Piece{{Name: "a\x00b"}}, Ticket: []byte(odd)}
		places := []Place{{ID: "id", Kind: PlacePath, Dir: "/mnt/\xff"}}
		must(t, s.AddSectors(ctx, []sector.Record{record}))
		must(t, s.Save(ctx, record, &sector.Attempt{ID: uuid.New(), Sector: 1, Worker: odd, Error: odd}))
		must(t, s.SetPlaces(ctx, places))

		sectors, err := s.Sectors(ctx)
		must(t, err)
		attempts, err := s.Attempts(ctx, 1, 1)
		must(t, err)
		gotPlaces, err := s.Places(ctx)
		must(t, err)
		want := []any{stored, "a\x00b", odd, stored, stored, places}
		got := []any{sectors[0].Error, sectors[0].Pieces[0].Name, string(sectors[0].Ticket), attempts[0].Worker, attempts[0].Error, gotPlaces}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestOnlySilentMachinesThatNothingRefersToAreForgotten(t *testing.T) {
	eachEngine(t, onlySilentMachinesAreForgotten)
}

func onlySilentMachinesAreForgotten(t *testing.T, open func() *Store) {
	ctx, s := t.Context(), open()
	then, now := time.Unix(1000, 0), time.Unix(9000, 0)
	machine := func(name string) api.Machine { return api.Machine{ID: uuid.New(), Name: name, LastContact: then} }
	alive, idle, needed := machine("alive"), machine("idle"), machine("needed")
	must(t, s.SaveMachines(ctx, []api.Machine{alive, idle, needed}))
	alive.LastContact = now
	must(t, s.SaveMachines(ctx, []api.Machine{alive}))

	sectors := []sector.Record{{Number: 1, Step: sector.StepSealed}, {Number: 2, Step: sector.StepCommit1}}
	must(t, s.AddSectors(ctx, sectors))
	must(t, s.Save(ctx, sectors[0], &sector.Attempt{ID: uuid.New(), Sector: 1, Machine: idle.ID}))
	must(t, s.Save(ctx, sectors[1], &sector.Attempt{ID: uuid.New(), Sector: 2, Machine: needed.ID}))

	must(t, s.ForgetMachines(ctx, now))
	got, err := s.Machines(ctx)
	must(t, err)
	if diff := cmp.Diff([]api.Machine{alive, needed}, got); diff != "" {
		t.Error(diff)
	}
}

// Save stores one sector with attempts of it.
func (s *Store) Save(ctx context.Context, record sector.Record, attempts ...*sector.Attempt) error {
	batch := sector.Batch{Records: []*sector.Record{&record}}
	for _, attempt := range attempts {
		batch.Attempts = append(batch.Attempts, *attempt)
	}
	return s.SaveBatch(ctx, batch)
}

func TestASealedSectorsProofIsKeptButNotLoaded(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s, ctx := open(), t.Context()
		must(t, s.AddSectors(ctx, []sector.Record{
			{Number: 1, Step: sector.StepSealed, Proof: []byte("one")}, {Number: 2, Step: sector.StepFinalize, Proof: []byte("two")},
		}))
		records, err := s.Sectors(ctx)
		must(t, err)
		if !records[0].Archived || records[0].Proof != nil || records[1].Archived || string(records[1].Proof) != "two" {
			t.Fatalf("got %+v", records)
		}
		for _, step := range []sector.Step{sector.StepUnseal, sector.StepSealed, sector.StepRemoved} {
			records[0].Step = step
			must(t, s.Save(ctx, records[0]))
			if proofs, err := s.Proofs(ctx, 1, 2); string(proofs[1]) != "one" || string(proofs[2]) != "two" {
				t.Errorf("at %s: got %q, %v", step, proofs, err)
			}
		}
	})
}
