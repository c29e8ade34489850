package miner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) openStandings(ctx context.Context, database *db.Store) (*cordon.Book, error) {
	return cordon.Open(ctx, database, func(worker string) {
		views, _ := m.scheduler.Workers(ctx) // fails only when the miner stops
		for _, view := range views {
			if view.Stats.Info.Hostname == worker {
				m.scheduler.CheckWorker(view.Session)
			}
		}
	})
}

func (m *miner) cordonCluster() cordon.Cluster {
	return cordon.Cluster{
		Workers: m.scheduler.Workers, Jobs: m.jobs, Machines: m.fleet.Machines, Roster: m.fleet.Names,
		PathsOf: m.pathsOf, SectorsOn: m.sectorsOn, Unfinished: m.pipeline.UnfinishedAmong,
	}
}

// sectorsOn goes by the sectors' records where the index cannot speak for a path, which would otherwise pass for empty.
func (m *miner) sectorsOn(ids []storiface.PathID) []abi.SectorID {
	// The paths are asked about first, since one that is scanned meanwhile has declared its files by then.
	unknown := slices.DeleteFunc(slices.Clone(ids), m.index.Readable)
	sectors := m.index.SectorsOn(ids)
	if len(unknown) == 0 {
		return sectors
	}
	sectors = append(sectors, m.pipeline.RecordedOn(unknown)...)
	slices.SortFunc(sectors, func(a, b abi.SectorID) int {
		return cmp.Or(cmp.Compare(a.Miner, b.Miner), cmp.Compare(a.Number, b.Number))
	})
	return slices.Compact(sectors)
}

// attemptEnded counts an outcome in the metrics, and for or against its worker.
func (m *miner) attemptEnded(ctx context.Context, ended sector.AttemptEnded) {
	a := ended.Attempt
	m.observer.attemptEnded(a, max(0, a.Started.Sub(ended.Submitted)))
	m.fleet.NoteAttempt(a)
	if ended.SaysOfWorker {
		m.standings.Note(ctx, cordon.Attempt{Sector: a.Sector, Task: a.Task, Worker: a.Worker, GPUs: ended.GPUs, Failed: a.Outcome != sector.OutcomeDone})
	}
	switch {
	case ended.Overran:
		m.standings.NoteOverrun(ctx, cordon.Overrun{Sector: a.Sector, Worker: a.Worker, Started: a.Started, Ended: a.Ended, Usual: m.usualTime(ctx, a)})
	case ended.InTime:
		m.standings.NoteInTime(ctx, a.Worker)
	}
}

// usualTime is the longest that an attempt's box is known to take for its task, whatever the sector size, or zero.
func (m *miner) usualTime(ctx context.Context, a sector.Attempt) (usual time.Duration) {
	all, _ := m.scheduler.Speeds(ctx) // fails only when the miner stops
	for _, speeds := range all {
		for _, speed := range speeds.Tasks {
			if speeds.Machine == a.Machine && speed.Task == a.Task {
				usual = max(usual, speed.Duration)
			}
		}
	}
	return usual
}

func (m *miner) attemptSpoiled(ctx context.Context, a sector.Attempt) {
	m.standings.Note(ctx, cordon.Attempt{Sector: a.Sector, Task: a.Task, Worker: a.Worker, Failed: true, Spoiled: true})
}

func (m *miner) pathsOf(session uuid.UUID) []storiface.PathID {
	worker, _ := m.fleet.Identify(session) // one that has just gone has none
	return worker.Paths
}
