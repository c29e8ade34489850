package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// maxOutput bounds what a worker can put into the database. Real ones are a few KiB.
const maxOutput = 1 << 20

func sealing() flow {
	// A sector with data keeps its unsealed file, so that the data can be read back.
	kept := func(record model.Record) storiface.SectorFileType {
		if hasData(record) {
			return replica | unsealed
		}
		return replica
	}
	return flow{addPieceStep(model.StepAddPiece, api.StateAddPiece), {
		id: model.StepPreCommit1, state: api.StatePreCommit1,
		task: scheduler.Task{Type: storiface.TTPreCommit1, Reads: unsealed, Writes: replica},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealPreCommit1(ctx, j.task.Sector, j.input.Ticket, pieceInfos(j.input.Pieces))
		},
		keep: func(j *job, result journal.Result, into *model.Record) error {
			into.PreCommit1 = result.Output
			return j.checkOutput(result.Output)
		},
		forget: func(record *model.Record) { record.PreCommit1 = nil },
	}, {
		id: model.StepPreCommit2, state: api.StatePreCommit2, encodesInPlace: true,
		task: scheduler.Task{Type: storiface.TTPreCommit2, Reads: replica},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealPreCommit2(ctx, j.task.Sector, j.input.PreCommit1)
		},
		keep: func(j *job, result journal.Result, into *model.Record) (err error) {
			into.CommR, err = j.checkCommitments(result.Cids, into.CommD)
			return err
		},
		forget: func(record *model.Record) { record.CommR = "" },
	}, {
		id: model.StepCommit1, state: api.StateCommit1, feedsProof: true,
		task: scheduler.Task{Type: storiface.TTCommit1, Reads: replica, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealCommit1(ctx, j.task.Sector, j.input.Ticket, j.input.Seed, pieceInfos(j.input.Pieces), cidsOf(j.input.CommD, j.input.CommR))
		},
		keep: func(j *job, result journal.Result, _ *model.Record) error {
			if len(result.Output) == 0 {
				return errors.New("C1's output is empty")
			}
			return ours(j.pipeline.staging.writeVanilla(j.input.Number, result.Output))
		},
	}, {
		id: model.StepCommit2, state: api.StateCommit2,
		task: scheduler.Task{Type: storiface.TTCommit2},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			vanilla, err := j.pipeline.staging.readVanilla(j.input.Number)
			if err != nil {
				return storiface.CallID{}, err
			}
			return w.SealCommit2(ctx, j.task.Sector, vanilla)
		},
		keep: func(j *job, result journal.Result, into *model.Record) (err error) {
			into.Proof = result.Output
			into.InsecureParams, err = j.checkProof(j.pipeline.sealClaim(*into))
			return err
		},
		forget: func(record *model.Record) { record.Proof, record.InsecureParams = nil, false },
	}, {
		id: model.StepFinalize, state: api.StateFinalize,
		task: scheduler.Task{Type: storiface.TTFinalize, Reads: cache, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.FinalizeSector(ctx, j.task.Sector)
		},
	},
		releaseStep(model.StepReleaseUnsealed, api.StateFinalize, hasData),
		refillStep(model.StepRefill, api.StateFinalize),
		moveStep(model.StepMove, api.StateFinalize, kept),
		recordStep(model.StepRecord, api.StateFinalize, kept),
	}
}

func waitsForSeed(record model.Record) bool {
	return record.Step == model.StepCommit1 && len(record.Seed) == 0
}

func (j *job) checkOutput(output []byte) error {
	if len(output) == 0 || len(output) > maxOutput {
		return fmt.Errorf("%s's output is %d bytes long", j.step.name(), len(output))
	}
	return nil
}
