package paths

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// tellLimit bounds the calls to the index that follow work which has already ended.
const tellLimit = 5 * time.Second

// ReportHealth sends every path's space, or its failure, to the index, and sweeps the path. It
// also takes up the paths that were away at the start. A path that fails is no error of the caller's.
func (l *Local) ReportHealth(ctx context.Context) error {
	var jobs []func(context.Context) error
	for _, p := range l.attachedPaths() {
		jobs = append(jobs, func(ctx context.Context) error {
			return cmp.Or(l.announceIfBack(ctx, p), l.report(ctx, p, true))
		})
	}
	for dir := range l.Awaited() {
		jobs = append(jobs, func(ctx context.Context) error {
			l.tryAwaited(ctx, dir)
			return nil
		})
	}
	return l.runReports(ctx, jobs)
}

// reportSpace is ReportHealth without the rest. Call it after work that has taken or freed space.
func (l *Local) reportSpace(ctx context.Context) error {
	return l.reportSpaceOn(ctx, l.attachedPaths())
}

// reportReserved tells the miner of new reservations, among which may be nil. Until it has seen
// a task's room in a report, it cannot know whether the report after the task is a new one.
func (l *Local) reportReserved(ctx context.Context, reserved []*reservation) {
	var paths []*localPath
	for _, r := range reserved {
		if r != nil && !slices.Contains(paths, r.path) {
			paths = append(paths, r.path)
		}
	}
	l.tellIndex(ctx, func(ctx context.Context) error { return l.reportSpaceOn(ctx, paths) })
}

func (l *Local) reportSpaceOn(ctx context.Context, paths []*localPath) error {
	var jobs []func(context.Context) error
	for _, p := range paths {
		jobs = append(jobs, func(ctx context.Context) error { return l.report(ctx, p, false) })
	}
	return l.runReports(ctx, jobs)
}

// runReports runs jobs at once. Those that outlast ctx are left to Close.
func (l *Local) runReports(ctx context.Context, jobs []func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.open, func() { cancel(errClosed) })()
	results := make(chan error, len(jobs))
	for _, job := range jobs {
		if l.open.Err() != nil || !l.reports.TryAcquire(1) {
			return errClosed
		}
		go func() {
			defer l.reports.Release(1)
			results <- job(ctx)
		}()
	}
	var errs []error
	for range jobs {
		select {
		case err := <-results:
			errs = append(errs, err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return oneline.Join(errs...)
}

func (l *Local) report(ctx context.Context, p *localPath, sweep bool) error {
	if p.withdrawn.Load() {
		return nil
	}
	if err := p.reporting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.reporting.Release(1)
	// The files come first: the miner takes a healthy path to lack what it has not declared.
	var scanErr error
	if p.unscanned.Load() && !p.unannounced.Load() && p.checkInReach() == nil {
		scanErr = p.mount.attend(ctx, slowLimit, func(ctx context.Context) error { return l.declareAll(ctx, p) })
		if isSilence(scanErr) {
			scanErr = nil
		}
	}
	health, err := l.health(p)
	// A path that is only slow keeps its last report.
	if silent, ok := errors.AsType[*silentError](err); ok && silent.silence < hangLimit && !p.reportedFailing.Load() {
		return scanErr
	}
	// One that is back stays failing until it has been announced.
	if err == nil && p.unannounced.Load() {
		return nil
	}
	if err := cmp.Or(scanErr, l.reportHealth(ctx, p, health)); err != nil {
		return err
	}
	if sweep && health.Err == "" && !health.Stat.Unscanned {
		p.tidy(ctx, func(ctx context.Context) { l.sweep(ctx, p) })
	}
	return nil
}

// health measures a path for the index. The error is also in the report.
func (l *Local) health(p *localPath) (storiface.HealthReport, error) {
	report, err := look(p.mount, slowLimit, func() (storiface.HealthReport, error) {
		space, err := l.measure(p)
		if err == nil {
			others := p.otherSigners(storiface.FTAll)
			space.SharedWith = sectorfile.JoinPathIDs(others[:min(len(others), sectorfile.MaxSharers)])
		}
		return storiface.HealthReport{Stat: space.FsStat, Reservations: space.counted[p].bySector()}, err
	})
	if err != nil {
		report = storiface.HealthReport{Stat: storiface.FsStat{Capacity: 1}, Err: err.Error()}
	}
	report.Stat.Unscanned = p.unscanned.Load()
	return report, err
}

func (l *Local) reportHealth(ctx context.Context, p *localPath, health storiface.HealthReport) error {
	p.logCondition(health)
	err := l.peers.Index.StorageReportHealth(ctx, p.id, health)
	// A report whose reply was lost may have arrived.
	if failing := health.Err != ""; failing || err == nil {
		p.reportedFailing.Store(failing)
	}
	return err
}

// A condition is what the log has last said of a path.
type condition = int32

const (
	inService condition = iota
	unwritable
	lost
)

// logCondition logs each change, and not each report.
func (p *localPath) logCondition(health storiface.HealthReport) {
	switch {
	case health.Err != "":
		if p.logged.Swap(lost) != lost {
			log.Errorw("a path is lost, and its files are out of reach", "path", p.id, "dir", p.dir, "error", health.Err)
		}
	case health.Stat.Unwritable != "":
		if p.logged.Swap(unwritable) != unwritable {
			log.Warnw("a path gets no new files", "path", p.id, "dir", p.dir, "error", health.Stat.Unwritable)
		}
	case p.logged.Swap(inService) != inService:
		log.Infow("a path is back in service", "path", p.id, "dir", p.dir)
	}
}

// tellIndex tells the index of something that has happened, even if ctx has ended.
// A failure is only logged: the next heartbeat or Announce makes up for it.
func (l *Local) tellIndex(ctx context.Context, tell func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tellLimit)
	defer cancel()
	if err := tell(ctx); err != nil {
		log.Debugw("cannot update the index", "error", err)
	}
}
