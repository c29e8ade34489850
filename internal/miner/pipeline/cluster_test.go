package pipeline

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	testTimeout = time.Minute
	goodProof   = "a test double's proof"
)

// A cluster is the real pipeline, fleet, index, scheduler and store in virtual
// time, with workers whose calls the test answers.
type cluster struct {
	testing.TB
	*Pipeline
	dir  string
	stop func()

	// chain, if set, gives each boot its Lotus nodes.
	chain func() *ChainConfig

	verifierDown bool
	verifyTakes  time.Duration
	diskFull     atomic.Bool
	doubles      map[storiface.PathID]*double
}

// A fillable is a store that takes no change to a sector while its disk is full.
type fillable struct {
	Store
	full *atomic.Bool
}

func (f fillable) Save(ctx context.Context, sector model.Record, attempts ...*model.Attempt) error {
	if f.full.Load() {
		return errors.New("database or disk is full")
	}
	return f.Store.Save(ctx, sector, attempts...)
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
	sched := scheduler.New(scheduler.Config{WorkerTimeout: testTimeout})
	index := index.New(workers.IndexFeed(sched))
	peers := transfer.Peers{Index: new(index.API())}
	workers := workers.New(ctx, workers.Config{
		Scheduler: sched, Store: database, Index: peers.Index, WorkerTimeout: testTimeout,
		Key: func(storiface.TaskType) storiface.ParamsStatus { return storiface.ParamsStatus{Digest: "key"} },
	})
	var lotus *ChainConfig
	if c.chain != nil {
		lotus = c.chain()
	}
	c.Pipeline, err = Open(ctx, Config{
		Actor: 1000, SectorSize: 2048, Dir: filepath.Join(c.dir, "staging"), Store: fillable{database, &c.diskFull}, Fleet: workers, Index: index, Peers: peers, Remote: c, Chain: lotus,
		Verify: func(_ context.Context, claim Claim) (bool, error) {
			if time.Sleep(c.verifyTakes); c.verifierDown {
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
	loop.Go(func() { c.FollowChain(ctx) })
	c.stop = func() { cancel(); loop.Wait(); c.must(database.Close()) }
}

// pass lets virtual time go by, with the sweeps that the miner would run.
func (c *cluster) pass(duration time.Duration) {
	for range duration / time.Second {
		time.Sleep(time.Second)
		c.must(c.Fleet.Sweep(c.Context()))
		c.must(c.Sweep(c.Context()))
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

func (c *cluster) Checksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType) (string, error) {
	_, err := c.Size(ctx, id, sector, file)
	if c.doubles[id].unreadable.Load() {
		return "", errors.New("unexpected EOF")
	}
	if c.doubles[id].rotten.Has(file) {
		return "rotten", err
	}
	return file.String(), err
}

func (c *cluster) KeptChecksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType) (string, error) {
	return c.Checksum(ctx, id, sector, file)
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
