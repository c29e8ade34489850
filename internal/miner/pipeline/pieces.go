package pipeline

import (
	"context"
	"fmt"
	"slices"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

// contentOf gives what a sector's unsealed file holds, which a snap update replaces.
func contentOf(record model.Record) (pieces []model.Piece, commD string) {
	if record.Update != nil {
		return record.Update.Pieces, record.Update.CommD
	}
	return record.Pieces, record.CommD
}

// filesOf leaves out the fillers.
func filesOf(record model.Record) (files []model.Piece) {
	pieces, _ := contentOf(record)
	for _, p := range pieces {
		if p.Length > 0 {
			files = append(files, p)
		}
	}
	return files
}

func hasData(record model.Record) bool { return len(filesOf(record)) > 0 }

func pieceInfos(pieces []model.Piece) []abi.PieceInfo {
	infos := make([]abi.PieceInfo, len(pieces))
	for i, p := range pieces {
		infos[i] = abi.PieceInfo{Size: p.Size, PieceCID: p.CID}
	}
	return infos
}

func (j *job) addPieces(ctx context.Context, session uuid.UUID) error {
	pieces, _ := contentOf(*j.input)
	pieces = slices.Clone(pieces)
	var written []abi.UnpaddedPieceSize
	for i, p := range pieces {
		data, closeData, err := j.pipeline.staging.openPadded(j.input.Number, p)
		if err != nil {
			return err
		}
		result, err := j.pipeline.Fleet.Do(ctx, session, workers.Call{
			Task: j.task.ID, Sector: j.task.Sector.ID, Started: j.noteCall,
			Start: func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
				return w.AddPiece(ctx, j.task.Sector, written, p.Size.Unpadded(), data)
			},
		})
		closeData()
		if err != nil {
			return err
		}
		switch got := result.Piece; {
		case got.Size != p.Size || !got.PieceCID.Defined():
			return fmt.Errorf("asked for a piece of %d bytes, the worker wrote %d", p.Size, got.Size)
		case p.CID.Defined() && p.CID != got.PieceCID && (p.Length > 0 || j.step.remedial):
			return fmt.Errorf("the piece at %d came out as %s instead of %s: the miner's copy or the worker's is damaged", p.Offset, got.PieceCID, p.CID)
		}
		pieces[i].CID = result.Piece.PieceCID
		written = append(written, p.Size.Unpadded())
	}
	j.added = pieces
	return j.store(journal.Result{})
}

func keepPieces(j *job, _ journal.Result, into *model.Record) error {
	commD, _, err := commp.PieceAggregateCommP(into.ProofType, pieceInfos(j.added))
	switch {
	case err != nil:
		return fmt.Errorf("the pieces do not make a sector: %w", err)
	case into.Update != nil:
		update := editUpdate(into)
		update.Pieces, update.CommD = j.added, commD.String()
	default:
		into.Pieces, into.CommD = j.added, commD.String()
	}
	return nil
}
