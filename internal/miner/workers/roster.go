package workers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/miner/db"
)

// A roster remembers every worker that has attached, so that one that dies stays on show, also after
// the miner restarts. It is kept in memory and stored at each sweep, so that no heartbeat waits for the disk.
type roster struct {
	// turn orders the writes to the database, and lets those who wait for it give up.
	turn *semaphore.Weighted

	mu sync.Mutex
	// entries share their slices and maps with their copies, so those are replaced and never changed in place.
	entries map[uuid.UUID]db.Worker
	unsaved map[uuid.UUID]bool
}

func newRoster() *roster {
	return &roster{turn: semaphore.NewWeighted(1), entries: map[uuid.UUID]db.Worker{}, unsaved: map[uuid.UUID]bool{}}
}

// rosterID outlasts the worker's process. A stock worker names no repo, so its address tells it from others on its box.
func (l *link) rosterID() uuid.UUID {
	report := l.latest.Load()
	return uuid.NewSHA1(report.Machine, []byte(cmp.Or(report.Repo, l.address)))
}

// noteContact brings a worker's entry up to date with its latest report.
func (r *roster) noteContact(l *link) {
	id, report := l.rosterID(), l.latest.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := db.Worker{
		ID: id, Machine: report.Machine, Name: l.info.Hostname, Address: l.address, Stock: l.stock.Load(),
		NativePasses: report.NativePasses, Tasks: report.Tasks, Paths: report.Paths, LastContact: time.Now(),
	}
	// Times with another PC1 engine say nothing of this one.
	if before := r.entries[id]; before.NativePasses == entry.NativePasses {
		entry.RunTimes = before.RunTimes
	}
	r.entries[id], r.unsaved[id] = entry, true
}

func (r *roster) snapshot() map[uuid.UUID]db.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.entries)
}

// LoadRoster reads the workers of earlier runs. Call it before any worker connects.
func (f *Fleet) LoadRoster(ctx context.Context) error {
	stored, err := f.Store.Workers(ctx)
	f.roster.mu.Lock()
	defer f.roster.mu.Unlock()
	for _, entry := range stored {
		f.roster.entries[entry.ID] = entry
	}
	return err
}

func (f *Fleet) saveRoster(ctx context.Context) error {
	r := f.roster
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	r.mu.Lock()
	var batch []db.Worker
	for id := range r.unsaved {
		batch = append(batch, r.entries[id])
	}
	clear(r.unsaved)
	r.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := f.Store.SaveWorkers(ctx, batch)
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, entry := range batch {
			r.unsaved[entry.ID] = true
		}
	}
	return err
}

// Names lists the names on the roster, in no order and with repeats.
func (f *Fleet) Names() (names []string) {
	for _, entry := range f.roster.snapshot() {
		names = append(names, entry.Name)
	}
	return names
}

// Forget takes the workers of a name off the roster, but for those that are attached and not given up.
//
// The session of a worker that is given up stays with the scheduler. Dropping it would
// tell the sector rules that its process has ended, which nobody knows.
func (f *Fleet) Forget(ctx context.Context, name string) error {
	views, err := f.Scheduler.Workers(ctx)
	if err != nil {
		return err
	}
	r := f.roster
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	named := r.snapshot()
	maps.DeleteFunc(named, func(_ uuid.UUID, entry db.Worker) bool { return entry.Name != name })
	attached := false
	for _, view := range views {
		if l, err := f.link(view.Session); err == nil && !view.Lost && l.info.Hostname == name {
			delete(named, l.rosterID())
			attached = true
		}
	}
	switch {
	case len(named) == 0 && attached:
		return fmt.Errorf("%s is attached: only a worker that is dead or missing can be forgotten", name)
	case len(named) == 0:
		return fmt.Errorf("no worker is called %q any more", name)
	}
	ids := slices.Collect(maps.Keys(named))
	if err := f.Store.ForgetWorkers(ctx, ids); err != nil {
		return err
	}
	r.mu.Lock()
	for _, id := range ids {
		delete(r.entries, id)
		delete(r.unsaved, id)
	}
	r.mu.Unlock()
	return f.Store.ForgetMachines(ctx, time.Now().Add(-f.WorkerTimeout))
}
