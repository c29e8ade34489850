package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/timing"
)

var log = logging.Logger("miner")

// The defaults of Settings.
const (
	DefaultInterval = 6 * time.Hour
	DefaultKeep     = 4
)

const (
	// firstDelay keeps a miner that restarts over and over from replacing its backups, and is also the pause after a failure.
	firstDelay = 10 * time.Minute
	stamp      = "20060102T150405.000Z"
	extension  = ".tar.gz"
)

// Settings are the operator's.
type Settings struct {
	// Dir is backups/ in the repo if it is empty.
	Dir      string
	Interval time.Duration
	// Keep is how many automatic backups stay. Zero turns them off, and those before a migration too.
	Keep int
}

// A Shelf keeps the automatic backups of one miner. Their names have its
// fingerprint, so that it deletes none of another miner's, or of a database that was lost.
type Shelf struct {
	Settings
	Source
	Fingerprint string

	latest  atomic.Int64
	failure atomic.Pointer[error]
}

func (s *Shelf) dir() string { return cmp.Or(s.Dir, filepath.Join(s.Repo, "backups")) }

func (s *Shelf) prefix() string { return "auto-" + s.Fingerprint + "-" }

// BeforeMigration writes a backup that is never deleted, of a database whose schema is about to change.
func (s *Shelf) BeforeMigration(ctx context.Context, version int64) error {
	if s.Keep == 0 {
		return nil
	}
	if err := s.write(ctx, fmt.Sprintf("schema-%d-%s-", version, s.Fingerprint)); err != nil {
		return fmt.Errorf("the database is not migrated, since its backup failed: %w; make room, give another --backup-dir, or go without by --backups 0", err)
	}
	return nil
}

// Latest is when the latest automatic backup was made. It is the zero time if there is none.
func (s *Shelf) Latest() time.Time {
	if seconds := s.latest.Load(); seconds != 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

// Failure is the error of the latest try at an automatic backup.
func (s *Shelf) Failure() error { return *cmp.Or(s.failure.Load(), new(error)) }

// Run returns once ctx has ended, or at once if automatic backups are off.
func (s *Shelf) Run(ctx context.Context) {
	if s.Keep == 0 {
		return
	}
	soon := min(s.Interval, firstDelay)
	if names := s.list(); len(names) > 0 {
		s.latest.Store(s.timeOf(names[len(names)-1]).Unix())
	}
	for pause := min(max(time.Until(s.Latest().Add(s.Interval)), soon), s.Interval); timing.Pause(ctx, pause); {
		pause = s.Interval
		err := s.renew(ctx)
		if s.failure.Store(&err); err != nil && ctx.Err() == nil {
			log.Errorw("the automatic backup failed", "error", err)
			pause = soon
		}
	}
}

// renew deletes an old backup only once the new one is on disk.
func (s *Shelf) renew(ctx context.Context) error {
	if err := s.write(ctx, s.prefix()); err != nil {
		return err
	}
	s.latest.Store(time.Now().Unix())
	names := s.list()
	var err error
	for _, name := range names[:max(0, len(names)-s.Keep)] {
		err = errors.Join(err, os.Remove(filepath.Join(s.dir(), name)))
	}
	return err
}

// list gives the automatic backups, the oldest first.
func (s *Shelf) list() (names []string) {
	entries, _ := paths.Read(s.dir(), os.ReadDir) // the next write says what is wrong
	for _, entry := range entries {
		if !s.timeOf(entry.Name()).IsZero() {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names
}

// timeOf is the zero time for any other file.
func (s *Shelf) timeOf(name string) time.Time {
	rest, ours := strings.CutPrefix(name, s.prefix())
	made, err := time.Parse(stamp+extension, rest)
	if !ours || err != nil {
		return time.Time{}
	}
	return made
}

func (s *Shelf) write(ctx context.Context, prefix string) error {
	write, discard, err := s.Prepare(ctx)
	if err != nil {
		return err
	}
	defer discard()
	if err := os.MkdirAll(s.dir(), 0o700); err != nil {
		return err
	}
	name := filepath.Join(s.dir(), prefix+time.Now().UTC().Format(stamp)+extension)
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(s.dir()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	log.Infow("backup written", "file", name)
	return paths.Sync(s.dir())
}
