package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/host/trial"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

// checkPreemption has a Winning PoSt take the card from a C2, through the leases that workers use.
func (b *bench) checkPreemption(ctx context.Context) (string, error) {
	if flavour.Own().SupraSeal() {
		return "SupraSeal's C2 cannot be pre-empted", errSkipped
	}
	if b.sector == nil {
		return "", errUnprepared
	}
	allocator, err := slots.New(slots.Options{LockDir: filepath.Join(b.dir, "locks")})
	if err != nil {
		return "", err
	}
	allocator.SetGPUs([]storiface.GPU{b.gpu})
	sealing, err := allocator.Acquire(ctx, slots.Request{GPUShare: gpushare.Whole, Yields: true})
	if err != nil {
		return "", err
	}
	defer sealing.Release()
	proving, err := allocator.Acquire(ctx, slots.Request{GPUShare: gpushare.Whole, Urgent: true, Foremost: true})
	if err != nil {
		return "", err
	}
	defer proving.Release()

	c2, post, err := b.interrupt(ctx, sealing, proving)
	switch {
	case err != nil:
		return "", err
	case !c2.Status.Yielded:
		return "", errors.New("the C2 did not let go of the card")
	}
	err = errors.Join(b.verify(ctx, b.c2, c2.Output), b.verify(ctx, b.winning, post.Output))
	return fmt.Sprintf("the PoSt took %.1f s and the C2 %.1f s, both valid", post.Took.Seconds(), c2.Took.Seconds()), err
}

// interrupt runs the two SNARKs. A real card would be done with so small a C2
// before the PoSt had started, so the C2 is frozen from its first kernel until the PoSt asks for the card.
func (b *bench) interrupt(ctx context.Context, sealing, proving *slots.Lease) (c2, post trial.Outcome, err error) {
	process, err := b.sector.Child(sealing)
	if err != nil {
		return c2, post, err
	}
	started := make(chan int, 1)
	process.Started = func(group int) { started <- group }

	// A failure ends ctx, which kills the C2, frozen or not.
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() (err error) {
		c2, err = trial.RunChild(ctx, process, b.c2, true)
		return err
	})
	watch := child.Watch{Dir: process.Dir}
	if timing.Await(ctx, time.Millisecond, func() bool { return watch.Look().TriedGPU }) {
		group := <-started
		_ = syscall.Kill(-group, syscall.SIGSTOP) // without it, the C2 ends without having yielded
		tasks.Go(func() (err error) {
			post, err = b.sector.Run(ctx, b.winning, proving)
			return err
		})
		if timing.Await(ctx, time.Millisecond, sealing.Preempted) {
			_ = syscall.Kill(-group, syscall.SIGCONT)
		}
	}
	err = tasks.Wait()
	return c2, post, err
}
