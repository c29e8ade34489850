package paths

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// openListed opens the paths of storage.json. One that cannot be opened costs only itself: it
// is attached as failing if the repo knows its ID, and is otherwise awaited until it can be read.
func (l *Local) openListed() {
	configs, errs := ReadEach(l.listed, readAttached)
	// A path that is there goes first, since it may have moved from the directory of one that is not.
	for i, dir := range l.listed {
		if errs[i] == nil {
			errs[i] = l.addAtStart(newPath(dir, configs[i]))
		}
	}
	known := KnownPaths(l.repo)
	for i, dir := range l.listed {
		if errs[i] == nil {
			continue
		}
		if config, ok := known[dir]; !ok || l.addAtStart(newPath(dir, config)) != nil {
			l.noteAwaited(dir, errs[i])
		}
	}
	// Announce tells the miner and the log of those that fail.
	inParallel(l.paths, func(p *localPath) (struct{}, error) { return struct{}{}, l.prepare(p) })
	l.rememberPaths()
}

func (l *Local) addAtStart(p *localPath) error {
	err := checkDistinct(p, l.paths)
	if err == nil {
		l.paths = append(l.paths, p)
	}
	return err
}

// prepare readies a path for use, the first time that it is in reach. It reads the
// settings, and deletes what an earlier process has left that cannot be resumed.
func (l *Local) prepare(p *localPath) error {
	if p.unprepared.Load() == nil {
		return p.checkInReach()
	}
	err := p.mount.attend(context.Background(), slowLimit, func(context.Context) error {
		if err := p.reload(readAttached); err != nil {
			return err
		}
		logWarnings(PathWarnings(p.dir))
		l.discardPartials(p, func(d partial) bool { return d.source == "" })
		l.discardPartialUploads(p)
		return p.locateFilesystem()
	})
	if err != nil {
		p.unprepared.Store(&pathFault{err})
		return err
	}
	p.unprepared.Store(nil)
	return nil
}

// checkDistinct refuses a path that is among the others, under this or any other name.
func checkDistinct(p *localPath, others []*localPath) error {
	for _, other := range others {
		switch {
		case other.dir == p.dir:
			return fmt.Errorf("%s is attached already", p.dir)
		case other.id == p.id:
			return fmt.Errorf("%s is path %s, which is attached already as %s", p.dir, p.id, other.dir)
		}
	}
	return nil
}

// Attach adds the path in an absolute directory to the index and to storage.json.
func (l *Local) Attach(ctx context.Context, dir string) error {
	dir, err := resolveDir(dir)
	if err != nil {
		return err
	}
	mountAt(dir).forgetSilence() // it may have been mounted anew
	config, err := Read(dir, func(dir string) (storiface.PathConfig, error) {
		config, err := ReadPathConfig(dir)
		if err == nil && config.CanSeal {
			err = CheckWritable(dir, config)
		}
		return config, err
	})
	if err != nil {
		return err
	}
	return l.add(ctx, newPath(dir, config))
}

// add announces a new path, and lists it if the miner has taken it.
func (l *Local) add(ctx context.Context, p *localPath) error {
	done, err := l.beginAdding(p)
	if err != nil {
		return err
	}
	defer done()
	// Its ID may have been edited since it was attached under another name.
	if other, err := l.pathIn(p.dir); err == nil {
		return fmt.Errorf("%s is path %s, which is attached already as %s", p.dir, p.id, other.dir)
	}
	if err := l.prepare(p); err != nil {
		return err
	}
	if err = l.announce(ctx, p); err == nil {
		err = l.setListed(p.dir, p, true)
	}
	if err != nil {
		l.tellIndex(ctx, func(ctx context.Context) error { return l.withdraw(ctx, p) })
		return err
	}
	l.rememberPaths()
	return nil
}

// beginAdding keeps a path's ID and directory from being attached by anyone else until done is called.
func (l *Local) beginAdding(p *localPath) (done func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := checkDistinct(p, slices.Concat(l.paths, l.adding)); err != nil {
		return nil, err
	}
	l.adding = append(l.adding, p)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.adding = slices.DeleteFunc(l.adding, func(other *localPath) bool { return other == p })
	}, nil
}

// Awaited says why each directory of storage.json that has never been readable is not a path yet.
func (l *Local) Awaited() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.awaited)
}

func (l *Local) noteAwaited(dir string, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, logged := l.awaited[dir]
	if !slices.Contains(l.listed, dir) {
		return
	}
	l.awaited[dir] = problem.Error()
	if !logged {
		log.Errorw("a path is left out until it can be read", "dir", dir, "listed in", filepath.Join(l.repo, repoConfigName), "error", problem)
	}
}

