package pipeline

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// ExpectedFinish estimates when a sector will rest or need its seed, if its later
// tasks do not queue. It is zero while one of them has never been timed, and for
// a sector that has failed or depends on the chain.
func (p *Pipeline) ExpectedFinish(ctx context.Context, number abi.SectorNumber) (time.Time, error) {
	view, err := p.views.get(number)
	if err != nil {
		return time.Time{}, err
	}
	tasks, ok := view.TasksAhead()
	if !ok {
		return time.Time{}, nil
	}
	begin, machine := time.Now(), uuid.Nil
	switch a := view.Activity; {
	case a.Running:
		begin, machine = a.Attempt.Started, a.Attempt.Machine
	case a.Wait.Task != uuid.Nil:
		wait, err := p.Scheduler.Why(ctx, a.Wait.Task)
		if err != nil || (wait.ExpectedStart.IsZero() && len(wait.Workers) > 0) {
			return time.Time{}, err
		}
		begin = later(begin, wait.ExpectedStart)
	}
	speeds, err := p.Scheduler.Speeds(ctx)
	if err != nil {
		return time.Time{}, err
	}
	finish := begin
	for _, task := range tasks {
		duration := p.durationOf(task, machine, speeds)
		if duration == 0 {
			return time.Time{}, nil
		}
		// A task that is overdue is taken to end now.
		finish, machine = later(finish.Add(duration), time.Now()), uuid.Nil
	}
	return finish, nil
}

// durationOf is a machine's time for a task, or else the mean of all that have run it.
func (p *Pipeline) durationOf(task storiface.TaskType, machine uuid.UUID, fleet []scheduler.Speeds) time.Duration {
	var sum, count time.Duration
	for _, speeds := range fleet {
		for _, speed := range speeds.Tasks {
			switch {
			case speed.Task != task || speed.SectorSize != p.SectorSize:
			case speeds.Machine == machine:
				return speed.Duration
			default:
				sum, count = sum+speed.Duration, count+1
			}
		}
	}
	return sum / max(count, 1)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
