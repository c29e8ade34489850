package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Speeds is what has been learned of one machine.
type Speeds struct {
	Machine uuid.UUID
	// Link is in bytes per second, or zero if it has made no large transfer.
	Link  float64
	Tasks []TaskSpeed
}

// A TaskSpeed is how long a machine takes for one task.
type TaskSpeed struct {
	Task       storiface.TaskType
	SectorSize abi.SectorSize
	Duration   time.Duration
	Samples    int
}

type learned struct {
	machines map[uuid.UUID]*machine
	// The fleet's figures stand in for a machine that has none of its own.
	typical     averages
	typicalLink average
}

type machine struct {
	durations averages
	link      link
}

// An average is the mean of its first samples, and then follows the latest.
type average struct {
	mean    float64
	samples int
}

// averageSamples is how many samples count equally.
const averageSamples = 16

func (a *average) add(sample float64) {
	a.samples++
	a.mean += (sample - a.mean) / float64(min(a.samples, averageSamples))
}

func (a *average) duration() time.Duration { return time.Duration(a.mean) }

type averages map[speedKey]*average

type speedKey struct {
	task storiface.TaskType
	size abi.SectorSize
}

func (all averages) of(task storiface.TaskType, size abi.SectorSize) *average {
	key := speedKey{task, size}
	if all[key] == nil {
		all[key] = new(average)
	}
	return all[key]
}

// machineOf gives a worker that names no machine a private one.
func (c *Core) machineOf(id uuid.UUID) *machine {
	m := c.machines[id]
	if m == nil {
		m = &machine{durations: averages{}}
	}
	if id != uuid.Nil {
		c.machines[id] = m
	}
	return m
}

// duration is how long a task is expected to run there, or zero if nobody knows.
func (o *offer) duration() time.Duration {
	if o.speed.samples > 0 {
		return o.speed.duration()
	}
	return o.kind.typical.duration()
}

// learn takes the time of a step that has succeeded.
func (c *Core) learn(e *entry) {
	switch {
	case e.cancelled != nil || e.adopted || c.now == e.since:
	case e.state == running:
		took := float64(c.now - e.since)
		e.worker.offerFor(e).speed.add(took)
		e.kind.typical.add(took)
	default:
		c.learnLink(e.transfer)
	}
}

// Speeds returns what has been learned, by machine.
func (c *Core) Speeds() []Speeds {
	var all []Speeds
	for id, m := range c.machines {
		speeds := Speeds{Machine: id, Link: m.link.rate.mean}
		for key, a := range m.durations {
			if a.samples > 0 {
				speeds.Tasks = append(speeds.Tasks, TaskSpeed{key.task, key.size, a.duration(), a.samples})
			}
		}
		slices.SortFunc(speeds.Tasks, func(a, b TaskSpeed) int {
			return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.SectorSize, b.SectorSize))
		})
		if speeds.Link > 0 || len(speeds.Tasks) > 0 {
			all = append(all, speeds)
		}
	}
	slices.SortFunc(all, func(a, b Speeds) int { return slices.Compare(a.Machine[:], b.Machine[:]) })
	return all
}

// RestoreSpeeds brings back what Speeds gave.
func (c *Core) RestoreSpeeds(all []Speeds) {
	for _, speeds := range all {
		m := c.machineOf(speeds.Machine)
		if speeds.Link > 0 {
			m.link.rate = average{speeds.Link, averageSamples}
			c.typicalLink.add(speeds.Link)
		}
		for _, t := range speeds.Tasks {
			if t.Duration > 0 && t.Samples > 0 {
				*m.durations.of(t.Task, t.SectorSize) = average{float64(t.Duration), t.Samples}
				c.typical.of(t.Task, t.SectorSize).add(float64(t.Duration))
			}
		}
	}
	for _, w := range c.workers {
		c.markChanged(w)
	}
}
