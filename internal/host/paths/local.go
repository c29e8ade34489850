package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	defaultFetchLimit = 5
	// closeLimit is how long Close waits for a mount that hangs, since nothing can interrupt that.
	closeLimit = 2 * time.Second
	// allReports is more reports than ever run at once.
	allReports = math.MaxInt64
)

var errClosed = errors.New("this host's paths are closed")

// Config says where a host's paths are listed, and how it meets the cluster.
type Config struct {
	// Repo is the directory that has storage.json.
	Repo string
	// URL is where peers find this host's Handler, ending in /remote.
	URL   string
	Peers transfer.Peers
	// FetchLimit caps the transfers that run at once. Zero means 5.
	FetchLimit int
	Prover     Prover
	// Permit, if set, is asked before a file is replaced or deleted. It fails once
	// another host has taken these paths over.
	Permit func() error
}

// Local is the paths of one host. Its methods are safe for concurrent use.
type Local struct {
	repo, url string
	peers     transfer.Peers
	prover    Prover
	permit    func() error
	// owner marks this repo's downloads and fences.
	owner string

	fetched, served atomic.Int64
	// lacksCallState is set once the miner has shown that it cannot tell which calls count.
	lacksCallState atomic.Bool
	// lacksBatches is set once the miner has shown that it takes declarations only one by one.
	lacksBatches atomic.Bool

	// open ends with Close, which then takes all of reports. Each report's goroutine holds one.
	open    context.Context
	stop    context.CancelFunc
	reports *semaphore.Weighted

	fetchSlots *semaphore.Weighted
	// writers keeps two tasks of this host from fetching or creating one file.
	writers sectorfile.Locks
	// allocating makes measuring the paths and reserving on one a single step.
	allocating sync.Mutex
	// editing orders the changes to the set of paths.
	editing sync.Mutex

	mu    sync.Mutex
	paths []*localPath
}

// Open reads a repo's paths and deletes the downloads that cannot be resumed, so
// no other process may be using the repo. It talks to nobody.
func Open(config Config) (*Local, error) {
	if config.FetchLimit < 0 {
		return nil, errors.New("the fetch limit cannot be negative")
	}
	repo, err := filepath.Abs(config.Repo)
	if err != nil {
		return nil, err
	}
	dirs, err := ReadRepoConfig(repo)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // without one, the repo alone tells owners apart
	l := &Local{
		repo: repo, url: config.URL, peers: config.Peers, prover: config.Prover, permit: config.Permit,
		owner:      fmt.Sprintf("%016x", xxh3.HashString(host+":"+repo)),
		fetchSlots: semaphore.NewWeighted(int64(cmp.Or(config.FetchLimit, defaultFetchLimit))),
	}
	l.open, l.stop = context.WithCancel(context.Background())
	l.reports = semaphore.NewWeighted(allReports)
	if l.permit == nil {
		l.permit = func() error { return nil }
	}
	l.peers.Received = &l.fetched
	for _, dir := range dirs {
		p, err := l.openNew(dir)
		if err != nil {
			return nil, fmt.Errorf("%w (it is listed in %s)", err, filepath.Join(repo, repoConfigName))
		}
		l.discardPartials(p, func(d partial) bool { return d.source == "" })
		l.discardPartialUploads(p)
		l.paths = append(l.paths, p)
	}
	return l, nil
}

// Close ends the reports and sweeps that have outlasted their callers, and waits
// for them. None starts afterwards. It changes neither the index nor any file.
func (l *Local) Close() {
	if l.open.Err() != nil {
		return
	}
	l.stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	if err := l.reports.Acquire(ctx, allReports); err != nil {
		log.Warnw("a path does not answer, and is left as it is", "waited", closeLimit)
	}
}

// openNew opens a path that is not attached yet, under this or any other name.
func (l *Local) openNew(dir string) (*localPath, error) {
	p, err := openPath(dir)
	if err != nil {
		return nil, err
	}
	for _, other := range l.attachedPaths() {
		switch {
		case other.dir == dir:
			return nil, fmt.Errorf("%s is attached already", dir)
		case other.id == p.id || osfile.Same(other.dir, dir):
			return nil, fmt.Errorf("%s is path %s, which is attached already as %s", dir, p.id, other.dir)
		}
	}
	return p, nil
}

// attachedPaths returns the paths in a slice that nobody changes.
func (l *Local) attachedPaths() []*localPath {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paths
}

// path returns nil unless this host has the path.
func (l *Local) path(id storiface.PathID) *localPath {
	for _, p := range l.attachedPaths() {
		if p.id == id {
			return p
		}
	}
	return nil
}

// Paths lists the host's paths, without touching them.
func (l *Local) Paths() []storiface.StoragePath {
	paths := []storiface.StoragePath{}
	for _, p := range l.attachedPaths() {
		config := p.config()
		paths = append(paths, storiface.StoragePath{
			ID: p.id, LocalPath: p.dir, Weight: config.Weight, CanSeal: config.CanSeal, CanStore: config.CanStore,
		})
	}
	return paths
}

// Dirs gives the directory of each of the host's paths.
func (l *Local) Dirs() map[storiface.PathID]string {
	dirs := map[storiface.PathID]string{}
	for _, p := range l.attachedPaths() {
		dirs[p.id] = p.dir
	}
	return dirs
}

// Traffic is the bytes that this host has read from others, and sent to them, since Open.
func (l *Local) Traffic() (fetched, served int64) { return l.fetched.Load(), l.served.Load() }

// Attach adds the path in an absolute directory to the index and to storage.json.
func (l *Local) Attach(ctx context.Context, dir string) error {
	dir, err := resolveDir(dir)
	if err != nil {
		return err
	}
	l.editing.Lock()
	defer l.editing.Unlock()
	p, err := l.openNew(dir)
	if err != nil {
		return err
	}
	if err = l.announce(ctx, p); err == nil {
		err = l.setPaths(append(slices.Clone(l.attachedPaths()), p))
	}
	if err != nil {
		l.tellIndex(ctx, func(ctx context.Context) error { return l.withdraw(ctx, p) })
	}
	return err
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
		at = slices.IndexFunc(paths, func(p *localPath) bool { return osfile.Same(p.dir, dir) })
	}
	if at < 0 {
		return nil, fmt.Errorf("%s is not attached", dir)
	}
	return paths[at], nil
}

// OnlyCopies lists the sectors that would have a file on no attached path, were this host to detach a directory.
func (l *Local) OnlyCopies(ctx context.Context, dir string) ([]abi.SectorID, error) {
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

// Detach takes an idle path out of the index and of storage.json. Its files stay.
func (l *Local) Detach(ctx context.Context, dir string) error {
	l.editing.Lock()
	defer l.editing.Unlock()
	p, err := l.pathIn(dir)
	if err != nil {
		return err
	}
	paths := l.attachedPaths()
	at := slices.Index(paths, p)
	if p.users.Load() > 0 || len(p.reserved()) > 0 {
		return fmt.Errorf("%s is in use: detach it once its tasks have ended", dir)
	}
	if err := l.setPaths(slices.Delete(slices.Clone(paths), at, at+1)); err != nil {
		return err
	}
	if err := l.withdraw(ctx, p); err != nil {
		p.withdrawn.Store(false)
		return oneline.Join(err, l.setPaths(paths))
	}
	return nil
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

func (l *Local) setPaths(paths []*localPath) error {
	dirs := make([]string, len(paths))
	for i, p := range paths {
		dirs[i] = p.dir
	}
	if err := WriteRepoConfig(l.repo, dirs); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paths = paths
	return nil
}
