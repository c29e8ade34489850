package workers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// Roster lists the attached workers and those that are gone, by name. It leaves their standings blank.
func (f *Fleet) Roster(ctx context.Context) ([]api.WorkerStatus, error) {
	views, err := f.Views(ctx)
	if err != nil {
		return nil, err
	}
	entries := f.roster.snapshot()
	dropReplaced(entries)
	speeds := compareSpeeds(entries)
	roster, attached := make([]api.WorkerStatus, 0, len(entries)+1), map[uuid.UUID]bool{}
	for _, view := range views {
		l, err := f.link(view.Session)
		if err != nil {
			continue // it has just gone
		}
		id := l.rosterID()
		if _, listed := entries[id]; listed || !view.Lost { // or the operator has forgotten it
			status := l.status(view)
			status.Speeds, attached[id] = speeds[id], true
			roster = append(roster, status)
		}
	}
	for id, entry := range entries {
		if !attached[id] {
			status := f.statusOfAbsent(entry)
			status.Speeds = speeds[id]
			roster = append(roster, status)
		}
	}
	slices.SortFunc(roster, func(a, b api.WorkerStatus) int {
		if a.Name != b.Name {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(bytes.Compare(a.Session[:], b.Session[:]), cmp.Compare(a.Address, b.Address))
	})
	return roster, nil
}

// dropReplaced leaves out a worker whose name and address another has taken since, as after its box was installed anew.
func dropReplaced(entries map[uuid.UUID]db.Worker) {
	type place struct{ name, address string }
	latest := make(map[place]time.Time, len(entries))
	for _, entry := range entries {
		if at := (place{entry.Name, entry.Address}); entry.LastContact.After(latest[at]) {
			latest[at] = entry.LastContact
		}
	}
	maps.DeleteFunc(entries, func(_ uuid.UUID, entry db.Worker) bool {
		return entry.LastContact.Before(latest[place{entry.Name, entry.Address}])
	})
}

func (f *Fleet) statusOfAbsent(entry db.Worker) api.WorkerStatus {
	status := api.WorkerStatus{
		Name: entry.Name, State: api.WorkerMissing, Address: entry.Address, LastContact: entry.LastContact, Stock: entry.Stock, Paths: entry.Paths,
	}
	if time.Since(entry.LastContact) > f.WorkerTimeout {
		status.State = api.WorkerDead
	}
	status.Info.Hostname, status.Tasks, status.Problem = entry.Name, entry.Tasks, "it is not attached"
	status.Troubles = []string{status.Problem}
	return status
}

func (l *link) status(view scheduler.WorkerView) api.WorkerStatus {
	status := api.WorkerStatus{
		Name: l.info.Hostname, Session: l.session, State: api.WorkerEnabled, Address: l.address, LastContact: *l.heardAt.Load(),
		Stock: l.stock.Load(), WorkerStats: view.Stats, Paths: view.Paths,
	}
	switch {
	case view.Lost:
		status.State, status.Troubles = api.WorkerDead, []string{status.Problem}
	case !status.Enabled:
		status.State, status.Troubles = api.WorkerDisabled, []string{status.Problem}
	default:
		l.addTroubles(&status)
	}
	return status
}

// addTroubles lists the tasks that a worker offers and cannot run, and the GPUs that it has lost.
func (l *link) addTroubles(status *api.WorkerStatus) {
	report, unready := l.latest.Load(), *l.unreadyTasks.Load()
	for _, task := range report.Tasks {
		reason := unready[task]
		// The scheduler is told of the miner's missing key first, and the worker's own lack would stay hidden behind that.
		if own := report.ParamsOf(task).Problem; own != "" {
			reason = own
		}
		switch text := fmt.Sprintf("it cannot run %s: %s", task.Short(), reason); {
		case reason == "":
		case task == storiface.TTProveReplicaUpdate2: // which is on by default, although only snap updates need its parameters
			status.Notes = append(status.Notes, text)
		default:
			status.Troubles = append(status.Troubles, text)
		}
	}
	for _, gpu := range report.GPUs {
		if gpu.Fault != "" {
			status.Troubles = append(status.Troubles, fmt.Sprintf("%s is out of service: %s", gpu.UUID, gpu.Fault))
		}
	}
}
