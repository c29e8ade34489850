package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// These flows make or delete the files that a sealed sector can do without:
// the unsealed copy, and after an update the sector key.

func unsealing() flow {
	return flow{{
		id: model.StepUnseal, state: api.StateUnseal,
		task: scheduler.Task{Type: storiface.TTUnseal},
		files: func(record model.Record) (reads, writes storiface.SectorFileType) {
			return record.Stored &^ unsealed, unsealed
		},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			_, commD := contentOf(*j.input)
			whole := abi.PaddedPieceSize(j.pipeline.SectorSize).Unpadded()
			return w.UnsealPiece(ctx, j.task.Sector, 0, whole, j.input.Ticket, cidsOf(commD, "").Unsealed)
		},
	},
		moveStep(model.StepUnsealMove, api.StateUnseal, always(unsealed)),
		recordStep(model.StepUnsealRecord, api.StateUnseal, always(unsealed)),
	}
}

func releasing() flow {
	release := releaseStep(model.StepRelease, api.StateReleaseUnsealed, nil)
	// The task may have waited for hours since the command read the replica.
	release.begin = func(ctx context.Context, j *job) error {
		s := j.sector
		s.mu.Lock()
		unseen := s.unseen(decodable(*j.input))
		s.mu.Unlock()
		_, err := j.pipeline.readBack(ctx, s, unseen)
		if failure, ok := errors.AsType[notWholeError](err); ok && failure.Status == api.FileUnreachable {
			return fetchError{err}
		}
		return err
	}
	return flow{release}
}

func regenerating() flow {
	return flow{{
		id: model.StepRegenKey, state: api.StateRegenSectorKey,
		task: scheduler.Task{Type: storiface.TTRegenSectorKey, Reads: unsealed | cache | updated, Writes: sectorKey},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.GenerateSectorKeyFromData(ctx, j.task.Sector, cidsOf(j.input.Update.CommD, "").Unsealed)
		},
	},
		moveStep(model.StepRegenKeyMove, api.StateRegenSectorKey, always(sectorKey)),
		recordStep(model.StepRegenKeyRecord, api.StateRegenSectorKey, always(sectorKey)),
	}
}

// errNothingToDo ends a change that would make no difference.
var errNothingToDo = errors.New("nothing to do")

// Unseal sees to it that a sector's data can be read. It reports whether that has yet to be waited for.
func (p *Pipeline) Unseal(ctx context.Context, number abi.SectorNumber) (pending bool, err error) {
	if err := p.identifyCopies(ctx, number); err != nil {
		return false, err
	}
	err = p.change(number, func(_ *sector, next *model.Record) error {
		step := steps[next.Step]
		pending = step != nil && step.state == api.StateUnseal
		if pending || p.readable(*next) {
			return errNothingToDo
		}
		if err := checkAtRest(*next); err != nil {
			return err
		}
		if err := checkUnsealable(*next); err != nil {
			return err
		}
		keepFallback(next, unsealed)
		release(next, unsealed)
		enter(next, model.StepUnseal)
		pending = true
		return nil
	})
	if errors.Is(err, errNothingToDo) {
		err = nil
	}
	return pending, err
}

func checkUnsealable(record model.Record) error {
	if _, commD := contentOf(record); len(record.Ticket) == 0 || commD == "" {
		return fmt.Errorf("sector %d cannot be unsealed: it was downloaded without its --ticket and --comm-d", record.Number)
	}
	return nil
}

func (p *Pipeline) readable(record model.Record) bool {
	files := filesOf(record)
	staged := len(files) > 0 && p.staging.has(record.Number, files[0])
	return staged || (p.available(record).Has(unsealed) && record.Step != model.StepRelease)
}

// ReleaseUnsealed deletes a sealed sector's unsealed copy, once its replica has been read.
func (p *Pipeline) ReleaseUnsealed(ctx context.Context, number abi.SectorNumber) error {
	allowed := func(record model.Record) error {
		switch err := checkAtRest(record); {
		case err != nil:
			return err
		case !record.Stored.Has(unsealed):
			return fmt.Errorf("sector %d has no unsealed copy", number)
		}
		return cmp.Or(checkUnsealable(record), p.checkReplicaInReach(record))
	}
	if err := p.checkWhole(ctx, number, "keeps its unsealed copy", allowed); err != nil {
		return err
	}
	return p.begin(number, model.StepRelease, func(next *model.Record) error {
		if err := allowed(*next); err != nil {
			return err
		}
		keepFallback(next, unsealed)
		unstore(next, unsealed) // its homes stay, for the task to find it
		return nil
	})
}

// ReleaseKey deletes the replica from before a sector's update, once the update has been read.
func (p *Pipeline) ReleaseKey(ctx context.Context, number abi.SectorNumber) error {
	allowed := func(record model.Record) error {
		switch err := checkAtRest(record); {
		case err != nil:
			return err
		case !isUpdated(record):
			return fmt.Errorf("sector %d has not been updated, so its sealed file is its only replica", number)
		case !record.Stored.Has(sectorKey):
			return fmt.Errorf("sector %d has no sector key: it was released", number)
		}
		return p.checkReplicaInReach(record)
	}
	if err := p.checkWhole(ctx, number, "keeps its key", allowed); err != nil {
		return err
	}
	err := p.change(number, func(s *sector, next *model.Record) error {
		if err := allowed(*next); err != nil {
			return err
		}
		release(next, sectorKey)
		p.noteOutdated(s, next)
		return nil
	})
	if err == nil {
		p.tidy(ctx, p.roll.get(number))
	}
	return err
}

// checkReplicaInReach keeps a release from deleting what may be the last copy of the data.
func (p *Pipeline) checkReplicaInReach(record model.Record) error {
	if missing := decodable(record) &^ p.available(record); missing != storiface.FTNone {
		return fmt.Errorf("nothing of sector %d is released while no path in reach holds its %s: `miner sectors check %[1]d` says more", record.Number, missing)
	}
	return nil
}

// RegenerateKey makes an updated sector's key again, from its replica and its data.
func (p *Pipeline) RegenerateKey(ctx context.Context, number abi.SectorNumber) error {
	if err := p.identifyCopies(ctx, number); err != nil {
		return err
	}
	return p.begin(number, model.StepRegenKey, func(next *model.Record) error {
		switch {
		case !isUpdated(*next):
			return fmt.Errorf("sector %d has not been updated, so it has no sector key", number)
		case next.Stored.Has(sectorKey) && p.available(*next).Has(sectorKey):
			return fmt.Errorf("sector %d has its sector key; if that is damaged, run `miner sectors release-key %[1]d` first", number)
		case !next.Stored.Has(unsealed):
			return fmt.Errorf("the key is made from the data: run `miner sectors unseal %d --wait` first", number)
		}
		keepFallback(next, sectorKey)
		release(next, sectorKey)
		return nil
	})
}
