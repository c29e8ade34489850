package pipeline

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	unsealed  = storiface.FTUnsealed
	sectorKey = storiface.FTSealed
	cache     = storiface.FTCache
	replica   = storiface.FTSealed | storiface.FTCache
	updated   = storiface.FTUpdate | storiface.FTUpdateCache

	testTimeout = time.Minute
	goodProof   = "a test double's proof"
)

// A cluster is the real pipeline, fleet, index, scheduler and store in virtual
// time, with workers whose calls the test answers.
type cluster struct {
	testing.TB
	*Pipeline
	fleet *workers.Fleet
	shelf *pieces.Shelf
	dir   string
	stop  func()

	// chain, if set, gives each boot its Lotus nodes.
	chain func() *ChainConfig

	// overruns and inTime count the PC1s for the chain that were held against their worker, and for it.
	overruns, inTime atomic.Int32

	verifierDown bool
	verifyTakes  time.Duration
	// cuts is how many more exports of the sealed file break halfway.
	cuts     atomic.Int32
	diskFull atomic.Bool
	doubles  map[storiface.PathID]*double
}

// A fillable is a store that takes no change to a sector while its disk is full.
type fillable struct {
	Store
	full *atomic.Bool
}

func (f fillable) SaveBatch(ctx context.Context, batch sector.Batch) error {
	if f.full.Load() {
		return errors.New("database or disk is full")
	}
	return f.Store.SaveBatch(ctx, batch)
}

func inCluster(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{TB: t, dir: t.TempDir(), doubles: map[storiface.PathID]*double{}}
		c.boot()
		defer func() { c.stop() }()
		test(c)
	})
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) boot() {
	ctx, cancel := context.WithCancel(c.Context())
	database, err := db.Open(ctx, filepath.Join(c.dir, "miner.db"))
	c.must(err)
	sched, events := scheduler.New(scheduler.Config{WorkerTimeout: testTimeout}), mailbox.New[sector.Event]()
	files := index.New(IndexFeed{Scheduler: sched, Events: events})
	c.fleet = workers.New(ctx, workers.Config{
		Scheduler: sched, Events: events, Store: database, Index: new(files.API()), WorkerTimeout: testTimeout,
		Key: func(storiface.TaskType) storiface.ParamsStatus { return storiface.ParamsStatus{Digest: "key"} },
	})
	var chain *ChainConfig
	if c.chain != nil {
		chain = c.chain()
	}
	c.shelf = &pieces.Shelf{Actor: 1000, SectorSize: 2048, Store: database, Settings: pieces.Settings{Wait: time.Hour, SealTime: 6 * time.Hour, SourceTimeout: time.Minute}}
	if chain != nil {
		c.shelf.Chain = chain.Client.(pieces.Chain)
	}
	c.Pipeline, err = Open(ctx, Config{
		Actor: 1000, SectorSize: 2048, Dir: filepath.Join(c.dir, "staging"), WorkerTimeout: testTimeout, RetryInterval: time.Second,
		Events: events, Scheduler: sched, Store: fillable{database, &c.diskFull}, Workers: c.fleet, Index: files, Remote: c, Chain: chain,
		Shelf: c.shelf,
		Ended: func(_ context.Context, ended sector.AttemptEnded) {
			if ended.Overran {
				c.overruns.Add(1)
			} else if ended.InTime {
				c.inTime.Add(1)
			}
		},
		Verify: func(_ context.Context, claim Claim) (bool, error) {
			time.Sleep(c.verifyTakes)
			if c.verifierDown {
				return false, errors.New("the verifier was killed")
			}
			if string(claim.Proof) != goodProof {
				return false, child.ErrBadProof
			}
			return true, nil
		},
	})
	c.must(err)
	var loop sync.WaitGroup
	loop.Go(func() { sched.Run(ctx) })
	c.stop = func() {
		cancel()
		loop.Wait()
		c.Close()
		c.must(database.Close())
	}
}

// record is sector 1's.
func (c *cluster) record() *sector.Record { return c.views.slot(1).Load().Record }

