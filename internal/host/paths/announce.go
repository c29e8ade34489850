package paths

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// tellLimit bounds the calls to the index that follow work which has already ended.
const tellLimit = 5 * time.Second

// Announce attaches every path to the index and declares its files. It can be
// repeated. A path that cannot be read is attached as failing, and ReportHealth
// declares its files once it is back.
func (l *Local) Announce(ctx context.Context) error {
	l.editing.Lock()
	defer l.editing.Unlock()
	// This may be another miner, of another release.
	l.lacksCallState.Store(false)
	l.lacksBatches.Store(false)
	var errs []error
	for _, p := range l.attachedPaths() {
		errs = append(errs, l.announce(ctx, p))
	}
	return oneline.Join(errs...)
}

func (l *Local) announce(ctx context.Context, p *localPath) error {
	earlier := l.otherHosts(ctx, p)
	if err := l.checkNotClone(ctx, p, earlier); err != nil {
		return err
	}
	p.confirmedSignatures.Clear()
	l.dropCopiedSignatures(ctx, p)
	p.withdrawn.Store(false)
	p.markUnscanned()
	if err := l.attach(ctx, p); err != nil {
		return err
	}
	// Of two hosts that attach at once, the later one asks.
	meanwhile := slices.DeleteFunc(slices.Clone(l.otherHosts(ctx, p)), func(host string) bool { return slices.Contains(earlier, host) })
	if err := l.checkNotClone(ctx, p, meanwhile); err != nil {
		return oneline.Join(err, l.withdraw(ctx, p))
	}
	return l.report(ctx, p, false)
}

func (l *Local) attach(ctx context.Context, p *localPath) error {
	health := l.health(p)
	info := storiface.StorageInfo{PathConfig: p.config(), URLs: []string{l.url}}
	if err := l.peers.Index.StorageAttach(ctx, info, health.Stat); err != nil {
		return fmt.Errorf("attaching %s: %w", p.dir, err)
	}
	if health.Err != "" {
		return l.reportHealth(ctx, p, health)
	}
	return nil
}

func (l *Local) reportHealth(ctx context.Context, p *localPath, health storiface.HealthReport) error {
	err := l.peers.Index.StorageReportHealth(ctx, p.id, health)
	// A report whose reply was lost may have arrived.
	if failing := health.Err != ""; failing || err == nil {
		p.reportedFailing.Store(failing)
	}
	return err
}

func (l *Local) withdraw(ctx context.Context, p *localPath) error {
	p.withdrawn.Store(true)
	return l.peers.Index.StorageDetach(ctx, p.id, l.url)
}

func (l *Local) dropIfGone(ctx context.Context, p *localPath, file sectorfile.ID) error {
	if !absent(file.In(p.dir)) {
		return nil
	}
	if err := p.checkMounted(); err != nil {
		return err
	}
	return l.drop(ctx, p, file)
}

func (l *Local) drop(ctx context.Context, p *localPath, file sectorfile.ID) error {
	return l.peers.Index.StorageDropSector(ctx, p.id, file.Sector, file.Type)
}

// declare lists one file in the index. If the miner has restarted and forgotten the path, it attaches the path first.
func (l *Local) declare(ctx context.Context, p *localPath, file sectorfile.ID, primary bool) error {
	p.trySign(file.Type)
	declare := func() error {
		return l.peers.Index.StorageDeclareSector(ctx, p.id, file.Sector, file.Type, primary)
	}
	err := declare()
	if err != nil && !p.withdrawn.Load() && l.attach(ctx, p) == nil {
		err = declare()
	}
	if err != nil {
		return fmt.Errorf("declaring %s: %w", file, err)
	}
	return nil
}

// Redeclare reads a path's settings and files again; with a nil id, every
// path's. dropMissing has the index forget the files that are no longer there.
func (l *Local) Redeclare(ctx context.Context, id *storiface.PathID, dropMissing bool) error {
	l.editing.Lock()
	defer l.editing.Unlock()
	paths := l.attachedPaths()
	if id != nil {
		paths = []*localPath{l.path(cleanID(*id))}
		if paths[0] == nil {
			return fmt.Errorf("no path %q is attached to this host", *id)
		}
	}
	var errs []error
	for _, p := range paths {
		errs = append(errs, l.redeclare(ctx, p, dropMissing))
	}
	return oneline.Join(errs...)
}

func (l *Local) redeclare(ctx context.Context, p *localPath, dropMissing bool) error {
	if err := p.reload(); err != nil {
		return err
	}
	if err := l.announce(ctx, p); err != nil || !dropMissing {
		return err
	}
	declared, err := l.peers.Index.StorageList(ctx)
	if err != nil {
		return err
	}
	return forEachFile(declared[p.id], func(file sectorfile.ID) error { return l.dropIfGone(ctx, p, file) })
}

// ReportHealth sends every path's space, or its failure, to the index, and sweeps
// the path. A mount that hangs holds up neither the other paths nor, past ctx, the caller.
func (l *Local) ReportHealth(ctx context.Context) error { return l.reportAll(ctx, true) }

// reportSpace is ReportHealth without the sweep. Call it after work that has taken or freed space.
func (l *Local) reportSpace(ctx context.Context) error { return l.reportAll(ctx, false) }

func (l *Local) reportAll(ctx context.Context, sweep bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.open, func() { cancel(errClosed) })()
	paths := l.attachedPaths()
	results := make(chan error, len(paths))
	for _, p := range paths {
		if l.open.Err() != nil || !l.reports.TryAcquire(1) {
			return errClosed
		}
		go func() {
			defer l.reports.Release(1)
			results <- l.report(ctx, p, sweep)
		}()
	}
	var errs []error
	for range paths {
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
	if p.unscanned.Load() && p.checkMounted() == nil {
		scanErr = l.declareAll(ctx, p)
	}
	health := l.health(p)
	if err := cmp.Or(scanErr, l.reportHealth(ctx, p, health)); err != nil {
		return err
	}
	if sweep && health.Err == "" && !health.Stat.Unscanned {
		l.sweep(ctx, p)
	}
	return nil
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
