package placement

import (
	"slices"
	"sort"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A sector has no task while it waits for the chain's seed, nor for a moment between two steps.
// So the core follows sectors from PC1 to C2 by itself, to know when C2s will come.
type c2Forecast struct {
	afterPC1, afterPC2 stepEnds
	// seedWait is the time from the end of a PC2 until its C2 is submitted.
	seedWait average
}

// stepEnds has the sectors whose step has ended, oldest first.
type stepEnds []stepEnd

type stepEnd struct {
	sector abi.SectorID
	at     instant
}

// maxStepEnds bounds such a list, since a sector may never take its next step.
const maxStepEnds = 1024

func (ends *stepEnds) add(sector abi.SectorID, at instant) {
	if len(*ends) == maxStepEnds {
		*ends = (*ends)[1:]
	}
	*ends = append(*ends, stepEnd{sector, at})
}

func (ends *stepEnds) remove(sector abi.SectorID) (at instant, found bool) {
	i := slices.IndexFunc(*ends, func(end stepEnd) bool { return end.sector == sector })
	if i < 0 {
		return 0, false
	}
	at = (*ends)[i].at
	*ends = slices.Delete(*ends, i, i+1)
	return at, true
}

func (ends stepEnds) countAfter(at instant) int {
	return len(ends) - sort.Search(len(ends), func(i int) bool { return ends[i].at > at })
}

// followRun follows a run that has succeeded.
func (c *Core) followRun(e *entry) {
	switch {
	case e.state != running:
	case e.Type == storiface.TTPreCommit1:
		e.kind.stages.afterPC1.add(e.Sector.ID, c.now)
	case e.Type == storiface.TTPreCommit2:
		e.kind.stages.afterPC1.remove(e.Sector.ID)
		e.kind.stages.afterPC2.add(e.Sector.ID, c.now)
	}
}

// followSubmission times the seed wait that a C2 ends.
func (c *Core) followSubmission(e *entry) {
	if e.Type != storiface.TTCommit2 {
		return
	}
	if at, found := e.kind.stages.afterPC2.remove(e.Sector.ID); found {
		e.kind.stages.seedWait.add(float64(c.now - at))
	}
}

// seedWait is the usual seed wait. Until one has ended, it is as long as the first has lasted.
func (c *Core) seedWait(st *stages) time.Duration {
	if st.seedWait.samples == 0 && len(st.afterPC2) > 0 {
		return c.now - st.afterPC2[0].at
	}
	return st.seedWait.duration()
}

// c2sWithin counts the C2s that should be submitted soon. One that is late by as much no longer counts.
func (c *Core) c2sWithin(st *stages, soon time.Duration) int {
	wait := c.seedWait(st)
	if st.seedWait.samples == 0 && wait >= soon {
		return 0 // the first sector may be waiting for a chain, or for nothing
	}
	count := st.afterPC2.countAfter(c.now-wait-soon) - st.afterPC2.countAfter(c.now-wait+soon)
	if wait+st.pc2.typical.duration() < soon {
		count += st.afterPC1.countAfter(c.now - soon)
	}
	return count
}
