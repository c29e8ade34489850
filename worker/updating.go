package worker

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// serveUpdating adds the steps of a snap update. The sector is being proven
// meanwhile, so its stored files are only ever copied.
func (w *worker) serveUpdating(table *api.Worker) {
	table.ReplicaUpdate = w.replicaUpdate
	table.ProveReplicaUpdate1 = w.proveUpdate1
	table.ProveReplicaUpdate2 = w.proveUpdate2
	table.FinalizeReplicaUpdate = w.finalizeUpdate
	table.GenerateSectorKeyFromData = w.generateSectorKey
}

func (w *worker) replicaUpdate(ctx context.Context, sector storiface.SectorRef, pieces []abi.PieceInfo) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:     journal.ReplicaUpdate,
		request:    child.Request{Task: storiface.TTReplicaUpdate, Sector: sector, Pieces: pieces},
		needs:      paths.Needs{Copy: storiface.FTUnsealed | replica, Create: update},
		supersedes: update,
		checksums:  update,
	})
}

func (w *worker) proveUpdate1(ctx context.Context, sector storiface.SectorRef, sectorKey, newSealed, newUnsealed cid.Cid) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method: journal.ProveReplicaUpdate1,
		request: child.Request{
			Task: storiface.TTProveReplicaUpdate1, Sector: sector,
			SectorKey: sectorKey, Cids: storiface.SectorCids{Sealed: newSealed, Unsealed: newUnsealed},
		},
		needs: paths.Needs{Copy: replica | update},
	})
}

func (w *worker) proveUpdate2(ctx context.Context, sector storiface.SectorRef, sectorKey, newSealed, newUnsealed cid.Cid, vanilla [][]byte) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method: journal.ProveReplicaUpdate2,
		request: child.Request{
			Task: storiface.TTProveReplicaUpdate2, Sector: sector, Proofs: vanilla,
			SectorKey: sectorKey, Cids: storiface.SectorCids{Sealed: newSealed, Unsealed: newUnsealed},
		},
	})
}

func (w *worker) finalizeUpdate(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:     journal.FinalizeReplicaUpdate,
		request:    child.Request{Task: storiface.TTFinalizeReplicaUpdate, Sector: sector},
		needs:      paths.Needs{Copy: storiface.FTCache, Move: storiface.FTUpdateCache},
		freesSpace: true,
	})
}

func (w *worker) generateSectorKey(ctx context.Context, sector storiface.SectorRef, commD cid.Cid) (storiface.CallID, error) {
	return w.start(ctx, computation{
		method:    journal.GenerateSectorKeyFromData,
		request:   child.Request{Task: storiface.TTRegenSectorKey, Sector: sector, Cids: storiface.SectorCids{Unsealed: commD}},
		needs:     paths.Needs{Copy: storiface.FTUnsealed | storiface.FTUpdate | storiface.FTCache, Create: storiface.FTSealed, Scratch: true},
		checksums: storiface.FTSealed,
	})
}