// rewrite changes the stored record of sector 1, and restarts the miner on that.
func (c *cluster) rewrite(change func(*sector.Record)) {
	record := *c.record()
	change(&record)
	c.must(c.Store.SaveBatch(c.Context(), sector.Batch{Records: []*sector.Record{&record}}))
	c.restart()
}

func (c *cluster) copies(number abi.SectorNumber, files storiface.SectorFileType) []storiface.SectorStorageInfo {
	found, err := c.Index.API().StorageFindSector(c.Context(), c.id(number), files, 0, false)
	c.must(err)
	return found
}

// pass lets virtual time go by, with the sweeps that the miner would run.
func (c *cluster) pass(duration time.Duration) {
	for range duration / time.Second {
		time.Sleep(time.Second)
		c.must(c.fleet.Sweep(c.Context()))
	}
	synctest.Wait()
}

func (c *cluster) Size(_ context.Context, id storiface.PathID, _ abi.SectorID, file storiface.SectorFileType) (int64, error) {
	if c.doubles[id].unserved.Load() {
		return 0, errors.New("connection refused")
	}
	if !c.doubles[id].holds().Has(file) {
		return 0, &transfer.MissingError{Types: file}
	}
	return 2048, nil
}

func (c *cluster) Checksum(ctx context.Context, id storiface.PathID, of abi.SectorID, file storiface.SectorFileType) (string, error) {
	_, err := c.Size(ctx, id, of, file)
	if c.doubles[id].unreadable.Load() {
		return "", errors.New("unexpected EOF")
	}
	if c.doubles[id].rotten.Has(file) {
		return "rotten", err
	}
	return file.String(), err
}

func (c *cluster) ChecksumLike(ctx context.Context, id storiface.PathID, of abi.SectorID, file storiface.SectorFileType, _ ...string) (string, error) {
	return c.Checksum(ctx, id, of, file)
}

func (c *cluster) KeptChecksum(ctx context.Context, id storiface.PathID, of abi.SectorID, file storiface.SectorFileType) (string, error) {
	return c.Checksum(ctx, id, of, file)
}

func (c *cluster) IsFinalized(_ context.Context, id storiface.PathID, _ abi.SectorID) (bool, error) {
	return c.doubles[id].finalized.Load(), nil
}

func (c *cluster) RemoveAt(_ context.Context, id storiface.PathID, _ abi.SectorID, files storiface.SectorFileType, _ transfer.Removal) error {
	d := c.doubles[id]
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files, d.rotten = d.files&^files, d.rotten&^files
	return nil
}

func (c *cluster) Export(_ context.Context, id storiface.PathID, _ abi.SectorID, file storiface.SectorFileType, to io.Writer) error {
	switch {
	case !c.doubles[id].holds().Has(file):
		return errors.New("the file is gone")
	case file == cache:
		return tar.NewWriter(to).WriteHeader(&tar.Header{Name: "p_aux"})
	case file == sectorKey && c.cuts.Add(-1) >= 0:
		_, _ = io.WriteString(to, "sea")
		return io.ErrUnexpectedEOF
	}
	_, err := io.WriteString(to, file.String())
	return err
}

func (c *cluster) seal(data string) {
	c.Helper()
	_, err := c.Submit(c.Context(), api.SealRequest{Files: []api.File{{Name: "file", Size: int64(len(data))}}}, strings.NewReader(data))
	c.must(err)
}

// expect checks sector 1's state, and its attempts as "TASK worker outcome".
func (c *cluster) expect(state api.SectorState, attempts string) api.Sector {
	c.Helper()
	synctest.Wait()
	info, err := c.Info(c.Context(), 1)
	c.must(err)
	var got []string
	for _, a := range info.Attempts {
		got = append(got, a.Task+" "+a.Worker+" "+string(a.Outcome))
	}
	if info.State != state || !strings.HasSuffix(strings.Join(got, ", "), attempts) {
		c.Fatalf("got %s (%s%s) after %s; want %s after %s", info.State, info.Waiting, info.Error, strings.Join(got, ", "), state, attempts)
	}
	return info
}
