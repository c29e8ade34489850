package placement

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// Space is counted by the core from the moment that it places a task until a
// report of the path is sure to show it, and by the report from then on.
const (
	// A worker reserves space as a step begins, and subtracts it from its own
	// reports. A report that comes sooner than this may be older than the reservation.
	reservationDelay = 15 * time.Second
	// reportAge is how old a report may be when it arrives.
	reportAge = time.Second
)

// A booking is the space that the core has promised a task on one path, for each of the task's steps.
type booking struct {
	path         *path
	fetch, write int64
	// sectorCounts is the task's part in the path's counts of sectors.
	sectorCounts tally
}

// An unreportedWrite is what a step added to a path, and when it ended.
type unreportedWrite struct {
	bytes int64
	ended instant
}

func (c *Core) bookDisk(e *entry, bookings []booking) {
	e.disk = slices.Clone(bookings)
	if len(bookings) > 0 {
		switch last := &e.disk[len(bookings)-1]; e.Type {
		case storiface.TTAddPiece:
			last.sectorCounts.replicasToCome = 1
		case storiface.TTPreCommit1:
			last.sectorCounts.replicas = 1
		}
	}
	for _, b := range e.disk {
		b.path.bookedBy = append(b.path.bookedBy, e)
		b.path.count(b.sectorCounts)
		b.path.count(tally{booked: b.fetch + b.write})
	}
}

func (c *Core) releaseDisk(e *entry) {
	for _, b := range e.disk {
		p := b.path
		p.bookedBy = without(p.bookedBy, e)
		p.count(tally{booked: -b.fetch - b.write, replicasToCome: -b.sectorCounts.replicasToCome, replicas: -b.sectorCounts.replicas})
		c.wakeBlocked(p)
		c.forgetIfUnused(p)
	}
	e.disk = nil
}

// keepBookingsUntilReported keeps the space of a step that has just ended, which no report shows yet.
func (c *Core) keepBookingsUntilReported(e *entry) {
	for i := range e.disk {
		b := &e.disk[i]
		bytes := b.fetch
		b.fetch = 0
		if e.state == running {
			bytes, b.write = bytes+b.write, 0
		}
		switch unreported := b.path.unreported; {
		case bytes == 0:
		case len(unreported) > 0 && c.now-unreported[0].ended > pathSilenceLimit:
			// The path has gone quiet, and the list must not grow for ever.
			last := &unreported[len(unreported)-1]
			*last = unreportedWrite{last.bytes + bytes, c.now}
		default:
			b.path.unreported = append(b.path.unreported, unreportedWrite{bytes, c.now})
		}
	}
}

// dropReportedBookings drops the bookings that a fresh report shows. Of a mount that several
// workers share, a report has only its sender's reservations.
func (c *Core) dropReportedBookings(p *path) {
	var shown int64
	for len(p.unreported) > 0 && c.now-p.unreported[0].ended >= reportAge {
		shown, p.unreported = shown+p.unreported[0].bytes, p.unreported[1:]
	}
	for _, e := range p.bookedBy {
		if len(p.workers) > 1 {
			break
		}
		if c.now-e.since < reservationDelay {
			continue
		}
		b := &e.disk[slices.IndexFunc(e.disk, func(b booking) bool { return b.path == p })]
		shown, b.fetch = shown+b.fetch, 0
		if e.state == running {
			shown, b.write = shown+b.write, 0
		}
	}
	p.count(tally{booked: -shown})
}
