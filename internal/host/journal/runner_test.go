package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/storiface"
)

// A miner takes results through the Return methods while it is up.
type miner struct {
	down    atomic.Bool
	results chan Result
}

func open(t *testing.T, dir string) (*Runner, *miner) {
	t.Helper()
	m := &miner{results: make(chan Result, 8)}
	returns := Receive(func(_ context.Context, _ storiface.CallID, result Result) error {
		if m.down.Load() {
			return errors.New("down")
		}
		m.results <- result
		return nil
	})
	runner, err := Open(dir, func(ctx context.Context, method Method, id storiface.CallID, result Result) error {
		return Send(ctx, &returns, method, id, result)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runner.Close)
	return runner, m
}

func start(t *testing.T, r *Runner, sector abi.SectorNumber, work Work) storiface.CallID {
	t.Helper()
	id, err := r.Start(t.Context(), SealPreCommit1, storiface.TTPreCommit1, abi.SectorID{Number: sector}, work)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func produce(output string) Work {
	return func(context.Context, *Call) (Result, error) { return Result{Output: []byte(output)}, nil }
}

func hang(ctx context.Context, _ *Call) (Result, error) {
	<-ctx.Done()
	return Result{}, ctx.Err()
}

func TestAResultIsSentUntilItIsAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		runner, m := open(t, dir)
		m.down.Store(true)
		start(t, runner, 1, produce("layers"))
		synctest.Wait()
		if len(runner.Live()) != 1 {
			t.Fatal("the call was forgotten before the miner had its result")
		}
		m.down.Store(false)
		if err := runner.WaitQuiet(t.Context()); err != nil {
			t.Fatal(err)
		}
		left, _ := os.ReadDir(dir)
		if got := <-m.results; string(got.Output) != "layers" || len(left) != 0 {
			t.Errorf("got %+v, with %d calls left on disk", got, len(left))
		}
	})
}

func TestARestartKeepsFinishedWorkAndReportsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		before, m := open(t, dir)
		m.down.Store(true)
		start(t, before, 1, produce("layers"))
		start(t, before, 2, hang)
		synctest.Wait()
		before.Close()

		_, m = open(t, dir)
		kept, failed := <-m.results, <-m.results
		if kept.Failure != nil {
			kept, failed = failed, kept
		}
		if string(kept.Output) != "layers" || failed.Failure == nil || failed.Failure.Code != storiface.ErrTempWorkerRestart {
			t.Errorf("got %+v and %+v", kept, failed)
		}
	})
}

func TestCallsOnOneSectorTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner, m := open(t, t.TempDir())
		first := start(t, runner, 1, hang)
		start(t, runner, 1, produce("second"))
		start(t, runner, 2, produce("other sector"))
		synctest.Wait()
		if got := <-m.results; string(got.Output) != "other sector" || len(m.results) != 0 {
			t.Fatalf("got %+v and %d more", got, len(m.results))
		}
		if err := runner.Cancel(t.Context(), first); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if len(m.results) != 2 {
			t.Errorf("%d results followed the cancellation, want 2", len(m.results))
		}
	})
}

func TestFailuresKeepTheirKind(t *testing.T) {
	for _, c := range []struct {
		err  error
		want storiface.CallError
	}{
		{fmt.Errorf("cache: %w", sectorfile.ErrNoSpace), storiface.CallError{Code: storiface.ErrTempAllocateSpace}},
		{&os.PathError{Op: "write", Path: "call.json", Err: syscall.ENOSPC}, storiface.CallError{Code: storiface.ErrTempAllocateSpace}},
		{fmt.Errorf("PC1: %w", child.ErrInterrupted), storiface.CallError{Code: storiface.ErrTempWorkerRestart}},
		{&ffi.DamageError{Types: storiface.FTCache, Err: errors.New("short")}, storiface.CallError{Damaged: storiface.FTCache}},
		{errors.New(strings.Repeat("€", maxMessage)), storiface.CallError{}},
	} {
		got := failed(c.err).Failure
		if got.Code != c.want.Code || got.Damaged != c.want.Damaged || len(got.Message) > maxMessage || !utf8.ValidString(got.Message) {
			t.Errorf("%.40v: got %.80v", c.err, *got)
		}
	}
}

// keyed serves one method through the API's own table, as a worker does.
func keyed(r *Runner, id uuid.UUID, work Work) func(context.Context, storiface.SectorRef) (storiface.CallID, error) {
	table := &api.Worker{FinalizeSector: func(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error) {
		return r.Start(ctx, FinalizeSector, storiface.TTFinalize, sector.ID, work)
	}}
	table.ServeKeyed()
	return table.Keyed(id).FinalizeSector
}

func TestARepeatedStartStartsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, id, overtaken := t.TempDir(), uuid.New(), uuid.New()
		sector := storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 7}}
		var runs atomic.Int32
		release := make(chan struct{})
		work := func(context.Context, *Call) (Result, error) {
			runs.Add(1)
			<-release
			return Result{}, nil
		}
		runner, _ := open(t, dir)
		send := func(when string, id uuid.UUID) {
			got, err := keyed(runner, id, work)(t.Context(), sector)
			synctest.Wait()
			if err != nil || got != (storiface.CallID{Sector: sector.ID, ID: id}) || runs.Load() != 1 {
				t.Errorf("%s: got %v, %v after %d runs", when, got, err, runs.Load())
			}
		}
		send("at first", id)
		send("while it runs", id)
		if _, err := keyed(runner, id, work)(t.Context(), storiface.SectorRef{}); err == nil {
			t.Error("another sector's call was taken for a repeat")
		}
		close(release)
		synctest.Wait()
		send("after its result", id)
		_ = runner.Cancel(t.Context(), storiface.CallID{Sector: sector.ID, ID: overtaken})
		send("after its cancellation", overtaken)
		runner.Close()
		runner, _ = open(t, dir)
		send("after a restart", id)
	})
}

func TestSpentKeysAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spent")
	spent := readSpentKeys(path)
	for range 2*maxSpent - 2 {
		spent.keys = append(spent.keys, uuid.New())
	}
	oldest, recent, latest := spent.keys[0], uuid.New(), uuid.New()
	for _, id := range []uuid.UUID{recent, uuid.New(), latest} {
		spent.add(id)
	}
	if again := readSpentKeys(path); again.has(oldest) || !again.has(recent) || !again.has(latest) || len(again.keys) != maxSpent+1 {
		t.Errorf("%d keys were kept", len(again.keys))
	}
}

func TestWorkThatIsLeftRunningIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		before, m := open(t, dir)
		id := start(t, before, 1, func(ctx context.Context, call *Call) (Result, error) {
			call.Begin()
			if err := call.Checkpoint("layer 7"); err != nil {
				return Result{}, err
			}
			<-ctx.Done()
			return Result{}, ErrLeftRunning
		})
		start(t, before, 2, hang)
		time.Sleep(time.Hour)
		before.Stop(time.Second)
		if got := <-m.results; got.Failure.Code != storiface.ErrTempWorkerRestart || len(m.results) != 0 {
			t.Errorf("at the stop the miner got %+v and %d more", got, len(m.results))
		}

		finish := make(chan struct{})
		after, err := OpenWith(dir, Hooks{Deliver: before.hooks.Deliver, Resume: func(_ *Call, checkpoint json.RawMessage) (Work, error) {
			return func(context.Context, *Call) (Result, error) { <-finish; return Result{Output: checkpoint}, nil }, nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer after.Close()
		if live := after.Live(); len(live) != 1 || live[0].ID != id || live[0].Elapsed != time.Hour || live[0].Done {
			t.Errorf("got %+v", live)
		}
		close(finish)
		if got := <-m.results; string(got.Output) != `"layer 7"` {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLiveCallsAreLimited(t *testing.T) {
	runner, _ := open(t, t.TempDir())
	for range maxLive {
		_, call := runner.add(record{})
		close(call.ended)
	}
	if _, err := runner.Start(t.Context(), Fetch, storiface.TTFetch, abi.SectorID{}, hang); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestARecordThatCanNeverBeHandedBackIsSkipped(t *testing.T) {
	j, misplaced := journal(t.TempDir()), storiface.CallID{ID: uuid.New()}
	err := errors.Join(
		j.write(record{ID: storiface.CallID{ID: uuid.New()}, Method: "FromALaterVersion"}),
		j.write(record{ID: misplaced, Method: Fetch}),
		os.Rename(j.dir(misplaced), filepath.Join(string(j), "copy")))
	if records, readErr := j.read(); err != nil || readErr != nil || len(records) > 0 {
		t.Errorf("got %+v, %v, %v", records, err, readErr)
	}
}

func TestADiscountShortensOnlyTheTimeThatHasPassed(t *testing.T) {
	for lost, want := range map[time.Duration]time.Duration{-time.Hour: 3 * time.Hour, time.Hour: 2 * time.Hour, math.MaxInt64: 0} {
		synctest.Test(t, func(t *testing.T) {
			runner, m := open(t, t.TempDir())
			start(t, runner, 1, func(_ context.Context, call *Call) (Result, error) {
				call.Begin()
				time.Sleep(3 * time.Hour)
				call.Discount(lost)
				if got := runner.Live()[0].Elapsed; got != want {
					t.Errorf("less %v: got %v, want %v", lost, got, want)
				}
				return Result{}, nil
			})
			<-m.results
		})
	}
}
