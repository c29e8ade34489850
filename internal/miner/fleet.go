package miner

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) fleetAPI() api.Fleet {
	return api.Fleet{
		WorkerConnect: m.fleet.Connect,
		WorkerChanged: func(_ context.Context, session uuid.UUID) error { m.scheduler.CheckWorker(session); return nil },
		WorkerStats:   m.fleet.Stats,
		WorkerLoads:   m.fleet.Loads,
		WorkerJobs:    m.fleet.Jobs,
		CallWanted:    m.fleet.Wanted,
		CallWarning:   m.fleet.NoteWarning,
		CallChecksums: m.pipeline.NoteChecksums,
		MachineList:   m.fleet.Machines,

		SealingSchedDiag: func(ctx context.Context, _ bool) (api.SchedDiag, error) { return m.fleet.Diagnose(ctx) },
		SealingAbort: func(ctx context.Context, call storiface.CallID) error {
			return m.fleet.Abort(ctx, call, m.pipeline.Abort)
		},
		SealingRemoveRequest: m.removeRequest,
		SealingWhy:           m.pipeline.Why,
		ComputeDataCid:       m.fleet.DataCid,
	}
}

func (m *miner) removeRequest(ctx context.Context, id uuid.UUID) error {
	waiting, err := m.scheduler.Waiting(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(waiting, func(t scheduler.Task) bool { return t.ID == id }) {
		return errors.New("no such task is waiting: `miner sealing sched-diag` lists those that are")
	}
	return m.pipeline.Abort(id)
}
