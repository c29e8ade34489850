package calls

import (
	"context"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

// ServeTransfers adds the methods that every worker has, the miner's built-in
// one too. Each transfer is run through try, which may run it again.
func (r *Runner) ServeTransfers(table *api.Worker, local *storage.Local, try func(context.Context, func() error) error) {
	start := func(method Method, sector storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) (storiface.CallID, error) {
		return r.Start(method, storiface.TTFetch, sector.ID, func(ctx context.Context, _ *Call) (Result, error) {
			return Result{}, try(ctx, func() error { return local.Fetch(ctx, sector, types, kind, mode) })
		})
	}
	table.Fetch = func(_ context.Context, sector storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) (storiface.CallID, error) {
		return start(Fetch, sector, types, kind, mode)
	}
	table.MoveStorage = func(_ context.Context, sector storiface.SectorRef, types storiface.SectorFileType) (storiface.CallID, error) {
		return start(MoveStorage, sector, types, storiface.PathStorage, storiface.AcquireMove)
	}
	table.CallCancel = r.Cancel
}
