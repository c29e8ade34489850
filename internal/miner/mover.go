package miner

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const moverName = "miner"

// startMover attaches the built-in worker, which moves sectors into the miner's
// own paths. It has the miner's session.
func (m *miner) startMover(ctx context.Context) (closeMover func(), err error) {
	host, err := hardware.ReadHost()
	if err != nil {
		return nil, err
	}
	returns := m.pipeline.Returns()
	runner, err := journal.Open(filepath.Join(m.home.Dir, "calls"), func(ctx context.Context, method journal.Method, id storiface.CallID, result journal.Result) error {
		return journal.Send(ctx, &returns, method, id, result)
	})
	if err != nil {
		return nil, err
	}

	mover := &api.Worker{
		Version: func(context.Context) (build.APIVersion, error) { return build.WorkerAPIVersion, nil },
		Session: func(context.Context) (uuid.UUID, error) { return m.session, nil },
		Info: func(context.Context) (storiface.WorkerInfo, error) {
			// A move needs next to no memory, and must not wait for the box's other programs.
			return storiface.WorkerInfo{Hostname: moverName, Resources: storiface.WorkerResources{
				MemPhysical: host.MemPhysical, MemSwap: host.MemSwap, CPUs: uint64(host.CPUs),
			}}, nil
		},
		Report: func(context.Context) (storiface.WorkerReport, error) {
			return storiface.WorkerReport{
				Version: build.UserVersion(), Tasks: []storiface.TaskType{storiface.TTFinalizeUnsealed, storiface.TTFetch},
				Paths: slices.Sorted(maps.Keys(m.local.Dirs())), Calls: runner.Live(),
			}, nil
		},
	}
	// The pipeline releases whole files only, and sees to the copies on other hosts.
	mover.ReleaseUnsealed = func(ctx context.Context, sector storiface.SectorRef, _ []storiface.Range) (storiface.CallID, error) {
		return runner.Start(ctx, journal.ReleaseUnsealed, storiface.TTFinalizeUnsealed, sector.ID, func(ctx context.Context, _ *journal.Call) (journal.Result, error) {
			return journal.Result{}, m.local.Remove(ctx, sector.ID, storiface.FTUnsealed, transfer.Released)
		})
	}
	runner.ServeTransfers(mover, m.local, func(_ context.Context, transfer func() error) error { return transfer() })
	if err := m.fleet.ConnectLocal(ctx, mover); err != nil {
		runner.Close()
		return nil, err
	}
	return runner.Close, nil
}
