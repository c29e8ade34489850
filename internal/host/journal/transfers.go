package journal

import (
	"context"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// ServeTransfers adds the methods that every worker has, the miner's built-in
// one too. Each transfer is run through try, which may run it again.
func (r *Runner) ServeTransfers(table *api.Worker, local *paths.Local, try func(context.Context, func() error) error) {
	start := func(ctx context.Context, method Method, task storiface.TaskType, sector storiface.SectorRef, transfer func(context.Context, uuid.UUID) error) (storiface.CallID, error) {
		return r.Start(ctx, method, task, sector.ID, func(ctx context.Context, call *Call) (Result, error) {
			if ctx.Err() != nil {
				return Result{}, ctx.Err()
			}
			if admit := r.hooks.AdmitTransfer; admit != nil {
				release, err := admit(ctx, call, method, sector)
				if err != nil {
					return Result{}, err
				}
				defer release()
			}
			call.Begin()
			return Result{}, try(ctx, func() error { return transfer(ctx, call.ID().ID) })
		})
	}
	table.Fetch = func(ctx context.Context, sector storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) (storiface.CallID, error) {
		return start(ctx, Fetch, storiface.TTFetch, sector, func(ctx context.Context, call uuid.UUID) error {
			return local.Fetch(ctx, call, sector, types, kind, mode)
		})
	}
	table.MoveStorage = func(ctx context.Context, sector storiface.SectorRef, types storiface.SectorFileType) (storiface.CallID, error) {
		return start(ctx, MoveStorage, storiface.TTFetch, sector, func(ctx context.Context, call uuid.UUID) error {
			return local.Fetch(ctx, call, sector, types, storiface.PathStorage, storiface.AcquireMove)
		})
	}
	table.DownloadSectorData = func(ctx context.Context, sector storiface.SectorRef, finalized bool, from map[storiface.SectorFileType]storiface.SectorLocation) (storiface.CallID, error) {
		kind := storiface.PathSealing
		if finalized {
			kind = storiface.PathStorage
		}
		return start(ctx, DownloadSectorData, storiface.TTDownloadSector, sector, func(ctx context.Context, call uuid.UUID) error {
			return local.Download(ctx, call, sector, kind, from)
		})
	}
	table.TrashList, table.TrashRestore, table.TrashEmpty = local.Trash, local.RestoreTrashed, local.EmptyTrash
	table.StoredFind, table.StoredHolds, table.StoredProve = local.Find, local.HoldsRanges, local.ProveStored
	table.StoredCopy, table.StoredPublish = local.CopyStored, local.PublishStored
	table.StoredDescriptions, table.StoredDescribe = local.Descriptions, local.Describe
	table.CallCancel = r.Cancel
	table.ServeKeyed()
}
