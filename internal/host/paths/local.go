package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const (
	defaultFetchLimit = 5
	// closeLimit is how long Close waits for a mount that hangs, since nothing can interrupt that.
	closeLimit = 2 * time.Second
	// allReports is more reports than ever run at once.
	allReports = math.MaxInt64
)

var errClosed = errors.New("this daemon's paths are closed")

// Config says where a host's paths are listed, and how it meets the cluster.
type Config struct {
	// Repo is the directory that has storage.json.
	Repo string
	// IsMiner says that Repo is the miner's.
	IsMiner bool
	// URL is where peers find this host's Handler, ending in /remote.
	URL   string
	Peers transfer.Peers
	// FetchLimit caps the transfers that run at once. Zero means 5.
	FetchLimit int
	Prover     Prover
	// Permit, if set, is asked before a file is replaced or deleted. It fails once
	// another host has taken these paths over.
	Permit func() error
	// RunsPC2, if set, reports whether this host takes PC2s now. Its paths then keep the room that PC2 will need.
	RunsPC2 func() bool
}

// Local is the paths of one host. Its methods are safe for concurrent use.
type Local struct {
	repo, url string
	isMiner   bool
	peers     transfer.Peers
	prover    Prover
	permit    func() error
	runsPC2   func() bool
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
	// allocating makes choosing a path and reserving on it a single step. It is never held across I/O.
	allocating sync.Mutex
	// editing orders the changes to the set of paths. It is held across I/O on the repo, and on no path.
	editing sync.Mutex

	mu    sync.Mutex
	paths []*localPath
	// adding has the paths that are being attached.
	adding []*localPath
	// listed is storage.json. It changes only under editing too.
	listed []string
	// awaited has the problem of each listed directory that is not among the paths.
	awaited map[string]string
}

// Open reads a repo's paths and deletes the downloads that cannot be resumed, so
// no other process may be using the repo. It talks to nobody. A path that
// cannot be read is no error: ReportHealth takes it up once it can.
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
		repo: repo, isMiner: config.IsMiner, url: config.URL, peers: config.Peers, prover: config.Prover, runsPC2: config.RunsPC2, permit: config.Permit,
		owner:      fmt.Sprintf("%016x", xxh3.HashString(host+":"+repo)),
		fetchSlots: semaphore.NewWeighted(int64(cmp.Or(config.FetchLimit, defaultFetchLimit))),
	}
	l.open, l.stop = context.WithCancel(context.Background())
	l.reports = semaphore.NewWeighted(allReports)
	if l.permit == nil {
		l.permit = func() error { return nil }
	}
	l.peers.Received = &l.fetched
	l.listed, l.awaited = distinct(dirs), map[string]string{}
	logWarnings(RepoWarnings(repo))
	l.openListed()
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
