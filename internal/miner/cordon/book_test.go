package cordon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const pc2 = storiface.TTPreCommit2

type memory struct {
	rows map[string]api.Standing
	err  error
}

func (m *memory) Standings(context.Context) ([]api.Standing, error) {
	return slices.Collect(maps.Values(m.rows)), nil
}

func (m *memory) SaveStanding(_ context.Context, standing api.Standing) error {
	if m.err == nil {
		m.rows[standing.Worker] = standing
	}
	return m.err
}

type fixture struct {
	*Book
	t      *testing.T
	memory *memory
	sector abi.SectorNumber
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, memory: &memory{rows: map[string]api.Standing{}}}
	f.restart()
	return f
}

func (f *fixture) restart() {
	var err error
	if f.Book, err = Open(f.t.Context(), f.memory, func(string) {}); err != nil {
		f.t.Fatal(err)
	}
}

// seal has a new sector's PC2 fail at each place but the last, written as "worker" or "worker/gpu".
func (f *fixture) seal(places ...string) {
	f.sector++
	for i, place := range places {
		parts := strings.Split(place, "/")
		f.Note(f.t.Context(), Attempt{Sector: f.sector, Task: pc2, Worker: parts[0], GPUs: parts[1:], Failed: i < len(places)-1})
	}
}

func (f *fixture) expectAside(want ...string) {
	f.t.Helper()
	var got []string
	for _, standing := range f.List() {
		for _, aside := range standing.SetAside {
			got = append(got, strings.TrimSuffix(standing.Worker+"/"+aside.GPU, "/"))
		}
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("set aside: %q, want %q", got, want)
	}
}

func TestWhatIsSetAside(t *testing.T) {
	for name, test := range map[string]struct{ sectors, want string }{
		"three that others complete":    {"a b, a b, a c", "a"},
		"two are not enough":            {"a b, a b", ""},
		"one sector counts once":        {"a a a b", ""},
		"its own retry works":           {"a a, a a, a a", ""},
		"a success between":             {"a b, a b, a, a b", ""},
		"a GPU, against its neighbour":  {"a/0 a/1, a/0 a/1, a/0 b/0", "a/0"},
		"a GPU, despite its neighbour":  {"a/0 b, a/1, a/0 b, a/1, a/0 b", "a/0"},
		"perhaps the same GPU":          {"a/0 a, a/0 a, a/0 a", ""},
		"a late success puts it back":   {"a b, a b, a b, a", ""},
		"the last that works is spared": {"a b, a b, a b, b a, b a, b a", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for sector := range strings.SplitSeq(test.sectors, ",") {
				f.seal(strings.Fields(sector)...)
			}
			f.restart()
			f.expectAside(strings.Fields(test.want)...)
		})
	}
}

func TestABadSectorIsHeldAgainstNobody(t *testing.T) {
	f := newFixture(t)
	for sector := range abi.SectorNumber(10) {
		for _, worker := range []string{"a", "b"} {
			f.Note(t.Context(), Attempt{Sector: sector, Task: pc2, Worker: worker, Failed: true})
		}
	}
	f.expectAside()
}

func TestAnotherTryComesAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for range strikes.Limit {
			f.seal("a", "b")
		}
		time.Sleep(strikes.AsideFor - time.Second)
		f.expectAside("a")
		time.Sleep(time.Second)
		f.expectAside()
		f.seal("a", "b")
		f.expectAside("a")

		if err := f.uncordon(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		f.seal("a", "b")
		f.expectAside()
	})
}

func TestApplyLeavesTheReportAlone(t *testing.T) {
	f := newFixture(t)
	for range strikes.Limit {
		f.seal("a/0", "a", "b")
	}
	if err := f.cordon(t.Context(), "a", true); err != nil {
		t.Fatal(err)
	}
	reported := []storiface.GPU{{UUID: "0"}, {UUID: "1"}}
	offer := scheduler.Description{GPUs: reported}
	gpus := f.Apply("a", &offer)
	if !slices.Equal(gpus, []string{"0"}) || offer.GPUs[0].Fault == "" || offer.GPUs[1].Fault != "" || reported[0].Fault != "" {
		t.Errorf("got %q, the offer %+v and the report %+v", gpus, offer.GPUs, reported)
	}
	if !offer.Cordoned || !offer.Draining || !strings.Contains(offer.Unready[pc2], "PC2 of sector 3") {
		t.Errorf("got %+v", offer)
	}
}

func TestTheFleetsOwnCordonStandsAndHoldsUpNoCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		offer := scheduler.Description{Cordoned: true}
		f.Apply("a", &offer)
		if !offer.Cordoned {
			t.Error("it was lifted")
		}
		view := scheduler.WorkerView{Cordoned: true}
		view.Stats.Info.Hostname, view.Stats.Enabled = "a", true
		commands := f.API(Cluster{
			Workers:  func(context.Context) ([]scheduler.WorkerView, error) { return []scheduler.WorkerView{view}, nil },
			Machines: func(context.Context) ([]api.Machine, error) { return nil, nil },
			Roster:   func() []string { return nil },
		})
		if err := commands.WorkerUncordon(t.Context(), "a"); err != nil {
			t.Error(err)
		}
	})
}

func TestACordonThatIsNotStoredIsNotInForce(t *testing.T) {
	f := newFixture(t)
	f.memory.err = errors.New("disk full")
	if err := f.cordon(t.Context(), "a", false); !errors.Is(err, f.memory.err) || f.Of("a").Cordoned {
		t.Errorf("got %v and %+v", err, f.Of("a"))
	}
}

func TestDamageOutlastsSuccessesAndLapsesAfterTwoDays(t *testing.T) {
	for pause, want := range map[time.Duration][]string{47 * time.Hour: {"a"}, 49 * time.Hour: nil} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			for range strikes.Limit {
				time.Sleep(pause)
				f.seal("a")
				f.Note(t.Context(), Attempt{Sector: f.sector, Task: pc2, Worker: "a", Failed: true, Spoiled: true})
				f.Note(t.Context(), Attempt{Sector: f.sector, Task: pc2, Worker: "b"})
			}
			f.expectAside(want...)
		})
	}
}

func TestARestartStartsTheCountsAfresh(t *testing.T) {
	f := newFixture(t)
	for range strikes.Limit - 1 {
		f.seal("a", "b")
	}
	f.restart()
	f.seal("a", "b")
	f.expectAside()
}
