package paths

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// Announce attaches every path to the index and declares its files. It can be
// repeated. A path that cannot be read is attached as failing, and ReportHealth
// declares its files once it is back.
func (l *Local) Announce(ctx context.Context) error {
	// This may be another miner, of another release.
	l.lacksCallState.Store(false)
	l.lacksBatches.Store(false)
	return l.announceEach(l.attachedPaths(), func(p *localPath) error { return l.announce(ctx, p) })
}

// announceEach runs a function on all paths at once, but for those that have been detached meanwhile.
func (l *Local) announceEach(paths []*localPath, announce func(*localPath) error) error {
	_, errs := inParallel(paths, func(p *localPath) (_ struct{}, err error) {
		p.announcing.Lock()
		defer p.announcing.Unlock()
		if l.path(p.id) == p {
			err = announce(p)
		}
		return struct{}{}, err
	})
	return oneline.Join(errs...)
}

// announceIfBack makes up for an announcement that a path has missed.
func (l *Local) announceIfBack(ctx context.Context, p *localPath) error {
	if !p.unannounced.Load() {
		return nil
	}
	return l.announceEach([]*localPath{p}, func(p *localPath) error {
		if p.withdrawn.Load() || l.prepare(p) != nil {
			return nil
		}
		l.rememberPaths()
		// The hosts that attached while it was away could not compare their directory with this one.
		info, _ := l.peers.Index.StorageInfo(ctx, p.id) // a path that is not attached has no hosts
		err := l.checkNotClone(ctx, p, slices.DeleteFunc(slices.Clone(info.URLs), func(host string) bool { return host == l.url }))
		if err != nil {
			log.Errorw("a path that has come back is left out", "error", err)
			return l.withdraw(ctx, p)
		}
		return l.announce(ctx, p)
	})
}

func (l *Local) announce(ctx context.Context, p *localPath) error {
	if l.prepare(p) != nil {
		p.unannounced.Store(true)
		p.withdrawn.Store(false)
		p.markUnscanned()
		return l.attach(ctx, p)
	}
	earlier := l.otherHosts(ctx, p)
	if err := l.checkNotClone(ctx, p, earlier); err != nil {
		return err
	}
	p.confirmedSignatures.Clear()
	p.tidy(ctx, func(ctx context.Context) { l.dropCopiedSignatures(ctx, p) })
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
	p.unannounced.Store(false)
	return l.report(ctx, p, false)
}

func (l *Local) attach(ctx context.Context, p *localPath) error {
	health, _ := l.health(p) // the report has the error
	info := storiface.StorageInfo{PathConfig: p.config(), URLs: []string{l.url}}
	if err := l.peers.Index.StorageAttach(ctx, info, health.Stat); err != nil {
		return fmt.Errorf("attaching %s: %w", p.dir, err)
	}
	if health.Err != "" {
		return l.reportHealth(ctx, p, health)
	}
	return nil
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
	// The mount may have come back between the two looks.
	if !absent(file.In(p.dir)) {
		return nil
	}
	return l.drop(ctx, p, file)
}

func (l *Local) drop(ctx context.Context, p *localPath, file sectorfile.ID) error {
	return l.peers.Index.StorageDropSector(ctx, p.id, file.Sector, file.Type)
}

// declare lists one file in the index. If the miner has restarted and forgotten the path, it attaches the path first.
func (l *Local) declare(ctx context.Context, p *localPath, file sectorfile.ID, primary bool) error {
	p.trySign(file.Type)
	p.noteChanged(file.In(p.dir))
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
	paths := l.attachedPaths()
	if id != nil {
		paths = []*localPath{l.path(cleanID(*id))}
		if paths[0] == nil {
			return fmt.Errorf("no path %q is attached to this daemon", *id)
		}
	}
	defer l.rememberPaths()
	return l.announceEach(paths, func(p *localPath) error { return l.redeclare(ctx, p, dropMissing) })
}

func (l *Local) redeclare(ctx context.Context, p *localPath, dropMissing bool) error {
	// The operator may have mended it.
	p.mount.forgetSilence()
	p.writeFailure.Store(nil)
	p.usage.distrust()
	err := p.ask(slowLimit, func() error {
		logWarnings(PathWarnings(p.dir))
		return p.reload(ReadPathConfig)
	})
	if err != nil {
		return err
	}
	if err := l.announce(ctx, p); err != nil || !dropMissing {
		return err
	}
	declared, err := l.peers.Index.StorageList(ctx)
	if err != nil {
		return err
	}
	return p.mount.attend(ctx, slowLimit, func(ctx context.Context) error {
		return forEachFile(declared[p.id], func(file sectorfile.ID) error { return l.dropIfGone(ctx, p, file) })
	})
}
