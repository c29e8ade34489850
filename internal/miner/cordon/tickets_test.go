package cordon

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const day = 24 * time.Hour

// overrun has count PC1s run together on box until their tickets are over.
func (f *fixture) overrun(count int, usual time.Duration) {
	started := time.Now()
	time.Sleep(23 * time.Hour)
	for range count {
		f.sector++
		f.NoteOverrun(f.t.Context(), Overrun{Sector: f.sector, Worker: "box", Started: started, Ended: time.Now(), Usual: usual})
	}
}

func (f *fixture) expectSlowness(want string) {
	f.t.Helper()
	var offer scheduler.Description
	f.Apply("box", &offer)
	got := "none"
	if offer.Slowness.Barred {
		got = "barred"
	} else if offer.Slowness.Reason != "" {
		got = "last resort"
	}
	if got != want || len(offer.Unready) > 0 || (len(f.List()) > 0) != (want != "none") {
		f.t.Fatalf("got %+v with %+v, want %s", offer, f.List(), want)
	}
}

func TestASlowWorkerIsTriedAgainAfterLongerAndLongerPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, want := newFixture(t), "last resort"
		for _, days := range []time.Duration{1, 2, 4, 8, 8} {
			f.overrun(14, 0)
			f.restart()
			time.Sleep(days*day - time.Second)
			f.expectSlowness(want)
			time.Sleep(time.Second)
			f.expectSlowness("none")
			// Neither another change nor a PC1 without a ticket wipes its record.
			f.replaceAside(t.Context(), "box", suspect{task: pc2}.is)
			f.Note(t.Context(), Attempt{Worker: "box", Task: storiface.TTPreCommit1})
			want = "barred"
		}
	})
}

func TestAFastWorkerIsSoonBackFromOneStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.overrun(14, 3*time.Hour)
		f.expectSlowness("last resort")
		time.Sleep(strikes.AsideFor)
		f.expectSlowness("none")
		f.overrun(1, 3*time.Hour)
		time.Sleep(day)
		f.expectSlowness("barred")
	})
}

func TestAPC1InTimeOrTheOperatorClearsASlowWorker(t *testing.T) {
	for _, pardon := range []func(*fixture){
		func(f *fixture) { f.NoteInTime(f.t.Context(), "box") },
		func(f *fixture) { _ = f.uncordon(f.t.Context(), "box") }, // the store cannot fail
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.overrun(1, 0)
			f.overrun(1, 0)
			f.expectSlowness("barred")
			pardon(f)
			f.expectSlowness("none")
			f.overrun(1, 0)
			f.expectSlowness("last resort")
		})
	}
}
