package adoption

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// reviewInterval is how often a path's descriptions are compared with its sectors, in case some were deleted.
	reviewInterval = 6 * time.Hour
	// retryTicks is how many ticks pass before a path that has failed is tried again.
	retryTicks = 6
	// A call writes up to batchSize descriptions, each of which is synced.
	batchSize   = 32
	callTimeout = 10 * time.Minute
)

// A Scribe keeps a description on each long-term path that holds a sector's replica.
type Scribe struct {
	Cluster
	// Rested has the sectors that have come to rest, or have changed at rest.
	Rested *mailbox.Box[abi.SectorNumber]
	// Tick is how often it looks for paths that have come into reach.
	Tick time.Duration
}

// A desk is the work for one path. Each has a goroutine, so that a dead mount holds up no other.
type desk struct {
	*Scribe
	path storiface.PathID
	due  *mailbox.Box[abi.SectorNumber]
}

// Run returns once ctx has ended.
func (s *Scribe) Run(ctx context.Context) {
	desks := map[storiface.PathID]*desk{}
	var running sync.WaitGroup
	defer running.Wait()
	deskOf := func(id storiface.PathID) *desk {
		if desks[id] == nil {
			d := &desk{s, id, mailbox.New[abi.SectorNumber]()}
			desks[id] = d
			running.Go(func() { d.run(ctx) })
		}
		return desks[id]
	}
	for ticks := time.Tick(s.Tick); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			for id := range s.Index.Stats() {
				deskOf(id)
			}
		case <-s.Rested.Ready():
			for _, number := range s.Rested.Take() {
				for _, id := range replicaPaths(s.Sectors.Record(number)) {
					deskOf(id).due.Put(number)
				}
			}
		}
	}
}

// replicaPaths gives the locations of a stored replica.
func replicaPaths(r *sector.Record) []storiface.PathID {
	switch {
	case r == nil || r.InFlow():
		return nil
	case r.IsUpdated():
		return r.Locations[storiface.FTUpdate]
	case r.Stored.Has(storiface.FTSealed):
		return r.Locations[storiface.FTSealed]
	}
	return nil
}

// run reviews the whole path when it comes into reach and after a failure. In between it writes only what is due.
func (d *desk) run(ctx context.Context) {
	var reviewAt time.Time
	var failing bool
	for ticks := time.Tick(d.Tick); ; {
		var err error
		switch due := d.due.Take(); {
		case !d.isWritable(ctx):
			reviewAt = time.Time{}
		case !time.Now().Before(reviewAt):
			reviewAt, err = time.Now().Add(reviewInterval), d.review(ctx)
			failing = failing && err != nil
		case !failing:
			err = d.write(ctx, due)
		}
		if err != nil {
			if !failing && ctx.Err() == nil && !errors.Is(err, api.ErrUnreachable) {
				log.Warnw("a path's sectors have no descriptions, without which only a backup knows them", "path", d.path, "error", err)
			}
			reviewAt, failing = time.Now().Add(retryTicks*d.Tick), true
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-d.due.Ready():
		}
	}
}

func (d *desk) isWritable(ctx context.Context) bool {
	info, err := d.Index.API().StorageInfo(ctx, d.path)
	return err == nil && info.CanStore && d.Sectors.InReach(d.path)
}

func (d *desk) review(ctx context.Context) error {
	var numbers []abi.SectorNumber
	for _, id := range d.Index.SectorsOn([]storiface.PathID{d.path}) {
		if id.Miner == d.Actor && slices.Contains(replicaPaths(d.Sectors.Record(id.Number)), d.path) {
			numbers = append(numbers, id.Number)
		}
	}
	if numbers == nil {
		return nil
	}
	var names []string
	err := d.onHost(ctx, func(ctx context.Context, host *api.Worker) (err error) {
		names, err = host.StoredDescriptions(ctx, d.path)
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(names)
	return d.write(ctx, slices.DeleteFunc(numbers, func(number abi.SectorNumber) bool {
		_, found := slices.BinarySearch(names, storiface.DescriptionName(d.id(number), d.Sectors.Record(number).LatestCommR()))
		return found
	}))
}

func (d *desk) write(ctx context.Context, numbers []abi.SectorNumber) error {
	slices.Sort(numbers)
	for batch := range slices.Chunk(slices.Compact(numbers), batchSize) {
		var descriptions []storiface.Description
		for _, number := range batch {
			record := d.Sectors.Record(number)
			if record.Stored == storiface.FTNone {
				continue // it has been removed meanwhile
			}
			description, err := describe(ctx, d.Actor, record, d.Store)
			if err != nil {
				return err
			}
			descriptions = append(descriptions, description)
		}
		err := d.onHost(ctx, func(ctx context.Context, host *api.Worker) error {
			return host.StoredDescribe(ctx, d.path, descriptions)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *desk) onHost(ctx context.Context, call func(context.Context, *api.Worker) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	host, err := d.HostOf(d.path)
	if err != nil {
		return err
	}
	return call(ctx, host)
}
