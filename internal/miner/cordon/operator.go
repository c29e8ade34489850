package cordon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// forcePoll is how often a command checks whether the scheduler has taken its change.
	forcePoll = 20 * time.Millisecond
	// liftLimit ends the wait for a cordon to lift, since package workers may have cordoned the worker for a reason of its own.
	liftLimit = 5 * time.Second
	// namesShown bounds the list in the error for an unknown name.
	namesShown = 10
)

// A Cluster answers what the operator's commands must know beside the book.
type Cluster struct {
	Workers  func(context.Context) ([]scheduler.WorkerView, error)
	Jobs     func(context.Context) (map[uuid.UUID][]storiface.WorkerJob, error)
	Machines func(context.Context) ([]api.Machine, error)
	// Roster names the workers that the miner remembers.
	Roster func() []string
	// SectorsOn lists the sectors that have a file on any of some paths.
	SectorsOn func([]storiface.PathID) []abi.SectorID
	// PathsOf gives a session's paths.
	PathsOf func(session uuid.UUID) []storiface.PathID
	// Unfinished picks out, by number, those of some sectors that are this miner's and are not Sealed.
	Unfinished func(context.Context, []abi.SectorID) ([]api.HeldSector, error)
}

type operator struct {
	Cluster
	book *Book
}

// API serves the operator's commands.
func (b *Book) API(cluster Cluster) api.Standings {
	o := operator{cluster, b}
	return api.Standings{
		WorkerCordon: func(ctx context.Context, name string, drain bool) error {
			return o.change(ctx, name, func(worker string) error { return b.cordon(ctx, worker, drain) })
		},
		WorkerUncordon: func(ctx context.Context, name string) error {
			return o.change(ctx, name, func(worker string) error { return b.uncordon(ctx, worker) })
		},
		WorkerStandings:     func(context.Context) ([]api.Standing, error) { return b.List(), nil },
		WorkerDrainStatus:   o.drainStatus,
		WorkerDrainStatuses: o.drainStatuses,
	}
}

// change returns once the scheduler goes by the new standing, so that a sector submitted next obeys it.
func (o operator) change(ctx context.Context, name string, store func(worker string) error) error {
	worker, err := o.Resolve(ctx, o.book, name)
	if err != nil {
		return err
	}
	if err := store(worker); err != nil {
		return err
	}
	for began, polls := time.Now(), time.Tick(forcePoll); ; <-polls {
		views, err := o.Workers(ctx)
		standing := o.book.Of(worker)
		behind := slices.ContainsFunc(views, func(v scheduler.WorkerView) bool {
			return nameOf(v) == worker && v.Stats.Enabled && (v.Cordoned != standing.Cordoned || v.Draining != standing.Draining)
		})
		if err != nil || !behind || (!standing.Cordoned && time.Since(began) >= liftLimit) {
			return err
		}
	}
}

func nameOf(view scheduler.WorkerView) string { return view.Stats.Info.Hostname }

// Resolve finds a name as people type it. A box that is switched off can be named too.
func (c Cluster) Resolve(ctx context.Context, book *Book, typed string) (string, error) {
	if slices.Contains(c.Roster(), typed) {
		return typed, nil
	}
	known, err := operator{c, book}.names(ctx)
	if err != nil {
		return "", err
	}
	if slices.Contains(known, typed) {
		return typed, nil
	}
	alike := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !strings.EqualFold(name, strings.TrimSpace(typed)) })
	switch {
	case len(alike) == 1:
		return alike[0], nil
	case len(alike) > 1:
		return "", fmt.Errorf("%q could be any of %q", typed, alike)
	case len(known) > namesShown:
		return "", fmt.Errorf("no worker is called %q: `miner sealing workers` lists all %d", typed, len(known))
	}
	return "", fmt.Errorf("no worker is called %q: there are %q", typed, known)
}

func (o operator) names(ctx context.Context) ([]string, error) {
	views, err := o.Workers(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := o.Machines(ctx)
	names := map[string]bool{}
	for _, view := range views {
		names[nameOf(view)] = true
	}
	for _, machine := range machines {
		names[machine.Name] = true
	}
	for _, name := range o.Roster() {
		names[name] = true
	}
	for _, standing := range o.book.List() {
		names[standing.Worker] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}
