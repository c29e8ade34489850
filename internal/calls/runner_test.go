package calls

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/storage"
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
	id, err := r.Start(SealPreCommit1, storiface.TTPreCommit1, abi.SectorID{Number: sector}, work)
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
		if synctest.Wait(); len(runner.Live()) != 1 {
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
		if synctest.Wait(); len(m.results) != 2 {
			t.Errorf("%d results followed the cancellation, want 2", len(m.results))
		}
	})
}

func TestAFullDiskHasItsOwnCode(t *testing.T) {
	if got := failed(fmt.Errorf("cache: %w", storage.ErrNoSpace)).Failure; got.Code != storiface.ErrTempAllocateSpace {
		t.Errorf("got %+v", got)
	}
}
