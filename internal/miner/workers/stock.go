package workers

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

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

// AwaitQuiet returns once a request that got no reply has had time to arrive, and a stock worker has
// then been without any call. With cordon, the worker gets no new sectors meanwhile. It fails only when ctx ends.
func (f *Fleet) AwaitQuiet(ctx context.Context, session uuid.UUID, cordon bool) error {
	l, err := f.link(session)
	if err != nil {
		return nil // its calls have ended with its process
	}
	if cordon {
		l.unconfirmed.Add(1)
		defer f.Scheduler.CheckWorker(session)
		defer l.unconfirmed.Add(-1)
	}
	f.Scheduler.CheckWorker(session)
	for timing.Pause(ctx, sector.TransitTime) {
		if l.work.WaitQuiet(ctx) == nil {
			return nil
		}
	}
	return ctx.Err()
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
