package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	unsealed = storiface.FTUnsealed
	replica  = storiface.FTSealed | storiface.FTCache

	// maxPreCommit1 bounds what a worker can put into the database. Real outputs are a few KiB.
	maxPreCommit1 = 1 << 20
)

// A step is one task of sealing.
type step struct {
	state api.SectorState
	// task lacks only what is particular to a sector.
	task scheduler.Task
	// start makes the call. AddPiece has none, as it takes a call per piece.
	start func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error)
	// keep checks a good result, and copies what later steps need into the sector.
	keep func(j *job, result calls.Result, into *store.Sector) error
	next store.Step
}

var steps = map[store.Step]step{
	store.StepAddPiece: {
		state: api.StateAddPiece,
		task:  scheduler.Task{Type: storiface.TTAddPiece, Writes: unsealed},
		keep:  keepPieces,
		next:  store.StepPreCommit1,
	},
	store.StepPreCommit1: {
		state: api.StatePreCommit1,
		task:  scheduler.Task{Type: storiface.TTPreCommit1, Reads: unsealed, Writes: replica},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealPreCommit1(ctx, j.task.Sector, j.input.Ticket, pieceInfos(j.input.Pieces))
		},
		keep: func(_ *job, result calls.Result, into *store.Sector) error {
			if size := len(result.Output); size == 0 || size > maxPreCommit1 {
				return fmt.Errorf("PC1's output is %d bytes long", size)
			}
			into.PreCommit1 = result.Output
			return nil
		},
		next: store.StepPreCommit2,
	},
	store.StepPreCommit2: {
		state: api.StatePreCommit2,
		task:  scheduler.Task{Type: storiface.TTPreCommit2, Reads: replica},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealPreCommit2(ctx, j.task.Sector, j.input.PreCommit1)
		},
		keep: keepCommitments,
		next: store.StepCommit1,
	},
	store.StepCommit1: {
		state: api.StateCommit1,
		task:  scheduler.Task{Type: storiface.TTCommit1, Reads: replica, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.SealCommit1(ctx, j.task.Sector, j.input.Ticket, j.input.Seed, pieceInfos(j.input.Pieces), cidsOf(j.input))
		},
		keep: func(j *job, result calls.Result, _ *store.Sector) error {
			if len(result.Output) == 0 {
				return errors.New("C1's output is empty")
			}
			if err := j.pipeline.staging.writeCommit1(j.input.Number, result.Output); err != nil {
				return minerError{err}
			}
			return nil
		},
		next: store.StepCommit2,
	},
	store.StepCommit2: {
		state: api.StateCommit2,
		task:  scheduler.Task{Type: storiface.TTCommit2},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			commit1, err := j.pipeline.staging.readCommit1(j.input.Number)
			if err != nil {
				return storiface.CallID{}, err
			}
			return w.SealCommit2(ctx, j.task.Sector, commit1)
		},
		keep: func(j *job, result calls.Result, into *store.Sector) (err error) {
			into.Proof = result.Output
			into.InsecureParams, err = j.pipeline.Verify(j.pipeline.lifetime, j.pipeline.claim(*into))
			if err != nil && !errors.Is(err, execute.ErrBadProof) {
				return minerError{err}
			}
			return err
		},
		next: store.StepFinalize,
	},
	store.StepFinalize: {
		state: api.StateFinalize,
		task:  scheduler.Task{Type: storiface.TTFinalize, Reads: storiface.FTCache, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.FinalizeSector(ctx, j.task.Sector)
		},
		next: store.StepReleaseUnsealed,
	},
	store.StepReleaseUnsealed: {
		state: api.StateFinalize,
		task:  scheduler.Task{Type: storiface.TTFinalizeUnsealed, Reads: unsealed, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.ReleaseUnsealed(ctx, j.task.Sector, nil)
		},
		next: store.StepMove,
	},
	store.StepMove: {
		state: api.StateFinalize,
		task:  scheduler.Task{Type: storiface.TTFetch, Reads: replica, Store: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.MoveStorage(ctx, j.task.Sector, j.task.Reads)
		},
		next: store.StepSealed,
	},
}

func hasData(record store.Sector) bool {
	return slices.ContainsFunc(record.Pieces, func(p store.Piece) bool { return p.Length > 0 })
}

// A sector with data keeps its unsealed file, so that the data can be read back.
func nextStep(record store.Sector) store.Step {
	next := steps[record.Step].next
	if next == store.StepReleaseUnsealed && hasData(record) {
		return store.StepMove
	}
	return next
}

// inputsOf gives the files that a sector's step needs.
func inputsOf(record store.Sector) storiface.SectorFileType {
	reads := steps[record.Step].task.Reads
	if record.Step == store.StepMove && hasData(record) {
		reads |= unsealed
	}
	return reads
}

func (p *Pipeline) taskOf(record store.Sector, id uuid.UUID) scheduler.Task {
	task := steps[record.Step].task
	task.ID, task.Sector, task.Priority, task.Reads = id, p.ref(record), record.Priority, inputsOf(record)
	return task
}

func keepPieces(j *job, _ calls.Result, into *store.Sector) error {
	into.Pieces = j.added
	commD, _, err := commp.PieceAggregateCommP(into.ProofType, pieceInfos(into.Pieces))
	if err != nil {
		return fmt.Errorf("the pieces do not make a sector: %w", err)
	}
	into.CommD = commD.String()
	return nil
}

func keepCommitments(_ *job, result calls.Result, into *store.Sector) error {
	if got := result.Cids.Unsealed.String(); got != into.CommD {
		return fmt.Errorf("PC2 sealed data with CommD %s, but the pieces have %s", got, into.CommD)
	}
	if !result.Cids.Sealed.Defined() {
		return errors.New("PC2 gave no CommR")
	}
	if _, err := commcid.CIDToReplicaCommitmentV1(result.Cids.Sealed); err != nil {
		return fmt.Errorf("PC2's CommR: %w", err)
	}
	into.CommR = result.Cids.Sealed.String()
	return nil
}

func pieceInfos(pieces []store.Piece) []abi.PieceInfo {
	infos := make([]abi.PieceInfo, len(pieces))
	for i, p := range pieces {
		infos[i] = abi.PieceInfo{Size: p.Size, PieceCID: p.CID}
	}
	return infos
}

// cidsOf leaves a commitment that is not known yet undefined.
func cidsOf(record store.Sector) (cids storiface.SectorCids) {
	cids.Unsealed, _ = cid.Decode(record.CommD)
	cids.Sealed, _ = cid.Decode(record.CommR)
	return cids
}

func (p *Pipeline) claim(record store.Sector) Claim {
	return Claim{Sector: p.ref(record), Ticket: record.Ticket, Seed: record.Seed, Cids: cidsOf(record), Proof: record.Proof}
}
