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
		WorkerJobs:    m.jobs,
		CallWanted:    m.pipeline.Wanted,
		CallWarning:   m.pipeline.NoteWarning,
		CallChecksums: m.pipeline.NoteChecksums,
		MachineList:   m.fleet.Machines,

		WorkerTasksChange: m.fleet.ChangeTasks,

		SealingSchedDiag:     func(ctx context.Context, _ bool) (api.SchedDiag, error) { return m.fleet.Diagnose(ctx) },
		SealingAbort:         m.pipeline.AbortCall,
		SealingAbortStart:    m.pipeline.StartAbort,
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
	at := slices.IndexFunc(waiting, func(t scheduler.Task) bool { return t.ID == id })
	if at < 0 {
		return errors.New("no such task is waiting: `miner sealing sched-diag` lists those that are")
	}
	return m.pipeline.AbortTask(ctx, waiting[at])
}

func (m *miner) jobs(ctx context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) {
	return m.fleet.Jobs(ctx, m.pipeline.CallOf)
}
