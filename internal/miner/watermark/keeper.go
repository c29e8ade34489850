package watermark

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
)

const (
	// revisionInterval is the shortest time between two revisions, so that their cost does not grow with the miner's load.
	revisionInterval = time.Second
	// pathInterval is how often the paths get the watermark, and an own directory whose write has failed.
	pathInterval = time.Minute
	// writeTimeout is how long anyone waits for a directory, which may be a dead mount.
	writeTimeout = 5 * time.Second
)

// A Keeper wraps the database, and keeps the watermarks up with its writes of sectors and
// tokens. New sector numbers and revocations are in the own directories' watermarks before
// their write returns. Any other write is followed by a revision within a second.
//
// A watermark that cannot be written stops nothing, since it may take a running
// miner to make room. It only makes an old database harder to notice.
type Keeper struct {
	*db.Store
	dirs    Dirs
	ownDirs []string
	lost    bitfield.BitField

	// changed has a value while the database has a write that no revision has followed.
	changed           chan struct{}
	stopping, stopped chan struct{}

	mu      sync.Mutex
	current watermark
	files   map[string]*file
}

// A file is where a watermark is written.
type file struct {
	// turn is a lock that a writer can give up on. It guards failing.
	turn    chan struct{}
	failing bool
}

// Keep starts a keeper, for a database that has an identity and has passed Examine.
func Keep(ctx context.Context, database *db.Store, dirs Dirs) (*Keeper, error) {
	finding, err := Examine(ctx, dirs, database.Preview)
	if err != nil {
		return nil, err
	}
	if err := finding.retireUnknownUploads(ctx, database); err != nil {
		return nil, err
	}
	shared := dirs.sharedDir(finding.Database)
	k := &Keeper{
		Store: database, dirs: dirs, ownDirs: dirs.ownDirs(shared), lost: finding.Database.Revision.Lost,
		changed: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}),
		current: watermarkOf(finding.Database, shared), files: map[string]*file{},
	}
	if k.current.Revision == 0 {
		k.noteChange()
	}
	k.write(nil)
	go k.run()
	return k, nil
}

// retireUnknownUploads keeps new sectors off an upload that an earlier release has left without a sector.
func (f *Finding) retireUnknownUploads(ctx context.Context, database *db.Store) (err error) {
	if Describe(f.Numbers) == "" {
		return nil
	}
	log.Warnw("staging has an upload that the database does not know: either it was never acknowledged, or the database is old. "+
		"The upload is kept, and its number is not used again", "sector", Describe(f.Numbers))
	revision := &f.Database.Revision
	if revision.Lost, err = bitfield.MergeBitFields(revision.Lost, f.Numbers); err != nil {
		return err
	}
	if f.Database.Numbers, err = bitfield.MergeBitFields(f.Database.Numbers, f.Numbers); err != nil {
		return err
	}
	revision.Number++
	return database.SetRevision(ctx, *revision)
}

// Stop writes the last watermarks. The database stays open.
func (k *Keeper) Stop() {
	close(k.stopping)
	<-k.stopped
}

// WasLost reports whether a number was given to a sector that the database has since lost.
func (k *Keeper) WasLost(number abi.SectorNumber) bool { return has(k.lost, uint64(number)) }

// AddSectors stores new sectors, and puts their numbers into the watermarks before it returns.
func (k *Keeper) AddSectors(ctx context.Context, sectors []sector.Record) error {
	if err := k.Store.AddSectors(ctx, sectors); err != nil {
		return err
	}
	added := bitfield.New()
	for i := range sectors {
		added.Set(uint64(sectors[i].Number))
	}
	k.record(func(w *watermark) {
		w.Numbers, _ = bitfield.MergeBitFields(w.Numbers, added) // it fails only for malformed runs
	})
	return nil
}

// PutToken stores a token, and puts a revocation into the watermarks before it returns.
func (k *Keeper) PutToken(ctx context.Context, token db.Token) error {
	if err := k.Store.PutToken(ctx, token); err != nil {
		return err
	}
	k.record(func(w *watermark) {
		if !token.Revoked.IsZero() {
			w.Revoked = append(slices.Clip(w.Revoked), token)
		}
	})
	return nil
}

// SaveBatch stores changes to sectors, and has a new revision follow.
func (k *Keeper) SaveBatch(ctx context.Context, batch sector.Batch) error {
	err := k.Store.SaveBatch(ctx, batch)
	if err == nil {
		k.noteChange()
	}
	return err
}

// SavePieces stores changes to the catalog, and has a new revision follow.
func (k *Keeper) SavePieces(ctx context.Context, pieces []db.Piece) error {
	if len(pieces) == 0 {
		return nil
	}
	defer k.noteChange()
	return k.Store.SavePieces(ctx, pieces)
}

// record puts what the database has just stored into the own directories' watermarks.
func (k *Keeper) record(edit func(*watermark)) {
	k.mu.Lock()
	edit(&k.current)
	k.mu.Unlock()
	k.write(nil)
	k.noteChange()
}

func (k *Keeper) noteChange() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

func (k *Keeper) watermark() watermark {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

func (k *Keeper) run() {
	defer close(k.stopped)
	pathsDue := time.Tick(pathInterval)
	// One of the two channels is nil, so that changes wait during the pause after a revision.
	changed, paused := k.changed, (<-chan time.Time)(nil)
	for {
		select {
		case <-changed:
			k.revise()
			k.write(nil)
			changed, paused = nil, time.After(revisionInterval)
		case <-paused:
			changed, paused = k.changed, nil
		case <-pathsDue:
			k.write(k.dirs.paths(nil))
		case <-k.stopping:
			if len(k.changed) > 0 {
				k.revise()
			}
			k.write(k.dirs.paths(nil))
			return
		}
	}
}

// revise stores the next revision. If that fails, the next change tries again.
func (k *Keeper) revise() {
	last := k.watermark()
	err := k.SetRevision(context.Background(), db.Revision{Miner: last.Miner, Number: last.Revision + 1, Lost: k.lost})
	if err != nil {
		log.Debugw("revision not stored", "error", err) // the writes that matter report the same
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current.Revision++
}

// write brings the own directories and some paths up to date, all at once so that a dead mount holds up no other.
func (k *Keeper) write(paths []string) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	var writing sync.WaitGroup
	for _, ownDir := range k.ownDirs {
		writing.Go(func() {
			k.writeFile(ctx, filepath.Join(ownDir, ownDirFile), func() bool { return k.dirs.isMounted(ownDir) })
		})
	}
	for _, path := range paths {
		if !slices.Contains(k.ownDirs, path) {
			writing.Go(func() {
				k.writeFile(ctx, pathFile(path, k.watermark().Miner), func() bool { return isWritable(path) })
			})
		}
	}
	go func() {
		writing.Wait()
		cancel()
	}()
	<-ctx.Done()
}

// writeFile gives up if an earlier write still hangs when ctx ends, so that a dead mount ties up one thread only.
func (k *Keeper) writeFile(ctx context.Context, name string, isThere func() bool) {
	f := k.file(name)
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return
	}
	if !isThere() || k.Held() != nil {
		return
	}
	err := k.watermark().raise(name)
	if err != nil && !f.failing {
		log.Warnw("watermark not written", "file", name, "error", err)
	}
	f.failing = err != nil
}

func (k *Keeper) file(name string) *file {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.files[name] == nil {
		k.files[name] = &file{turn: make(chan struct{}, 1)}
	}
	return k.files[name]
}
