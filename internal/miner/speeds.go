package miner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// keepSpeeds gives the scheduler what it had learned before, and returns a
// function that stores what it has learned since.
func (m *miner) keepSpeeds(ctx context.Context) (save func(context.Context) error, err error) {
	stored, err := m.db.Speeds(ctx)
	if err != nil {
		return nil, err
	}
	m.scheduler.RestoreSpeeds(stored)
	saved := speedsByMachine(stored)
	return func(ctx context.Context) error {
		learned, err := m.scheduler.Speeds(ctx)
		changed := slices.DeleteFunc(slices.Clone(learned), func(now scheduler.Speeds) bool {
			return now.Link == saved[now.Machine].Link && slices.Equal(now.Tasks, saved[now.Machine].Tasks)
		})
		if len(changed) == 0 {
			return err
		}
		err = m.db.SaveSpeeds(ctx, changed)
		if err == nil {
			saved = speedsByMachine(learned)
		}
		return err
	}, nil
}

func speedsByMachine(all []scheduler.Speeds) map[uuid.UUID]scheduler.Speeds {
	byMachine := map[uuid.UUID]scheduler.Speeds{}
	for _, speeds := range all {
		byMachine[speeds.Machine] = speeds
	}
	return byMachine
}

func (m *miner) planningAPI() api.Planning { return api.Planning{WorkerProfiles: m.workerProfiles} }

func (m *miner) workerProfiles(ctx context.Context) ([]api.WorkerProfile, error) {
	views, err := m.fleet.Views(ctx)
	if err != nil {
		return nil, err
	}
	learned, err := m.scheduler.Speeds(ctx)
	if err != nil {
		return nil, err
	}
	speeds := speedsByMachine(learned)
	var profiles []api.WorkerProfile
	for _, view := range views {
		if !view.Lost {
			profiles = append(profiles, m.profile(ctx, view, speeds[view.Machine]))
		}
	}
	return profiles, nil
}

func (m *miner) profile(ctx context.Context, view scheduler.WorkerView, speeds scheduler.Speeds) api.WorkerProfile {
	box := view.Stats.Info.Resources
	identity, _ := m.fleet.Identify(view.Session) // a worker that has just gone has no overrides
	profile := api.WorkerProfile{
		Name: view.Stats.Info.Hostname, Threads: box.CPUs, Memory: box.MemPhysical, GPUs: view.Stats.UsableGPUs(),
		Durations: map[storiface.TaskType]time.Duration{}, Link: speeds.Link, Overrides: identity.Overrides,
	}
	for _, task := range view.Stats.Tasks {
		profile.Durations[task] = 0
	}
	for _, t := range speeds.Tasks {
		if _, enabled := profile.Durations[t.Task]; enabled && t.SectorSize == m.identity.SectorSize {
			profile.Durations[t.Task] = t.Duration
		}
	}
	profile.Running = map[storiface.TaskType]time.Duration{}
	for _, t := range view.Tasks {
		if t.RunWait == storiface.RunWaitRunning {
			profile.Running[t.Task.Type] = max(profile.Running[t.Task.Type], time.Since(t.Since))
		}
	}

	counted := map[string]bool{}
	for _, id := range view.Paths {
		path, infoErr := m.index.API().StorageInfo(ctx, id)
		stat, statErr := m.index.Stat(id)
		if infoErr != nil || statErr != nil {
			continue // it has just been detached, or is failing
		}
		profile.Store = profile.Store || path.CanStore
		switch filesystem := cmp.Or(stat.Filesystem, string(id)); {
		case !path.CanSeal:
		case stat.Max > 0:
			profile.Scratch += min(stat.Max, stat.Capacity)
		case !counted[filesystem]:
			profile.Scratch, counted[filesystem] = profile.Scratch+stat.Capacity, true
		}
	}
	return profile
}
