package pipeline

import (
	"context"
	"time"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// maxLocalSteps bounds how many stored files are read at once.
	maxLocalSteps = 16
	reachPoll     = time.Second
)

// startLocal begins a step that has no worker and no attempt. Its goroutine ends with the pipeline.
func (j *job) startLocal() {
	ctx, stop := context.WithCancelCause(j.pipeline.lifetime)
	j.stopLocal, j.heldUp = stop, "its files are being checksummed"
	go func() {
		defer stop(nil)
		j.Finished(j.runLocal(ctx))
	}()
}

func (j *job) runLocal(ctx context.Context) error {
	p := j.pipeline
	for j.task.Reads&^p.available(*j.input) != storiface.FTNone {
		j.holdUp("its files are to be checksummed, and no path in reach holds them")
		select {
		case <-time.After(reachPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	j.holdUp("its files are being checksummed")
	if p.localSlots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer p.localSlots.Release(1)
	return j.conclude(func(into *model.Record) error { return j.step.local(ctx, j, into) })
}

func (j *job) holdUp(reason string) {
	j.sector.mu.Lock()
	defer j.sector.mu.Unlock()
	j.heldUp = reason
}