// tryAwaited attaches an awaited directory if it has become readable.
func (l *Local) tryAwaited(ctx context.Context, dir string) {
	config, err := Read(dir, readAttached)
	if err == nil {
		err = l.add(ctx, newPath(dir, config))
	}
	if err == nil {
		log.Infow("a path that was left out is attached", "dir", dir, "path", config.ID)
	} else if _, awaited := l.Awaited()[dir]; awaited {
		l.noteAwaited(dir, err)
	}
}

// pathIn returns the attached path in a directory, under whichever name.
func (l *Local) pathIn(dir string) (*localPath, error) {
	dir, err := resolveDir(dir)
	if err != nil {
		return nil, err
	}
	paths := l.attachedPaths()
	at := slices.IndexFunc(paths, func(p *localPath) bool { return p.dir == dir })
	if at < 0 {
		if info, err := Read(dir, os.Stat); err == nil {
			same, _ := inParallel(paths, func(p *localPath) (bool, error) {
				other, err := Read(p.dir, os.Stat)
				return err == nil && os.SameFile(info, other), err
			})
			at = slices.Index(same, true)
		}
	}
	if at < 0 {
		return nil, fmt.Errorf("%s is not attached", dir)
	}
	return paths[at], nil
}

// OnlyCopies lists the sectors that would have a file on no attached path, were this host to detach a directory.
func (l *Local) OnlyCopies(ctx context.Context, dir string) ([]abi.SectorID, error) {
	if l.isAwaited(dir) {
		return nil, errors.New("it has never been readable")
	}
	p, err := l.pathIn(dir)
	if err != nil {
		return nil, err
	}
	declared, err := l.peers.Index.StorageList(ctx)
	if err != nil || len(declared[p.id]) == 0 {
		return nil, err
	}
	info, err := l.peers.Index.StorageInfo(ctx, p.id)
	if err != nil || slices.ContainsFunc(info.URLs, func(host string) bool { return host != l.url && l.peers.Serves(ctx, host, p.id) }) {
		return nil, err
	}
	elsewhere := map[abi.SectorID]storiface.SectorFileType{}
	for id, decls := range declared {
		for _, decl := range decls {
			if id != p.id {
				elsewhere[decl.SectorID] |= decl.SectorFileType
			}
		}
	}
	var sectors []abi.SectorID
	for _, decl := range declared[p.id] {
		if decl.SectorFileType&^elsewhere[decl.SectorID] != storiface.FTNone {
			sectors = append(sectors, decl.SectorID)
		}
	}
	return sectors, nil
}

// Detach takes an idle path out of the index and of storage.json. Its files stay, and it need not be in reach.
func (l *Local) Detach(ctx context.Context, dir string) error {
	if l.isAwaited(dir) {
		return l.setListed(filepath.Clean(dir), nil, false)
	}
	p, err := l.pathIn(dir)
	if err != nil {
		return err
	}
	p.announcing.Lock()
	defer p.announcing.Unlock()
	if p.users.Load() > 0 || len(p.reserved()) > 0 {
		return fmt.Errorf("%s is in use: detach it once its tasks have ended", dir)
	}
	if err := l.setListed(p.dir, p, false); err != nil {
		return err
	}
	if err := l.withdraw(ctx, p); err != nil {
		p.withdrawn.Store(false)
		return oneline.Join(err, l.setListed(p.dir, p, true))
	}
	l.rememberPaths()
	return nil
}

func (l *Local) isAwaited(dir string) bool {
	_, awaited := l.Awaited()[filepath.Clean(dir)]
	return awaited
}

// DetachAll takes every path out of the index until the next Announce. They
// stay in storage.json.
func (l *Local) DetachAll(ctx context.Context) error {
	var errs []error
	for _, p := range l.attachedPaths() {
		errs = append(errs, l.withdraw(ctx, p))
	}
	return oneline.Join(errs...)
}

// setListed puts a directory and its path into storage.json and the host's paths, or takes them out. An awaited one has no path.
func (l *Local) setListed(dir string, p *localPath, listed bool) error {
	l.editing.Lock()
	defer l.editing.Unlock()
	dirs := slices.Clone(l.listed)
	paths := slices.DeleteFunc(slices.Clone(l.attachedPaths()), func(other *localPath) bool { return other == p })
	if listed {
		dirs, paths = distinct(append(dirs, dir)), append(paths, p)
	} else {
		dirs = slices.DeleteFunc(dirs, func(other string) bool { return other == dir })
	}
	if !slices.Equal(dirs, l.listed) {
		if err := WriteRepoConfig(l.repo, dirs); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed, l.paths = dirs, paths
	delete(l.awaited, dir)
	return nil
}
