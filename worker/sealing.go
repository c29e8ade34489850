package worker

import (
	"context"
	"io"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

const (
	replica = storiface.FTSealed | storiface.FTCache
	update  = storiface.FTUpdate | storiface.FTUpdateCache
)

func (w *worker) serveSealing(table *api.Worker) {
	table.DataCid = w.dataCid
	table.AddPiece = w.addPiece
	table.SealPreCommit1 = w.preCommit1
	table.SealPreCommit2 = w.preCommit2
	table.SealCommit1 = w.commit1
	table.SealCommit2 = w.commit2
	table.FinalizeSector = w.finalize
	table.ReleaseUnsealed = w.releaseUnsealed
	table.UnsealPiece = w.unseal
}

func (w *worker) dataCid(ctx context.Context, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:  journal.DataCid,
		request: child.Request{Task: storiface.TTDataCid, PieceSize: size, Data: data},
	})
}

func (w *worker) addPiece(ctx context.Context, sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
	c := computation{
		method:  journal.AddPiece,
		request: child.Request{Task: storiface.TTAddPiece, Sector: sector, Existing: existing, PieceSize: size, Data: data},
		needs:   paths.Needs{Move: storiface.FTUnsealed, Change: storiface.FTUnsealed, Grow: storiface.FTUnsealed},
	}
	if len(existing) == 0 {
		c.needs, c.supersedes = paths.Needs{Create: storiface.FTUnsealed}, storiface.FTUnsealed
	}
	// The file of an empty sector is not kept.
	if _, zeros := piece.ZeroCount(data); (len(existing) > 0 || !zeros) && fillsSector(sector, existing, size) {
		c.checksums = storiface.FTUnsealed
	}
	return w.start(ctx, c)
}

func fillsSector(sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, last abi.UnpaddedPieceSize) bool {
	filled := last.Padded()
	for _, size := range existing {
		filled += size.Padded()
	}
	sectorSize, err := sector.ProofType.SectorSize()
	return err == nil && abi.SectorSize(filled) == sectorSize
}

func (w *worker) preCommit1(ctx context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, pieces []abi.PieceInfo) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:     journal.SealPreCommit1,
		request:    child.Request{Task: storiface.TTPreCommit1, Sector: sector, Ticket: ticket, Pieces: pieces},
		needs:      paths.Needs{Move: storiface.FTUnsealed, Create: replica},
		supersedes: replica,
	})
}

func (w *worker) preCommit2(ctx context.Context, sector storiface.SectorRef, preCommit1 []byte) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:    journal.SealPreCommit2,
		request:   child.Request{Task: storiface.TTPreCommit2, Sector: sector, Input: preCommit1, ExternalPC2: w.config.ExternalPC2},
		needs:     paths.Needs{Move: replica, Change: replica, Grow: storiface.FTCache},
		checksums: replica,
	})
}

func (w *worker) commit1(ctx context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness, pieces []abi.PieceInfo, cids storiface.SectorCids) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:  journal.SealCommit1,
		request: child.Request{Task: storiface.TTCommit1, Sector: sector, Ticket: ticket, Seed: seed, Pieces: pieces, Cids: cids},
		needs:   paths.Needs{Move: replica},
	})
}

func (w *worker) commit2(ctx context.Context, sector storiface.SectorRef, commit1 []byte) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:  journal.SealCommit2,
		request: child.Request{Task: storiface.TTCommit2, Sector: sector, Input: commit1},
	})
}

func (w *worker) finalize(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:     journal.FinalizeSector,
		request:    child.Request{Task: storiface.TTFinalize, Sector: sector},
		needs:      paths.Needs{Move: storiface.FTCache},
		freesSpace: true,
	})
}

func (w *worker) releaseUnsealed(ctx context.Context, sector storiface.SectorRef, keep []storiface.Range) (storiface.CallID, error) {
	if len(keep) > 0 {
		return w.start(ctx, computation{
			method:     journal.ReleaseUnsealed,
			request:    child.Request{Task: storiface.TTFinalizeUnsealed, Sector: sector, Keep: keep},
			needs:      paths.Needs{Move: storiface.FTUnsealed},
			freesSpace: true,
		})
	}
	return w.calls.Start(ctx, journal.ReleaseUnsealed, storiface.TTFinalizeUnsealed, sector.ID, func(ctx context.Context, call *journal.Call) (journal.Result, error) {
		call.Begin()
		return journal.Result{}, w.miner.patiently(ctx, func() error {
			if err := w.miner.checkWanted(ctx, call); err != nil {
				return err
			}
			// Ours go first and directly, since over /remote our token may not delete a last copy.
			if err := w.local.Remove(ctx, sector.ID, storiface.FTUnsealed, transfer.Released); err != nil {
				return err
			}
			return w.peers.Remove(ctx, sector.ID, storiface.FTUnsealed, transfer.Released)
		})
	})
}

func (w *worker) unseal(ctx context.Context, sector storiface.SectorRef, offset uint64, size abi.UnpaddedPieceSize, ticket abi.SealRandomness, commD cid.Cid) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method: journal.UnsealPiece,
		request: child.Request{
			Task: storiface.TTUnseal, Sector: sector, Ticket: ticket, Cids: storiface.SectorCids{Unsealed: commD},
			Range: storiface.Range{Offset: abi.UnpaddedPieceSize(offset), Size: size},
		},
		findNeeds:   w.unsealNeeds,
		checksums:   storiface.FTUnsealed,
		dropsCopies: replica | update,
	})
}

// unsealNeeds depend on the sector's past. It may have a part of its unsealed
// file, and an update; and then its key, the old replica, may have been released.
func (w *worker) unsealNeeds(ctx context.Context, sector abi.SectorID) (needs paths.Needs, err error) {
	var present storiface.SectorFileType
	for _, fileType := range (storiface.FTUnsealed | storiface.FTSealed | storiface.FTUpdate).Each() {
		has, err := w.peers.Has(ctx, sector, fileType)
		if err != nil {
			return needs, err
		}
		if has {
			present |= fileType
		}
	}
	needs = paths.Needs{Copy: storiface.FTSealed, Create: storiface.FTUnsealed, Scratch: true}
	if present.Has(storiface.FTUpdate) {
		needs.Copy = storiface.FTUpdate | storiface.FTCache | present&storiface.FTSealed
	}
	if present.Has(storiface.FTUnsealed) {
		needs.Create, needs.Move = storiface.FTNone, storiface.FTUnsealed
		needs.Change, needs.Grow = needs.Move, needs.Move
	}
	return needs, nil
}
