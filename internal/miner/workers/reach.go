package workers

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Reach is how a path stands.
type Reach int

// A path of several workers has the reach of the best.
const (
	// Absent is a path of no attached worker: one that has stopped, or is yet to attach.
	Absent Reach = iota
	// Lost is a path of a worker that has been silent past the worker timeout.
	Lost
	Live
)

// Host returns a path's reach and, unless it is Absent, a worker that has it.
func (f *Fleet) Host(path storiface.PathID) (host Identity, reach Reach) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for l := range f.hosts[path] {
		if host, reach = l.identity(), Lost; !l.isLost() {
			return host, Live
		}
	}
	return host, reach
}

// Departures grows whenever a path may have ceased to be Live.
func (f *Fleet) Departures() uint64 { return f.departures.Load() }

// setPaths files a link under its paths. The fleet is locked.
func (f *Fleet) setPaths(l *link, paths []storiface.PathID) {
	if slices.Equal(l.paths, paths) {
		return
	}
	for _, id := range l.paths {
		if delete(f.hosts[id], l); len(f.hosts[id]) == 0 {
			delete(f.hosts, id)
		}
		f.departures.Add(1)
	}
	for _, id := range paths {
		if f.hosts[id] == nil {
			f.hosts[id] = map[*link]bool{}
		}
		f.hosts[id][l] = true
	}
	l.paths = paths
}

func (l *link) isLost() bool { return l.lost.Load() }

// NoteLosses learns from the scheduler which workers it has given up.
func (f *Fleet) NoteLosses(ctx context.Context) error {
	if !f.anyLongSilent() {
		return nil
	}
	views, err := f.Scheduler.Workers(ctx)
	for _, view := range views {
		if !view.Lost {
			continue
		}
		if l := f.markLost(view.Session); l != nil && f.AskLast != nil {
			f.AskLast(l.remote, l.latest.Load().Paths)
		}
	}
	return err
}

// markLost returns the link, unless its loss is known already or is over.
func (f *Fleet) markLost(session uuid.UUID) *link {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The scheduler hears of a return only after the link has.
	l := f.links[session]
	if l == nil || !l.mayBeLost() {
		return nil
	}
	l.lost.Store(true)
	f.departures.Add(1)
	return l
}

func (f *Fleet) anyLongSilent() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		if l.mayBeLost() {
			return true
		}
	}
	return false
}

// mayBeLost needs the fleet's lock.
func (l *link) mayBeLost() bool { return !l.isLost() && time.Since(l.heardAt) >= l.fleet.WorkerTimeout }
