package worker

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// The tasks on a sector's unsealed file may find it absent, partly written or whole.

const (
	replicaFiles = storiface.FTSealed | storiface.FTCache
	updateFiles  = storiface.FTUpdate | storiface.FTUpdateCache
)

func (w *worker) addPieceFrom(ctx context.Context, sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, from storiface.PieceSource) (storiface.CallID, error) {
	data, err := source.Open(from, size)
	if err != nil {
		return storiface.CallID{}, err
	}
	return w.startTask(ctx, child.Request{Task: storiface.TTAddPiece, Sector: sector, Existing: existing, PieceSize: size, Data: data})
}

// fitToPiece adapts an AP to its piece. Only a sector's first piece creates the file, and only the last completes it.
func (c *computation) fitToPiece() {
	r := c.request
	first := len(r.Existing) == 0
	if !first {
		c.needs = paths.Needs{Move: storiface.FTUnsealed, Change: storiface.FTUnsealed, Grow: storiface.FTUnsealed}
		c.supersedes = storiface.FTNone
	}
	_, zeros := piece.ZeroCount(r.Data)
	emptySector := first && zeros // its file is not kept
	if emptySector || !fillsSector(r.Sector, r.Existing, r.PieceSize) {
		c.checksums = storiface.FTNone
	}
}

func fillsSector(sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, last abi.UnpaddedPieceSize) bool {
	filled := last.Padded()
	for _, size := range existing {
		filled += size.Padded()
	}
	sectorSize, err := sector.ProofType.SectorSize()
	return err == nil && abi.SectorSize(filled) == sectorSize
}

// deleteUnsealed is a FUS that keeps nothing, and so needs no child.
func (w *worker) deleteUnsealed(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error) {
	return w.calls.Start(ctx, journal.ReleaseUnsealed, storiface.TTFinalizeUnsealed, sector.ID, func(ctx context.Context, call *journal.Call) (journal.Result, error) {
		call.Begin()
		return journal.Result{}, w.miner.retryWhileAway(ctx, func() error {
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
