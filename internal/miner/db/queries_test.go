package db

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

func TestAStandingIsReplacedButARevocationIsNot(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		ctx, s := t.Context(), open()
		standing := api.Standing{Worker: "box", Cordoned: true}
		must(t, s.SaveStanding(ctx, api.Standing{Worker: "box", Draining: true}))
		must(t, s.SaveStanding(ctx, standing))
		issued := Token{ID: "id", Name: "rack 1", Role: api.RoleWorker, Created: time.Unix(1000, 0)}
		revoked := issued
		revoked.Revoked = time.Unix(2000, 0)
		for _, token := range []Token{issued, revoked, issued} {
			must(t, s.PutToken(ctx, token))
		}

		s = open()
		standings, err := s.Standings(ctx)
		must(t, err)
		tokens, err := s.Tokens(ctx)
		must(t, err)
		if diff := cmp.Diff([]any{[]api.Standing{standing}, []Token{revoked}}, []any{standings, tokens}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestHistoryIsFoundByWorker(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		ctx, s, now := t.Context(), open(), time.Now()
		must(t, add(t, s, 1))
		done := func(worker string, ago time.Duration) sector.Attempt {
			attempt := sector.Attempt{
				ID: uuid.New(), Sector: 1, Task: storiface.TTPreCommit1, Worker: worker,
				Outcome: sector.OutcomeDone, Started: now.Add(-ago - time.Hour), Ended: now.Add(-ago),
			}
			must(t, s.Save(ctx, sector.Record{Number: 1}, &attempt))
			return attempt
		}
		latest := done("a", time.Minute)
		done("other", 2*time.Minute)
		earlier := done("b", 150*time.Minute)
		oldest := done("a", 10*time.Hour)
		failed := done("b", 170*time.Minute)
		failed.Outcome = sector.OutcomeFailed
		must(t, s.Save(ctx, sector.Record{Number: 1}, &failed))

		recent, err := s.RecentAttempts(ctx, []string{"a", "b"}, now.Add(-3*time.Hour), 10)
		must(t, err)
		cut, err := s.RecentAttempts(ctx, []string{"a", "b"}, now.Add(-3*time.Hour), 2)
		must(t, err)
		secondPage, err := s.EndedAttempts(ctx, "a", 1, 5)
		must(t, err)
		if diff := cmp.Diff([][]sector.Attempt{{failed, latest, earlier}, {failed, latest}, {oldest}}, [][]sector.Attempt{recent, cut, secondPage}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheRosterKeepsAMachineUntilItsWorkerIsForgotten(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		ctx, s, then := t.Context(), open(), time.Unix(1000, 0)
		worker := Worker{
			ID: uuid.New(), Machine: uuid.New(), Name: "box", Stock: true, LastContact: then, Paths: []storiface.PathID{"scratch"},
			RunTimes: map[storiface.TaskType][]time.Duration{storiface.TTPreCommit1: {time.Hour}},
		}
		must(t, s.SaveWorkers(ctx, []Worker{worker}))
		must(t, s.SaveMachines(ctx, []api.Machine{{ID: worker.Machine, LastContact: then}}))
		expect := func(want ...Worker) {
			t.Helper()
			must(t, s.ForgetMachines(ctx, time.Now()))
			workers, err := s.Workers(ctx)
			must(t, err)
			machines, err := s.Machines(ctx)
			must(t, err)
			if diff := cmp.Diff(want, workers); diff != "" || len(machines) != len(want) {
				t.Errorf("%d machines are left\n%s", len(machines), diff)
			}
		}
		expect(worker)
		must(t, s.ForgetWorkers(ctx, []uuid.UUID{worker.ID, uuid.New()}))
		expect()
	})
}
