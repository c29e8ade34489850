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
	// reports. One that comes sooner than this may have been measured before that.
	takeOverDelay = 15 * time.Second
	// reportAge is how old a report may be when it arrives.
	reportAge = time.Second
)

// A diskClaim is the bytes that a task will put on one path, in each of its steps.
type diskClaim struct {
	path         *path
	fetch, write int64
	// holds is the task's part in the path's counts of sectors.
	holds tally
}

// A writing is what a step added to a path, and when it ended.
type writing struct {
	bytes int64
	ended instant
}

func (c *Core) claimDisk(e *entry, claims []diskClaim) {
	e.disk = slices.Clone(claims)
	if len(claims) > 0 {
		switch last := &e.disk[len(claims)-1]; e.Type {
		case storiface.TTAddPiece:
			last.holds.awaiting = 1
		case storiface.TTPreCommit1:
			last.holds.replicas = 1
		}
	}
	for _, claim := range e.disk {
		claim.path.claimants = append(claim.path.claimants, e)
		claim.path.count(claim.holds)
		claim.path.count(tally{claimed: claim.fetch + claim.write})
	}
}

func (c *Core) releaseDisk(e *entry) {
	for _, claim := range e.disk {
		p := claim.path
		p.claimants = without(p.claimants, e)
		p.count(tally{claimed: -claim.fetch - claim.write, awaiting: -claim.holds.awaiting, replicas: -claim.holds.replicas})
		c.wakeBlocked(p)
		c.forgetIfUnused(p)
	}
	e.disk = nil
}

// keepClaimsUntilReported outlasts a step that was too quick for any report to show.
func (c *Core) keepClaimsUntilReported(e *entry) {
	for i := range e.disk {
		claim := &e.disk[i]
		bytes := claim.fetch
		if claim.fetch = 0; e.stage == running {
			bytes, claim.write = bytes+claim.write, 0
		}
		switch written := claim.path.written; {
		case bytes == 0:
		case len(written) > 0 && c.now-written[0].ended > pathSilenceLimit:
			// The path has gone quiet, and the list must not grow for ever.
			last := &written[len(written)-1]
			*last = writing{last.bytes + bytes, c.now}
		default:
			claim.path.written = append(claim.path.written, writing{bytes, c.now})
		}
	}
}

// handOverClaims drops what a fresh report shows. Of a mount that several
// workers share, a report has only its sender's reservations.
func (c *Core) handOverClaims(p *path) {
	var shown int64
	for len(p.written) > 0 && c.now-p.written[0].ended >= reportAge {
		shown, p.written = shown+p.written[0].bytes, p.written[1:]
	}
	for _, e := range p.claimants {
		if len(p.workers) > 1 {
			break
		}
		if c.now-e.since < takeOverDelay {
			continue
		}
		claim := &e.disk[slices.IndexFunc(e.disk, func(claim diskClaim) bool { return claim.path == p })]
		if shown, claim.fetch = shown+claim.fetch, 0; e.stage == running {
			shown, claim.write = shown+claim.write, 0
		}
	}
	p.count(tally{claimed: -shown})
}
