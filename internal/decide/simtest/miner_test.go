package simtest

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

var errMinerDown = errors.New("the miner is down")

// A miner is one process of the miner: the two real deciders, and a model of the loops around them.
type miner struct {
	*world
	machine *sector.Machine
	core    *placement.Core
	index   index
	booted  time.Duration
	wakeAt  time.Time
	// deciding is set while the core has events that it has yet to decide on.
	deciding bool

	links map[uuid.UUID]*link
	views map[abi.SectorNumber]*sector.View
	reach map[*disk]bool
	// steps has the tasks that have begun, and requests those that are not over.
	steps       map[uuid.UUID]bool
	requests    map[sector.RequestID]*request
	senders     map[sector.CommandID]*sender
	lastCommand sector.CommandID
}

// A sender is a process that waits for a reply.
type sender struct {
	*process
	reply  sector.Reply
	output []byte
}

func (m *miner) alive() bool { return m.miner == m }

func (w *world) startMiner() {
	w.logf("the miner starts")
	m := &miner{
		world: w, booted: w.elapsed, core: placement.New(w.now(), workerTimeout),
		links: map[uuid.UUID]*link{}, views: map[abi.SectorNumber]*sector.View{}, reach: map[*disk]bool{},
		steps: map[uuid.UUID]bool{}, requests: map[sector.RequestID]*request{}, senders: map[sector.CommandID]*sender{},
	}
	m.index = index{miner: m, hosts: map[*disk][]*box{}, entries: map[fileKey][]entry{}}
	config := sector.Config{
		Actor: actor, SectorSize: sectorSize, EmptyCommD: emptyCommD.String(), WorkerTimeout: workerTimeout, RetryInterval: heartbeat,
		Seed: w.newID(), WasLost: func(number abi.SectorNumber) bool { return w.db.lost[number] },
	}
	if w.lotus != nil {
		config.ChainPoll, config.Chain = chainPoll, sector.ChainChanged{NodeProblem: errNodeDown}
		w.spawn(m.followChain)
	}
	for _, number := range w.db.numbers() {
		if record := w.db.records[number]; record.CanSpareUpload() {
			w.dropStaged(number)
		}
	}
	w.miner, m.machine = m, sector.New(w.now(), config, w.db.load())
	m.carryOut()
}

// restartMiner kills the miner, if it is up, and starts the next one later.
func (w *world) restartMiner(outage time.Duration) {
	m := w.miner
	if m == nil {
		return
	}
	w.logf("the miner is down")
	w.miner = nil
	for _, id := range slices.Sorted(maps.Keys(m.senders)) {
		m.reply(sector.Reply{Command: id, Err: errMinerDown})
	}
	w.after(outage, w.startMiner)
}

// post puts an event into the loop's mailbox.
func (m *miner) post(event sector.Event) { m.postAfter(0, event) }

func (m *miner) postAfter(delay time.Duration, event sector.Event) {
	m.after(delay, func() {
		if m.alive() {
			m.machine.Step(m.now(), event)
			m.carryOut()
		}
	})
}

// jitter is how long another goroutine takes to pass something on, which lets two things change places.
func (m *miner) jitter() time.Duration {
	if m.unlucky() {
		return m.upTo(time.Second)
	}
	return m.upTo(time.Millisecond)
}

func (m *miner) carryOut() {
	ready := m.machine.Ready()
	if ready.Save != nil {
		m.after(m.jitter(), func() {
			if m.alive() {
				m.post(sector.Saved{Err: m.commit(func() { m.save(ready.Save) })})
			}
		})
	}
	for _, effect := range ready.Effects {
		m.apply(effect)
	}
	if at := ready.WakeAt; !at.IsZero() && !at.Equal(m.wakeAt) {
		m.wakeAt = at
		m.postAfter(at.Sub(m.now()), sector.Tick{})
	}
}

func (m *miner) apply(effect sector.Effect) {
	switch e := effect.(type) {
	case sector.Submit:
		m.schedule(func(core *placement.Core) { core.Submit(e.Task, e.Task.Sector.ID.Number) })
	case sector.Cancel:
		m.schedule(func(core *placement.Core) { core.Cancel(e.Task, e.Cause) })
	case sector.Prioritize:
		m.schedule(func(core *placement.Core) { core.Prioritize(e.Task, e.Priority) })
	case sector.EndStep:
		if !m.steps[e.Task] {
			m.breakf("a step ends that has not begun")
		}
		delete(m.steps, e.Task)
		m.after(m.jitter(), func() { m.schedule(func(core *placement.Core) { core.StepEnded(e.Task, e.Err) }) })
	case sector.Admit:
		m.admit(e)
	case sector.Adopt:
		m.schedule(func(core *placement.Core) { core.Adopt(e.Session, e.Task, e.Task.Sector.ID.Number) })
	case sector.CheckWorker:
		m.checkWorker(e.Session)
	case sector.List:
		m.index.set(m.disk(e.Path), e.Sector.Number, e.Files, true, e.Primary)
	case sector.Unlist:
		m.index.set(m.disk(e.Path), e.Sector.Number, e.Files, false, false)
	case sector.Ask:
		m.startRequest(e)
	case sector.Abandon:
		m.endRequest(e.ID)
	case sector.Reply:
		m.reply(e)
	case sector.Show:
		m.views[e.Number] = e.View
	case sector.ShowReach:
		m.reach[m.disk(e.Path)] = e.InReach
	case sector.Log:
		if e.Message != "attempt ended" {
			m.logf("  log: %s %v", e.Message, e.Fields)
		}
	case sector.Broken:
		m.breakf("for sector %d it does not hold that %s", e.Sector, e.Invariant)
	}
}

func (m *miner) reply(reply sector.Reply) {
	if waiting := m.senders[reply.Command]; waiting != nil {
		delete(m.senders, reply.Command)
		waiting.reply = reply
		m.after(0, waiting.resume)
	}
}

// exchange has the running process wait for the reply to an event.
func (m *miner) exchange(output []byte, event func(sector.CommandID) sector.Event) sector.Reply {
	if !m.alive() {
		return sector.Reply{Err: errMinerDown}
	}
	m.lastCommand++
	waiting := &sender{process: m.running, output: output}
	m.senders[m.lastCommand] = waiting
	m.post(event(m.lastCommand))
	m.suspend()
	return waiting.reply
}

func (m *miner) command(number abi.SectorNumber, order sector.Order) sector.Reply {
	return m.exchange(nil, func(id sector.CommandID) sector.Event {
		return sector.Command{ID: id, Sector: sectorID(number), Order: order}
	})
}
