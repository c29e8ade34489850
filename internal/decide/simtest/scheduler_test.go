package simtest

import (
	"errors"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A link is what a miner knows of one worker process.
type link struct {
	*box
	session           uuid.UUID
	first             placement.Description
	healthy, checking bool
	// admitted is set once the scheduler has it. Until then nothing checks it.
	admitted bool
	// unconfirmed counts the AwaitQuiet requests that cordon it.
	unconfirmed int
}

// schedule gives the core an event. A burst of them is folded into one decision.
func (m *miner) schedule(event func(*placement.Core)) {
	if !m.alive() {
		return
	}
	m.core.Advance(m.now())
	event(m.core)
	if !m.deciding {
		m.deciding = true
		m.after(0, m.decide)
	}
}

func (m *miner) decide() {
	m.deciding = false
	if !m.alive() {
		return
	}
	for _, e := range m.core.Decide() {
		number, _ := e.Job.(abi.SectorNumber)
		l := m.links[e.Worker]
		switch {
		case e.Action == placement.DoFinish:
			m.postAfter(m.jitter(), sector.TaskFinished{Sector: number, Task: e.Task, Err: e.Err})
		case e.Action == placement.DoDrop:
			delete(m.links, e.Worker)
			m.postAfter(m.jitter(), sector.WorkerGone{Session: e.Worker})
		case e.Action == placement.DoCheckSlowly:
			m.postAfter(m.upTo(heartbeat), sector.WorkerLost{Session: e.Worker})
		case e.Action == placement.DoStop:
		case e.Action != placement.DoAdopt && !l.healthy:
			m.schedule(func(core *placement.Core) { core.StepNotBegun(e.Task) })
		default:
			m.steps[e.Task] = true
			m.postAfter(m.jitter(), sector.TaskBegun{Sector: number, Task: e.Task, Session: e.Worker, Run: e.Action != placement.DoPrepare})
		}
	}
}

// connect is WorkerConnect.
func (m *miner) connect(b *box) {
	if m.links[b.session] != nil {
		return
	}
	l := &link{box: b, session: b.session, healthy: true}
	l.first, m.links[l.session] = l.describe(), l
	attached := sector.WorkerAttached{Session: l.session, Machine: b.machine, Name: b.name, Stock: b.stock, Report: b.report()}
	if !b.stock {
		attached.Repo = "repo"
	}
	b.hear()
	m.postAfter(m.jitter(), attached)
}

func (m *miner) admit(e sector.Admit) {
	l := m.links[e.Session]
	m.logf("%s attaches; stock: %t", l.name, l.stock)
	l.admitted = true
	m.schedule(func(core *placement.Core) {
		core.DropWorker(e.Replaces)
		core.AddWorker(e.Session, l.first)
		for _, task := range e.Adopted {
			core.Adopt(e.Session, task, task.Sector.ID.Number)
		}
	})
	m.spawn(func() {
		for m.sleep(heartbeat); m.alive() && m.links[l.session] == l; m.sleep(heartbeat) {
			m.check(l)
		}
	})
}

func (m *miner) checkWorker(session uuid.UUID) {
	if l := m.links[session]; l != nil && l.admitted {
		m.spawn(func() { m.check(l) })
	}
}

var errOtherSession = errors.New("another session answered")

// check is a heartbeat. Its report is a little old when it arrives.
func (m *miner) check(l *link) {
	if l.checking {
		return
	}
	l.checking = true
	defer func() { l.checking = false }()
	var report sector.Report
	err := l.exchange(m, 0, func() error {
		if l.box.session != l.session {
			return errOtherSession
		}
		report = l.report()
		return nil
	})
	if err == nil && m.unlucky() {
		m.sleep(m.upTo(heartbeat / 2))
	}
	l.healthy = err == nil
	switch {
	case err == nil:
		l.hear()
		m.post(sector.WorkerReported{Session: l.session, Report: report})
		m.schedule(func(core *placement.Core) { core.CheckPassed(l.session, l.describe()) })
	case errors.Is(err, errOtherSession):
		m.schedule(func(core *placement.Core) { core.DropWorker(l.session) })
	default:
		m.schedule(func(core *placement.Core) { core.CheckFailed(l.session, placement.ErrSilent) })
	}
}

func (l *link) describe() placement.Description {
	return placement.Description{
		Info:  storiface.WorkerInfo{Hostname: l.name, Resources: storiface.WorkerResources{MemPhysical: 1 << 40, CPUs: uint64(l.threads)}},
		Tasks: l.tasks, Paths: l.pathIDs(), Machine: l.machine, Stock: l.stock, Cordoned: l.unconfirmed > 0,
	}
}

func (b *box) pathIDs() (ids []storiface.PathID) {
	for _, d := range b.disks {
		ids = append(ids, d.config.ID)
	}
	slices.Sort(ids)
	return ids
}

func (b *box) report() sector.Report {
	report := sector.Report{Asked: b.now(), Paths: b.pathIDs()}
	for _, c := range b.calls {
		live := storiface.LiveCall{ID: storiface.CallID{Sector: sectorID(c.number), ID: c.id}, Done: c.over}
		if c.inChild {
			live.Started, live.Elapsed = epoch.Add(c.began), time.Duration(b.elapsed-c.began)
		}
		if !b.stock {
			report.Calls = append(report.Calls, live)
		}
	}
	return report
}
