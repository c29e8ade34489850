package workers

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A stock worker takes no key for a call, lists none and stops none. If a start
// gets no reply, the one way to know that the call is not running is to see the
// worker idle. So the attempt stands, and the worker gets no new sectors, until it is.

// transitTime is how long a request that got no reply may still be on its way.
const transitTime = 30 * time.Second

var unconfirmed = journal.Result{Failure: &storiface.CallError{
	Code: storiface.ErrTempWorkerRestart, Message: "its start got no reply, and the worker has been idle since",
}}

// checkSameProcess keeps a start from reaching a stock worker's next process at
// the same address, where it would go on after its session's tasks were repeated.
func (l *link) checkSameProcess(ctx context.Context) error {
	if !l.stock.Load() {
		return nil
	}
	session, err := l.work.ProcessSession(ctx)
	if err == nil && session != l.session {
		err = scheduler.ErrWorkerGone
	}
	if err != nil {
		l.fleet.Scheduler.CheckWorker(l.session)
	}
	return err
}

func (f *Fleet) expectUnconfirmed(l *link, call Call) *pending {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.register(l, storiface.CallID{Sector: call.Sector, ID: uuid.New()}, call)
	p.unconfirmed = true
	l.endWhenQuiet(p)
	return p
}

// RecallGivenUp notes a call that was given up on a stock worker, perhaps by an
// earlier miner process. Its ID is zero if its start got no reply.
func (f *Fleet) RecallGivenUp(session uuid.UUID, id storiface.CallID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if id.ID == uuid.Nil {
		id.ID = uuid.New()
	}
	if l := f.links[session]; l != nil && f.pending[id] == nil {
		p := f.register(l, id, Call{Task: uuid.New()})
		p.unwanted = true
		l.endWhenQuiet(p)
	}
}

// Awaits reports whether a task has a call whose result has not come.
func (f *Fleet) Awaits(task uuid.UUID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byTask[task] != nil
}

// endWhenQuiet ends a call that may not exist, once the worker has none at all.
// Its goroutines end with the call or the link.
func (l *link) endWhenQuiet(p *pending) {
	log.Warnw("a call may or may not be running: the worker takes no new sectors until that is known", "name", l.info.Hostname, "sector", p.id.Sector.Number)
	l.doubts.Add(1)
	ctx, cancel := context.WithCancel(l.fleet.lifetime)
	go func() {
		select {
		case <-p.done:
		case <-l.closed:
		}
		cancel()
		l.doubts.Add(-1)
		l.fleet.Scheduler.CheckWorker(l.session)
	}()
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(transitTime):
				if l.work.WaitQuiet(ctx) == nil {
					l.fleet.end(p, unconfirmed)
				}
			}
		}
	}()
}

// stockReport puts together what Lotus's methods tell.
func (l *link) stockReport(ctx context.Context) (storiface.WorkerReport, error) {
	host, _, _ := net.SplitHostPort(l.address) // without a port, the name alone tells machines apart
	box := l.info.Resources
	report := storiface.WorkerReport{
		Machine: uuid.NewSHA1(uuid.NameSpaceDNS, []byte(l.info.Hostname+"@"+host)),
		MemUsed: box.MemUsed, MemSwapUsed: box.MemSwapUsed,
	}
	for i, model := range box.GPUs {
		report.GPUs = append(report.GPUs, storiface.GPU{UUID: fmt.Sprintf("#%d", i), Model: model})
	}
	tasks, err := l.control.TaskTypes(ctx)
	if err != nil {
		return report, err
	}
	report.Tasks = slices.Sorted(maps.Keys(tasks))
	paths, err := l.control.Paths(ctx)
	for _, path := range paths {
		report.Paths = append(report.Paths, path.ID)
	}
	return report, err
}
