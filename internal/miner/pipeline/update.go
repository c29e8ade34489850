package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// updating puts data into an empty sealed sector. Its replica stays where it is, as the sector key.
func updating() flow {
	kept := always(unsealed | updated)
	return flow{addPieceStep(model.StepUpdateAddPiece, api.StateUpdateAddPiece), {
		id: model.StepUpdateEncode, state: api.StateReplicaUpdate,
		task: scheduler.Task{Type: storiface.TTReplicaUpdate, Reads: unsealed | replica, Writes: updated},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.ReplicaUpdate(ctx, j.task.Sector, pieceInfos(j.input.Update.Pieces))
		},
		keep: func(j *job, result journal.Result, into *model.Record) (err error) {
			update := editUpdate(into)
			update.CommR, err = j.checkCommitments(result.Cids, update.CommD)
			return err
		},
		forget: func(record *model.Record) { editUpdate(record).CommR = "" },
	}, {
		id: model.StepUpdateCheckKey, state: api.StateReplicaUpdate, task: scheduler.Task{Reads: updated}, local: compareKey,
	}, {
		id: model.StepUpdateProve1, state: api.StateProveUpdate1, feedsProof: true, borrows: replica,
		task: scheduler.Task{Type: storiface.TTProveReplicaUpdate1, Reads: updated, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			claim := j.pipeline.updateClaim(*j.input)
			return w.ProveReplicaUpdate1(ctx, claim.Sector, claim.SectorKey, claim.Cids.Sealed, claim.Cids.Unsealed)
		},
		keep: func(j *job, result journal.Result, _ *model.Record) error {
			encoded, err := json.Marshal(result.Vanilla)
			if err != nil || len(result.Vanilla) == 0 {
				return errors.New("PR1's output is empty")
			}
			return ours(j.pipeline.staging.writeVanilla(j.input.Number, encoded))
		},
	}, {
		id: model.StepUpdateProve2, state: api.StateProveUpdate2,
		task:  scheduler.Task{Type: storiface.TTProveReplicaUpdate2},
		start: startProveUpdate2,
		keep: func(j *job, result journal.Result, into *model.Record) (err error) {
			update := editUpdate(into)
			update.Proof = result.Output
			update.InsecureParams, err = j.checkProof(j.pipeline.updateClaim(*into))
			return err
		},
		forget: func(record *model.Record) {
			update := editUpdate(record)
			update.Proof, update.InsecureParams = nil, false
		},
	}, {
		id: model.StepUpdateFinalize, state: api.StateFinalizeUpdate, borrows: cache,
		task: scheduler.Task{Type: storiface.TTFinalizeReplicaUpdate, Reads: storiface.FTUpdateCache, InPlace: true},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			return w.FinalizeReplicaUpdate(ctx, j.task.Sector)
		},
	},
		refillStep(model.StepUpdateRefill, api.StateFinalizeUpdate),
		moveStep(model.StepUpdateMove, api.StateFinalizeUpdate, kept),
		recordStep(model.StepUpdateRecord, api.StateFinalizeUpdate, kept),
	}
}

func startProveUpdate2(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
	encoded, err := j.pipeline.staging.readVanilla(j.input.Number)
	if err != nil {
		return storiface.CallID{}, err
	}
	var vanilla [][]byte
	if json.Unmarshal(encoded, &vanilla) != nil {
		return storiface.CallID{}, errNoVanilla
	}
	claim := j.pipeline.updateClaim(*j.input)
	return w.ProveReplicaUpdate2(ctx, claim.Sector, claim.SectorKey, claim.Cids.Sealed, claim.Cids.Unsealed, vanilla)
}

// editUpdate gives a record an Update of its own, since its copies share theirs.
func editUpdate(record *model.Record) *model.Update {
	record.Update = new(*record.Update)
	return record.Update
}

// isUpdated reports whether an update's replica has taken the sealed one's place.
func isUpdated(record model.Record) bool { return record.Stored.Has(storiface.FTUpdate) }

// Update starts a snap update. It returns once the data is on the miner's disk.
func (p *Pipeline) Update(ctx context.Context, number abi.SectorNumber, files []api.File, data io.Reader) error {
	if len(files) == 0 {
		return errors.New("an update needs at least one file")
	}
	pieces, err := layOut(files, p.SectorSize)
	if err != nil {
		return err
	}
	// A sector that cannot take the data is refused before the upload, and again after it.
	if err := p.checkWhole(ctx, number, "is not updated", p.checkUpdatable); err != nil {
		return err
	}
	upload, err := p.staging.upload(pieces, files, data)
	defer p.staging.discard(upload)
	if err != nil {
		return err
	}
	err = p.begin(number, model.StepUpdateAddPiece, func(next *model.Record) error {
		if err := p.checkUpdatable(*next); err != nil {
			return err
		}
		next.Update = &model.Update{Pieces: pieces}
		release(next, unsealed) // it holds zeros, if it is there at all
		return p.staging.adopt(upload, number)
	})
	if err == nil {
		p.staging.acknowledge(number)
	}
	return err
}

func (p *Pipeline) checkUpdatable(record model.Record) error {
	if err := checkAtRest(record); err != nil {
		return err
	}
	empty, err := piece.Commit(piece.Zeros(0), abi.PaddedPieceSize(p.SectorSize).Unpadded())
	switch {
	case err != nil:
		return err
	case record.Update != nil:
		return fmt.Errorf("sector %d has been updated already, and that can be done only once", record.Number)
	case hasData(record) || record.CommD != empty.PieceCID.String():
		return fmt.Errorf("sector %d holds data, and only an empty one can be updated: `miner sectors pledge` seals one", record.Number)
	}
	return nil
}
