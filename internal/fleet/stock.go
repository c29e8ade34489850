package fleet

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/storiface"
)

// A stock worker takes no key for a call, lists none and stops none. If a start
// gets no reply, the one way to know that the call is not running is to see the
// worker idle. So the attempt stands, and the worker gets no new sectors, until it is.

// transitTime is how long a request that got no reply may still be on its way.
const transitTime = 30 * time.Second

var unconfirmed = calls.Result{Failure: &storiface.CallError{
	Code: storiface.ErrTempWorkerRestart, Message: "its start got no reply, and the worker has been idle since",
}}

func (f *Fleet) expectUnconfirmed(l *link, call Call) *pending {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.register(l, storiface.CallID{Sector: call.Sector, ID: uuid.New()}, call)
	p.unconfirmed = true
	l.endWhenQuiet(p)
	return p
}

// endWhenQuiet ends an unconfirmed call once the worker has no call at all. Its
// goroutine ends with the link.
func (l *link) endWhenQuiet(p *pending) {
	log.Warnw("a start got no reply: the worker takes no new sectors until it has been idle", "name", l.info.Hostname, "sector", p.id.Sector.Number)
	l.doubts.Add(1)
	go func() {
		defer l.fleet.Scheduler.CheckWorker(l.session)
		defer l.doubts.Add(-1)
		for {
			select {
			case <-time.After(transitTime):
			case <-l.closed:
				return
			}
			if l.work.WaitQuiet(l.fleet.lifetime) == nil {
				l.fleet.end(p, unconfirmed)
				return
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
