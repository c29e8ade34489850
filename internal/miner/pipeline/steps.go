package pipeline

import (
	"context"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// These are the steps that several flows have.

// A fileSet gives some of a sector's files.
type fileSet func(model.Record) storiface.SectorFileType

func always(files storiface.SectorFileType) fileSet {
	return func(model.Record) storiface.SectorFileType { return files }
}

func (set fileSet) read(record model.Record) (reads, writes storiface.SectorFileType) {
	return set(record), storiface.FTNone
}

func addPieceStep(id model.Step, state api.SectorState) *step {
	return &step{
		id: id, state: state, streams: true, keep: keepPieces,
		// Without the data, the first piece would only destroy what may be its last copy.
		begin: func(_ context.Context, j *job) error { return j.pipeline.staging.check(*j.input) },
		task:  scheduler.Task{Type: storiface.TTAddPiece, Writes: unsealed},
	}
}

// refillStep writes an unsealed file again that was lost after it had been encoded.
func refillStep(id model.Step, state api.SectorState) *step {
	s := addPieceStep(id, state)
	s.remedial = true
	return s
}

func releaseStep(id model.Step, state api.SectorState, skip func(model.Record) bool) *step {
	return &step{
		id: id, state: state, skip: skip, deletes: true,
		task: scheduler.Task{Type: storiface.TTFinalizeUnsealed, Reads: unsealed, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.ReleaseUnsealed(ctx, j.task.Sector, nil)
		},
	}
}

func moveStep(id model.Step, state api.SectorState, files fileSet) *step {
	return &step{
		id: id, state: state, files: files.read,
		task: scheduler.Task{Type: storiface.TTFetch, Store: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.MoveStorage(ctx, j.task.Sector, j.task.Reads)
		},
	}
}

// recordStep takes the checksums of files that have been moved, and counts them as stored.
func recordStep(id model.Step, state api.SectorState, files fileSet) *step {
	return &step{id: id, state: state, files: files.read, local: recordFiles}
}
