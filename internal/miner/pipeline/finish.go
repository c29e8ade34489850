package pipeline

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// ExpectedFinish estimates when a sector will rest or need its seed, if its later
// tasks do not queue. It is zero while one of them has never been timed, and for
// a sector that has failed or depends on the chain.
func (p *Pipeline) ExpectedFinish(ctx context.Context, number abi.SectorNumber) (time.Time, error) {
	s, err := p.lock(number)
	if err != nil {
		return time.Time{}, err
	}
	record := s.record()
	task, scheduled := s.scheduled()
	begin, machine, running := time.Now(), uuid.Nil, scheduled && s.job.running
	if running {
		begin, machine = s.job.attempt.Started, s.job.attempt.Machine
	}
	s.mu.Unlock()
	if record.Error != "" || steps[record.Step] == nil || waitsForSeed(record) {
		return time.Time{}, nil
	}

	if scheduled && !running {
		wait, err := p.Fleet.Why(ctx, task)
		if err != nil || (wait.ExpectedStart.IsZero() && len(wait.Workers) > 0) {
			return time.Time{}, err
		}
		begin = later(begin, wait.ExpectedStart)
	}
	speeds, err := p.Fleet.Scheduler.Speeds(ctx)
	if err != nil {
		return time.Time{}, err
	}
	finish := begin
	for ; record.Step != model.StepSealed && !waitsForSeed(record); record.Step = nextStep(record) {
		if step := steps[record.Step]; step.local == nil {
			duration := p.durationOf(step.task.Type, machine, speeds)
			if duration == 0 {
				return time.Time{}, nil
			}
			// A task that is overdue is taken to end now.
			finish, machine = later(finish.Add(duration), time.Now()), uuid.Nil
		}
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
