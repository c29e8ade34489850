package placement

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Space is counted by the core from the moment that it places a task until a report of the path
// shows it, and by the report from then on. Our hosts list their reservations, and report as soon as a
// step has taken or freed room. A stock host reports only now and then, so its reports are judged by their age.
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
	// listed is the part of the present step's room that the latest reports list, and which is not counted as booked.
	listed int64
	// wasListed is set once a report has listed that step.
	wasListed bool
	// sectorCounts is the task's part in the path's counts of sectors.
	sectorCounts tally
}

// ofStep is the room of the step that a task in this state is at.
func (b *booking) ofStep(s state) int64 {
	switch s {
	case preparing:
		return b.fetch
	case running:
		return b.fetch + b.write
	}
	return 0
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
		p.count(tally{booked: b.listed - b.fetch - b.write, replicasToCome: -b.sectorCounts.replicasToCome, replicas: -b.sectorCounts.replicas})
		c.wakeBlocked(p)
		c.forgetIfUnused(p)
	}
	e.disk, e.reservedOn = nil, nil
}

// keepBookingsUntilReported keeps the space of a step that has just ended, if no report shows it yet.
// A host's reports come in order, so once one has listed the step, the later ones have its files.
func (c *Core) keepBookingsUntilReported(e *entry) {
	for i := range e.disk {
		b := &e.disk[i]
		bytes, listed, wasListed := b.ofStep(e.state), b.listed, b.wasListed
		b.fetch, b.listed, b.wasListed = 0, 0, false
		if e.state == running {
			b.write = 0
		}
		switch unreported := b.path.unreported; {
		case bytes == 0:
		case wasListed:
			b.path.count(tally{booked: listed - bytes})
			c.wakeBlocked(b.path)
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
		if len(p.workers) > 1 || p.Health.Reservations != nil {
			break
		}
		b := &e.disk[slices.IndexFunc(e.disk, func(b booking) bool { return b.path == p })]
		if c.now-e.since < reservationDelay || b.wasListed {
			continue
		}
		shown, b.fetch = shown+b.fetch, 0
		if e.state == running {
			shown, b.write = shown+b.write, 0
		}
	}
	p.count(tally{booked: -shown})
}

// takeReservations follows a path's new report. before is what the report before it listed.
func (c *Core) takeReservations(p *path, before *storiface.Reservations) {
	clear(p.reservations)
	for _, r := range sectorsIn(p.Health.Reservations) {
		if p.reservations == nil {
			p.reservations = map[abi.SectorID]int64{}
		}
		p.reservations[r.Sector] = max(0, r.Bytes)
	}
	for _, r := range slices.Concat(sectorsIn(before), sectorsIn(p.Health.Reservations)) {
		c.matchReservations(r.Sector)
	}
}

func sectorsIn(listed *storiface.Reservations) []storiface.SectorReservation {
	if listed == nil {
		return nil
	}
	return listed.Sectors
}

// matchReservations takes what a worker has reserved for a sector off the bookings of the sector's task there.
// The worker may have chosen other paths than the core did. Once it has all of its room, no booking counts.
func (c *Core) matchReservations(sector abi.SectorID) {
	for _, e := range c.bySector[sector] {
		if len(e.disk) == 0 {
			continue
		}
		var needed, reserved int64
		for i := range e.disk {
			needed += e.disk[i].ofStep(e.state)
		}
		for _, p := range e.worker.paths {
			if bytes := p.reservations[sector]; bytes > 0 {
				reserved, e.reservedOn = reserved+bytes, p
			}
		}
		for i := range e.disk {
			b := &e.disk[i]
			listed := b.ofStep(e.state)
			if reserved < needed {
				listed = min(listed, b.path.reservations[sector])
			}
			b.path.count(tally{booked: b.listed - listed})
			if listed > b.listed {
				c.wakeBlocked(b.path)
			}
			b.listed, b.wasListed = listed, b.wasListed || reserved > 0 && needed > 0
		}
	}
}

// hasLostRoom reports whether something else has taken the room that a prepared task was promised, so that its worker would refuse it.
func (e *entry) hasLostRoom() bool {
	return !e.worker.Info.IgnoreResources && slices.ContainsFunc(e.disk, func(b booking) bool {
		return b.path.readable() && b.write > b.path.Health.Stat.Available
	})
}
