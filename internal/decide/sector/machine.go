package sector

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Config is what a Machine must know of its miner.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	// EmptyCommD is the CommD of a sector that holds only zeros.
	EmptyCommD string
	// WorkerTimeout is how long a worker, or a file, may be out of reach before a sector goes on without it.
	WorkerTimeout time.Duration
	// RetryInterval is the pause before a deletion or a reading that has failed is tried again.
	RetryInterval time.Duration
	// ChainPoll is how often lotus-miner is asked about a sector. It is zero for a miner without a chain.
	ChainPoll time.Duration
	// Chain is what is known of the chain before the first ChainChanged.
	Chain ChainChanged
	// Seed is what the IDs of attempts are made from, so no two machines may have the same.
	Seed uuid.UUID
	// WasLost, if set, reports whether a number was given to a sector that the database has since lost.
	WasLost func(abi.SectorNumber) bool
}

// Stored is what a machine starts from.
type Stored struct {
	Records []Record
	// Running has the attempts without an outcome.
	Running []Attempt
	Foreign []ForeignNumber
}

// A Machine holds the state of all of a miner's sectors.
type Machine struct {
	config Config
	now    time.Time
	// serial numbers requests, calls and IDs.
	serial uint64

	sectors map[abi.SectorNumber]*state
	numbers numbers
	workers map[uuid.UUID]*worker
	byRepo  map[repoKey]*worker
	paths   map[storiface.PathID]*path
	chain   ChainChanged
	// storingByType counts the paths whose storesByType is set.
	storingByType int

	requests map[RequestID]*request
	outbox   outbox

	// due has the sectors to look at before Step returns. The others wait for an event of
	// their own, for news of a topic that they watch, or for an alarm.
	due      []*state
	watchers map[topic]map[*state]bool
	alarms   alarms
}

// New returns a machine that goes on where the stored sectors have stopped. Its first Ready shows every one of them.
func New(now time.Time, config Config, stored Stored) *Machine {
	m := &Machine{
		config: config, now: now, chain: config.Chain, numbers: newNumbers(stored.Foreign),
		sectors: make(map[abi.SectorNumber]*state, len(stored.Records)),
		workers: map[uuid.UUID]*worker{}, byRepo: map[repoKey]*worker{}, paths: map[storiface.PathID]*path{},
		requests: map[RequestID]*request{}, watchers: map[topic]map[*state]bool{},
	}
	for i := range stored.Records {
		if s := m.track(&stored.Records[i]); s.record.InFlow() {
			s.cutShortAt = now
		}
	}
	for _, attempt := range stored.Running {
		m.sectors[attempt.Sector].resume(attempt)
	}
	m.decideDue()
	for i := range stored.Records {
		m.sectors[stored.Records[i].Number].showStored(&stored.Records[i])
	}
	return m
}

// Step takes one event, and decides all that follows from it.
func (m *Machine) Step(now time.Time, event Event) {
	m.now = now
	event.apply(m)
	m.ringAlarms()
	m.decideDue()
	m.giveNumbers()
}

// Why says what a sector waits for, by the state that is still to be stored too.
func (m *Machine) Why(id abi.SectorID) Wait {
	if s := m.find(id); s != nil {
		return s.wait()
	}
	return Wait{}
}

// find returns nil for a sector that is not this miner's.
func (m *Machine) find(id abi.SectorID) *state {
	if id.Miner != m.config.Actor {
		return nil
	}
	return m.sectors[id.Number]
}

func (m *Machine) nextSerial() uint64 {
	m.serial++
	return m.serial
}

func (m *Machine) newID() uuid.UUID {
	return uuid.NewSHA1(m.config.Seed, binary.BigEndian.AppendUint64(nil, m.nextSerial()))
}

// touch has a sector looked at before Step returns.
func (s *state) touch() {
	if !s.isDue {
		s.isDue = true
		s.m.due = append(s.m.due, s)
	}
}

func (m *Machine) decideDue() {
	for i := 0; i < len(m.due); i++ {
		s := m.due[i]
		s.isDue = false
		s.decide()
	}
	m.due = nil
}

// A topic is something beyond one sector that can change: a storiface.PathID,
// the uuid.UUID of a session or of a machine, theChain, or theFilters.
type topic any

type theChain struct{}

// watch has a sector looked at again at the next news of a topic. Each pass
// watches what it has read, so that nothing has to be unsubscribed.
func (s *state) watch(t topic) {
	if s.m.watchers[t] == nil {
		s.m.watchers[t] = map[*state]bool{}
	}
	s.m.watchers[t][s] = true
}

// notify touches a topic's watchers, and returns them by number.
func (m *Machine) notify(t topic) []*state {
	watchers := slices.SortedFunc(maps.Keys(m.watchers[t]), byNumber)
	delete(m.watchers, t)
	for _, s := range watchers {
		s.touch()
	}
	return watchers
}

func byNumber(a, b *state) int { return cmp.Compare(a.record.Number, b.record.Number) }

// reached reports whether a time has come. If not, the sector is looked at again then.
func (s *state) reached(t time.Time) bool {
	if !s.m.now.Before(t) {
		return true
	}
	if s.alarm.IsZero() || t.Before(s.alarm) {
		s.alarm = t
		heap.Push(&s.m.alarms, alarm{t, s})
	}
	return false
}

func (m *Machine) ringAlarms() {
	for len(m.alarms) > 0 && !m.now.Before(m.alarms[0].at) {
		if next := heap.Pop(&m.alarms).(alarm); next.at.Equal(next.sector.alarm) {
			next.sector.alarm = time.Time{}
			next.sector.touch()
		}
	}
}

type alarm struct {
	at     time.Time
	sector *state
}

// alarms is a heap.
type alarms []alarm

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].at.Before(a[j].at) }
func (a alarms) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *alarms) Push(item any)     { *a = append(*a, item.(alarm)) }

func (a *alarms) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
