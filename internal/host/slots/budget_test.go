package slots

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/sealyard/sealyard/storiface"
)

// An applicant is a task that has asked a budget for room.
type applicant struct {
	*Admission
	reason string
	err    error
}

func apply(ctx context.Context, b *Budget, task storiface.TaskType, need storiface.Resources) *applicant {
	a := new(applicant)
	go func() { a.Admission, a.err = b.Admit(ctx, task, need, func(reason string) { a.reason = reason }) }()
	synctest.Wait()
	return a
}

func budgetOf(memory Memory) *Budget {
	b := new(Budget)
	b.SetMemory(memory)
	return b
}

func TestATaskWaitsForRoomInTheBudget(t *testing.T) {
	for reason, need := range map[string]storiface.Resources{
		"waiting for 13 GiB of memory":                  {MinMemory: 12 << 30, MaxMemory: 12 << 30, BaseMinMemory: 1 << 30},
		"waiting for 17 GiB of memory and swap":         {MinMemory: 1 << 30, MaxMemory: 17 << 30},
		"waiting for a turn under PC1_MAX_CONCURRENT=1": {MaxConcurrent: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := budgetOf(Memory{Physical: 24 << 30, Swap: 8 << 30})
			adopted := b.Adopt(storiface.TTPreCommit1, need)
			first, second := apply(t.Context(), b, storiface.TTPreCommit1, need), apply(t.Context(), b, storiface.TTPreCommit1, need)
			if first.Admission != nil || first.reason != reason {
				t.Errorf("got %+v, want it %s", first, reason)
			}
			if small := apply(t.Context(), b, storiface.TTAddPiece, storiface.Resources{MinMemory: 1 << 30, MaxConcurrent: 1}); small.Admission == nil {
				t.Errorf("a task that fits is %s", small.reason)
			}
			adopted.Release()
			adopted.Release()
			if synctest.Wait(); first.Admission == nil || second.Admission != nil {
				t.Errorf("with room for one, got %+v and %+v", first, second)
			}
		})
	}
}

func TestTasksShareTheirBaseMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, need := budgetOf(Memory{Physical: 12}), storiface.Resources{MinMemory: 1, MaxMemory: 1, BaseMinMemory: 10}
		for i, want := range []bool{true, true, false} {
			if a := apply(t.Context(), b, storiface.TTCommit2, need); (a.Admission != nil) != want {
				t.Errorf("task %d: got %+v", i, a)
			}
		}
	})
}

func TestAWaitingTaskLeavesWhenCancelledOrWhenItCanNeverFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, need := budgetOf(Memory{Physical: 10}), storiface.Resources{MinMemory: 10}
		running := apply(t.Context(), b, storiface.TTPreCommit1, need)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, next, last := apply(ctx, b, storiface.TTPreCommit1, need), apply(t.Context(), b, storiface.TTPreCommit1, need), apply(t.Context(), b, storiface.TTPreCommit1, need)
		cancel()
		synctest.Wait()
		running.Release()
		b.SetMemory(Memory{Physical: 9})
		if synctest.Wait(); !errors.Is(cancelled.err, context.Canceled) || next.Admission == nil || !errors.Is(last.err, ErrCannotFit) {
			t.Errorf("got %+v, %+v and %+v", cancelled, next, last)
		}
	})
}
