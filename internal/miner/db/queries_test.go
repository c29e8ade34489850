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

func TestHistoryIsFoundByWorkerAndByHour(t *testing.T) {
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
		done("a", 10*time.Hour)

		recent, err := s.RecentAttempts(ctx, []string{"a", "b"}, now.Add(-3*time.Hour), 10)
		must(t, err)
		hours, err := s.DoneByHour(ctx, storiface.TTPreCommit1, 3)
		must(t, err)
		if diff := cmp.Diff([]any{[]sector.Attempt{latest, earlier}, []int{1, 0, 1}}, []any{recent, hours}); diff != "" {
			t.Error(diff)
		}
	})
}
