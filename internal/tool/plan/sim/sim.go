// Package sim runs a fleet in virtual time over the scheduler's real core.
//
// It plays the workers, their disks, the network and the pipeline. The core is
// told only what a miner would see: descriptions, path reports, where files are,
// and that a step has ended. It is never told a duration or a link's speed.
package sim

import (
	"container/heap"
	"context"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/scheduler"
)

// A Result is what a fleet made of its batch.
type Result struct {
	Sealed   int
	Makespan time.Duration
	// LongestC2Wait is from the end of a C1 to the start of its C2.
	LongestC2Wait time.Duration
	// ScratchMoved is the bytes that went between scratch paths, and StoreMoved those that went to storage.
	ScratchMoved, StoreMoved int64
	// MostInFlight is how many sectors had begun and were not stored yet, at the peak.
	MostInFlight int
	// Boxes is in the order of Fleet.Boxes.
	Boxes []Use
}

var epoch = time.Unix(0, 0)

type simulation struct {
	fleet *fleetfile.Fleet
	tasks *fleetfile.Run
	core  *placement.Core
	now   time.Duration

	timers timers
	// awaited counts the timers that can bring a sector further, and lastFired is when the latest of them fired.
	awaited    int
	lastFired  time.Duration
	lastEffect time.Duration
	serial     uint64

	boxes     []*box
	bySession map[uuid.UUID]*box
	sectors   []*sector
	inFlight  int

	result Result
	err    error
}

// Run seals a fleet's batch. A fleet that cannot finish is an error that says what it lacks.
func Run(ctx context.Context, fleet *fleetfile.Fleet) (*Result, error) {
	if err := Check(fleet); err != nil {
		return nil, err
	}
	s := &simulation{
		fleet: fleet, tasks: fleet.NewRun(),
		core: placement.New(epoch, scheduler.DefaultWorkerTimeout), bySession: map[uuid.UUID]*box{},
	}
	for _, spec := range fleet.Boxes() {
		s.addBox(spec)
	}
	for number := range abi.SectorNumber(fleet.Sectors) {
		sec := &sector{number: number + 1}
		s.sectors = append(s.sectors, sec)
		s.after(0, func() { s.submit(sec) })
	}
	s.at(scheduler.DefaultHeartbeat, s.heartbeat)

	for s.result.Sealed < fleet.Sectors && s.err == nil {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s.step()
	}
	if s.err != nil {
		return nil, s.err
	}
	s.result.Makespan = s.now
	for _, b := range s.boxes {
		s.result.Boxes = append(s.result.Boxes, b.finalUse(s.now))
	}
	return &s.result, nil
}

// step plays all that happens at the next instant, and lets the core decide.
func (s *simulation) step() {
	s.now = s.timers[0].at
	s.core.Advance(epoch.Add(s.now))
	for len(s.timers) > 0 && s.timers[0].at == s.now {
		heap.Pop(&s.timers).(timer).fire()
	}
	for _, effect := range s.core.Decide() {
		s.lastEffect = s.now
		s.carryOut(effect)
	}
	if s.awaited == 0 && s.now-max(s.lastEffect, s.lastFired) > stallLimit && s.result.Sealed < s.fleet.Sectors {
		s.err = s.stalled()
	}
}

func (s *simulation) carryOut(effect placement.Effect) {
	j, _ := effect.Job.(*job)
	b := s.bySession[effect.Worker]
	switch effect.Action {
	case placement.DoPrepare:
		s.prepare(j, b)
	case placement.DoRun:
		s.run(j, b)
	case placement.DoStop:
		s.after(0, func() { s.interrupt(j, effect.Err) })
	case placement.DoFinish:
		s.after(0, func() { s.finished(j, effect.Err) })
	case placement.DoCheckSlowly:
		s.after(0, func() { s.giveUp(b) })
	}
}

// stallLimit is how long the core may do nothing while nothing is under way.
const stallLimit = 24 * time.Hour

func (s *simulation) stalled() error {
	// The sector that has come furthest is what the others wait for.
	var furthest *sector
	for _, sec := range s.sectors {
		if sec.job != nil && (furthest == nil || sec.step > furthest.step) {
			furthest = sec
		}
	}
	return fmt.Errorf("the fleet cannot finish: it stops after %.1f h with %d of %d sectors sealed, because %s",
		s.lastEffect.Hours(), s.result.Sealed, s.fleet.Sectors, s.core.Why(furthest.job.task.ID).Summary)
}

// after sets a timer that sectors may be waiting for.
func (s *simulation) after(delay time.Duration, fire func()) {
	s.awaited++
	s.at(s.now+delay, func() {
		s.awaited, s.lastFired = s.awaited-1, s.now
		fire()
	})
}

func (s *simulation) at(when time.Duration, fire func()) {
	s.serial++
	heap.Push(&s.timers, timer{when, s.serial, fire})
}

type timer struct {
	at     time.Duration
	serial uint64
	fire   func()
}

type timers []timer

func (t timers) Len() int { return len(t) }
func (t timers) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].serial < t[j].serial
}
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(timer)) }
func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
