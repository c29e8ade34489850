package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// Use is what one box did.
type Use struct {
	// Present is how long it was there, up to the end of the batch.
	Present time.Duration
	Spans   []Span
	// Sent and Fetched are in bytes.
	Sent, Fetched int64
	// MeanScratch and PeakScratch are the bytes that were written or reserved.
	MeanScratch, PeakScratch int64
}

// A Span is one task's run, or the fetch before it.
type Span struct {
	Task       storiface.TaskType
	Fetch      bool
	Start, End time.Duration
}

type box struct {
	fleetfile.Box
	description    placement.Description
	scratch, store *disk

	present, dead, lost bool
	joined              time.Duration
	jobs                []*job
	diskUsers           []*diskUser
	link
	use Use
}

// A disk is a box's sealing or long-term path.
type disk struct {
	box    *box
	config storiface.PathConfig
	// taken counts what is written and what is reserved.
	capacity, taken, peak int64
	// byteSeconds is the integral of taken, up to changedAt.
	byteSeconds           float64
	changedAt, reportedAt time.Duration
}

const unlimited = 1 << 60

// describe is what a box's worker would say of itself.
func describe(spec fleetfile.Box) placement.Description {
	d := placement.Description{
		Machine: uuid.NewSHA1(uuid.Nil, []byte(spec.Name)),
		Tasks:   append(slices.Sorted(maps.Keys(spec.Tasks)), storiface.TTFetch, storiface.TTFinalizeUnsealed),
		Info: storiface.WorkerInfo{Hostname: spec.Name, Resources: storiface.WorkerResources{
			CPUs: spec.Threads, MemPhysical: spec.Memory, Resources: spec.Resources,
		}},
	}
	for i := range spec.GPUs {
		d.GPUs = append(d.GPUs, storiface.GPU{UUID: strconv.Itoa(i)})
	}
	return d
}

func (s *simulation) addBox(spec fleetfile.Box) {
	b := &box{Box: spec, description: describe(spec)}
	attach := func(config storiface.PathConfig, capacity int64) *disk {
		b.description.Paths = append(b.description.Paths, config.ID)
		return &disk{box: b, config: config, capacity: capacity}
	}
	if len(spec.Tasks) > 0 {
		b.scratch = attach(storiface.PathConfig{ID: storiface.PathID(spec.Name + "/scratch"), Weight: 1, CanSeal: true}, cmp.Or(spec.Scratch, unlimited))
	}
	if spec.Store {
		b.store = attach(storiface.PathConfig{ID: storiface.PathID(spec.Name + "/store"), Weight: 1, CanStore: true}, unlimited)
	}
	s.boxes, s.bySession[b.session()] = append(s.boxes, b), b

	joins, _ := s.fleet.When(spec.Name, fleetfile.Join)
	s.after(joins, func() { s.join(b) })
	if dies, ok := s.fleet.When(spec.Name, fleetfile.Die); ok {
		s.at(dies, func() { s.die(b) })
	}
}

func (b *box) session() uuid.UUID { return b.description.Machine }

func (s *simulation) join(b *box) {
	b.present, b.joined = true, s.now
	s.report(b.scratch)
	s.report(b.store)
	s.core.AddWorker(b.session(), b.description)
}

// die stops a box without a word. Its jobs hang, and fetches from it fail.
func (s *simulation) die(b *box) {
	b.finalUse(s.now)
	b.dead = true
	for _, j := range slices.Clone(b.jobs) {
		s.halt(j)
	}
	for _, other := range s.boxes {
		for _, j := range slices.Clone(other.jobs) {
			if j.transfer != nil && j.transfer.from == b {
				s.halt(j)
				s.after(scheduler.DefaultHeartbeat, func() { s.interrupt(j, errSourceGone) })
			}
		}
	}
}

// To save time, what has not changed is told less often than a worker tells it.
const (
	quietReport = 4 * scheduler.DefaultHeartbeat
	quietCheck  = 6 * scheduler.DefaultHeartbeat
)

func (s *simulation) heartbeat() {
	for _, b := range s.boxes {
		switch {
		case !b.present || b.lost:
		case b.dead:
			s.core.CheckFailed(b.session(), placement.ErrSilent)
		default:
			for _, d := range [...]*disk{b.scratch, b.store} {
				if d != nil && (s.now-d.changedAt <= 3*scheduler.DefaultHeartbeat || s.now-d.reportedAt >= quietReport) {
					s.report(d)
				}
			}
			if s.now%quietCheck == 0 {
				s.core.CheckPassed(b.session(), b.description)
			}
		}
	}
	s.at(s.now+scheduler.DefaultHeartbeat, s.heartbeat)
}

func (s *simulation) report(d *disk) {
	if d != nil {
		d.reportedAt = s.now
		stat := storiface.FsStat{Capacity: d.capacity, Available: d.capacity - d.taken}
		s.core.SetPath(placement.Path{Config: d.config, Health: storiface.HealthReport{Stat: stat}})
	}
}

// take reserves bytes, or frees them if they are negative.
func (s *simulation) take(d *disk, bytes int64) {
	d.integrate(s.now)
	d.taken += bytes
	d.peak = max(d.peak, d.taken)
	if d.taken > d.capacity && !d.box.dead {
		s.err = fmt.Errorf("the scheduler overfilled %s, which is a bug", d.config.ID)
	}
}

func (d *disk) integrate(now time.Duration) {
	d.byteSeconds += float64(d.taken) * (now - d.changedAt).Seconds()
	d.changedAt = now
}

// finalUse closes a box's accounts, unless its death has.
func (b *box) finalUse(now time.Duration) Use {
	if b.present && !b.dead {
		b.use.Present = now - b.joined
		if d := b.scratch; d != nil && b.use.Present > 0 {
			d.integrate(now)
			b.use.MeanScratch, b.use.PeakScratch = int64(d.byteSeconds/b.use.Present.Seconds()), d.peak
		}
	}
	return b.use
}
