package sector

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

// A Report is what a worker has said of itself.
type Report struct {
	// Asked is when the miner asked for it, so it is no older than that.
	Asked time.Time
	Paths []storiface.PathID
	// Calls is empty for a stock worker, which cannot list them.
	Calls []storiface.LiveCall
}

// WorkerAttached brings a new session. It is answered with Admit.
type WorkerAttached struct {
	Session uuid.UUID
	// Machine and Repo are what a worker of ours keeps when it restarts. The miner's own has neither.
	Machine uuid.UUID
	Repo    string
	Name    string
	Stock   bool
	Report
}

// WorkerReported is a worker's answer to a heartbeat.
type WorkerReported struct {
	Session uuid.UUID
	Report
}

// WorkerLost says that the scheduler has given a worker up for its silence. It may answer again.
type WorkerLost struct{ Session uuid.UUID }

// WorkerGone says that a worker's process has ended.
type WorkerGone struct{ Session uuid.UUID }

// A worker is one process.
type worker struct {
	WorkerAttached
	// reports counts those that have come.
	reports int
	lost    bool
	// adopted collects its tasks until it is admitted.
	adopted  []placement.Task
	admitted bool
}

// A repoKey finds the next process of a worker that has restarted.
type repoKey struct {
	machine uuid.UUID
	repo    string
}

// An origin says where a call was started.
type origin struct {
	session uuid.UUID
	repoKey
}

func (w *worker) origin() origin { return origin{w.Session, repoKey{w.Machine, w.Repo}} }

func (a *Attempt) origin() origin { return origin{a.Session, repoKey{a.Machine, a.Repo}} }

func (w *worker) liveCall(id uuid.UUID) (storiface.LiveCall, bool) { return findLive(w.Calls, id) }

func findLive(calls []storiface.LiveCall, id uuid.UUID) (storiface.LiveCall, bool) {
	if i := slices.IndexFunc(calls, func(c storiface.LiveCall) bool { return c.ID.ID == id }); i >= 0 {
		return calls[i], true
	}
	return storiface.LiveCall{}, false
}

func (e WorkerAttached) apply(m *Machine) {
	w := &worker{WorkerAttached: e, reports: 1}
	admit := Admit{Session: e.Session}
	if key := w.origin().repoKey; !e.Stock && (e.Repo != "" || e.Machine == uuid.Nil) {
		if earlier := m.byRepo[key]; earlier != nil {
			admit.Replaces = earlier.Session
			m.dropWorker(earlier.Session)
		}
		m.byRepo[key] = w
	}
	m.workers[e.Session] = w
	m.setHost(w, nil, e.Paths)
	for _, live := range e.Calls {
		m.discoverCall(w, live.ID)
	}
	m.notify(e.Session)
	m.notify(e.Machine)

	// The scheduler must count what the worker is running before it places anything new there.
	m.decideDue()
	admit.Adopted, w.adopted, w.admitted = w.adopted, nil, true
	m.emit(admit)
}

func (e WorkerReported) apply(m *Machine) {
	w := m.workers[e.Session]
	if w == nil {
		return
	}
	before := w.Report
	w.Report, w.lost = e.Report, false
	w.reports++
	m.setHost(w, before.Paths, e.Paths)
	// An AP whose start got no reply is a call that nobody knows. One report
	// does not show that, since it may be older than the call's result.
	for _, live := range e.Calls {
		if _, again := findLive(before.Calls, live.ID.ID); again && !live.Done && e.Asked.Sub(before.Asked) >= m.config.RetryInterval/2 {
			m.discoverCall(w, live.ID)
		}
	}
	m.notify(e.Session)
}

func (e WorkerLost) apply(m *Machine) {
	// The scheduler hears of a worker's return only after the machine has.
	if w := m.workers[e.Session]; w != nil && !w.lost && m.now.Sub(w.Asked) >= m.config.WorkerTimeout {
		w.lost = true
		m.setHost(w, w.Paths, w.Paths)
		m.notify(e.Session)
	}
}

func (e WorkerGone) apply(m *Machine) { m.dropWorker(e.Session) }

func (m *Machine) dropWorker(session uuid.UUID) {
	w := m.workers[session]
	if w == nil {
		return
	}
	delete(m.workers, session)
	if key := w.origin().repoKey; m.byRepo[key] == w {
		delete(m.byRepo, key)
	}
	m.setHost(w, w.Paths, nil)
	for _, s := range m.notify(session) {
		s.leaveSession(session)
	}
}

// processOf returns the attached worker that would have a call, or nil. A stock worker's calls end with its process.
func (s *state) processOf(c *call) *worker {
	from := c.origin
	w := s.m.workers[from.session]
	if w == nil && !c.stock {
		w = s.m.byRepo[from.repoKey]
	}
	if w == nil {
		s.watch(from.session)
		s.watch(from.machine)
		return nil
	}
	s.watch(w.Session)
	return w
}

// adopt has the scheduler count a task that a worker is running. That relies on nothing stored.
func (m *Machine) adopt(w *worker, task placement.Task) {
	if w.admitted {
		m.emit(Adopt{w.Session, task})
	} else {
		w.adopted = append(w.adopted, task)
	}
}
