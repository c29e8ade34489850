package pipeline

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/piece"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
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
	*testing.T
	*Pipeline
	dir  string
	stop func()

	verifierDown bool
}

func inCluster(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, dir: t.TempDir()}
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
	db, err := store.Open(ctx, filepath.Join(c.dir, "miner.db"))
	c.must(err)
	sched := scheduler.New(scheduler.Config{WorkerTimeout: testTimeout})
	index := storage.NewIndex(fleet.IndexFeed(sched))
	peers := storage.Peers{Index: new(index.API())}
	workers := fleet.New(ctx, fleet.Config{
		Scheduler: sched, Store: db, Index: peers.Index, WorkerTimeout: testTimeout,
		Key: func() storiface.ParamsStatus { return storiface.ParamsStatus{Digest: "key"} },
	})
	c.Pipeline, err = Open(ctx, Config{
		Actor: 1000, SectorSize: 2048, Dir: filepath.Join(c.dir, "staging"), Store: db, Fleet: workers, Index: index, Peers: peers,
		Verify: func(_ context.Context, claim Claim) (bool, error) {
			if c.verifierDown {
				return false, errors.New("the verifier was killed")
			}
			if string(claim.Proof) != goodProof {
				return false, execute.ErrBadProof
			}
			return true, nil
		},
	})
	c.must(err)
	var loop sync.WaitGroup
	loop.Go(func() { sched.Run(ctx) })
	c.stop = func() { cancel(); loop.Wait(); c.must(db.Close()) }
}

// pass lets virtual time go by, with the sweeps that the miner would run.
func (c *cluster) pass(duration time.Duration) {
	for range duration / time.Second {
		time.Sleep(time.Second)
		c.must(c.Fleet.Sweep(c.Context()))
		_ = c.Sweep(c.Context()) // a double has no /remote, so its strays cannot be deleted
	}
	synctest.Wait()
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

// A double is a worker with one path, which serves for sealing and for storage.
type double struct {
	*cluster
	name    string
	session uuid.UUID
	// calls has those that have begun, and cancelled those that were told to stop.
	calls     chan call
	cancelled chan storiface.CallID

	mu     sync.Mutex
	silent bool
	live   []storiface.LiveCall
	files  storiface.SectorFileType
}

type call struct {
	id     storiface.CallID
	method calls.Method
	result calls.Result
	writes storiface.SectorFileType
}

var sector1 = abi.SectorID{Miner: 1000, Number: 1}

func (c *cluster) addWorker(name string) *double {
	d := &double{cluster: c, name: name, session: uuid.New(), calls: make(chan call, 16), cancelled: make(chan storiface.CallID, 64)}
	d.attach()
	return d
}

func (d *double) attach() {
	path := storiface.PathConfig{ID: storiface.PathID(d.name), Weight: 1, CanSeal: true, CanStore: true}
	d.must(d.Peers.Index.StorageAttach(d.Context(), storiface.StorageInfo{PathConfig: path, URLs: []string{"http://127.0.0.1:0/remote"}}, roomy))
	d.must(d.Declare(d.Context(), path.ID, sector1, d.files, false))
	d.must(d.Fleet.ConnectLocal(d.Context(), d.api()))
}

var roomy = storiface.FsStat{Capacity: 1 << 30, Available: 1 << 30}

func (d *double) setSilent(silent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silent = silent
}

func (d *double) begin(method calls.Method, writes storiface.SectorFileType, result calls.Result) (storiface.CallID, error) {
	id := storiface.CallID{Sector: sector1, ID: uuid.New()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.live = []storiface.LiveCall{{ID: id}}
	d.calls <- call{id, method, result, writes}
	return id, nil
}

// next returns the call that has begun, and fails the test if it is another or there is none.
func (d *double) next(method calls.Method) call {
	d.Helper()
	synctest.Wait()
	select {
	case c := <-d.calls:
		if c.method != method {
			d.Fatalf("%s was asked for %s, want %s", d.name, c.method, method)
		}
		return c
	default:
		d.Fatalf("%s was not asked for %s", d.name, method)
		return call{}
	}
}

func (d *double) answer(c call) {
	d.Helper()
	if c.result.Failure == nil && c.writes != storiface.FTNone {
		d.files |= c.writes
		d.must(d.Declare(d.Context(), storiface.PathID(d.name), sector1, c.writes, true))
	}
	d.must(calls.Send(d.Context(), new(d.Fleet.Returns()), c.method, c.id, c.result))
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.live) > 0 && d.live[0].ID == c.id {
		d.live = nil
	}
}

func (d *double) do(methods ...calls.Method) {
	d.Helper()
	for _, method := range methods {
		d.answer(d.next(method))
	}
}

func (d *double) fail(c call, code storiface.ErrorCode) {
	c.result = calls.Result{Failure: &storiface.CallError{Code: code, Message: "it broke"}}
	d.answer(c)
}

func (d *double) api() *api.Worker {
	p := d.Pipeline
	output := func(text string) calls.Result { return calls.Result{Output: []byte(text)} }
	return &api.Worker{
		Version: func(context.Context) (build.APIVersion, error) { return build.WorkerAPIVersion, nil },
		Session: func(ctx context.Context) (uuid.UUID, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.silent {
				return uuid.Nil, api.ErrUnreachable
			}
			return d.session, p.Peers.Index.StorageReportHealth(ctx, storiface.PathID(d.name), storiface.HealthReport{Stat: roomy})
		},
		Info: func(context.Context) (storiface.WorkerInfo, error) {
			return storiface.WorkerInfo{Hostname: d.name, Resources: storiface.WorkerResources{MemPhysical: 1 << 30, CPUs: 1}}, nil
		},
		Report: func(context.Context) (storiface.WorkerReport, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			return storiface.WorkerReport{Tasks: storiface.TaskTypes(), Paths: []storiface.PathID{storiface.PathID(d.name)}, Calls: d.live}, nil
		},
		CallCancel: func(_ context.Context, id storiface.CallID) error { d.cancelled <- id; return nil },
		AddPiece: func(_ context.Context, _ storiface.SectorRef, _ []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
			info, err := piece.Commit(data, size)
			if err != nil {
				return storiface.CallID{}, err
			}
			return d.begin(calls.AddPiece, unsealed, calls.Result{Piece: info})
		},
		SealPreCommit1: func(context.Context, storiface.SectorRef, abi.SealRandomness, []abi.PieceInfo) (storiface.CallID, error) {
			return d.begin(calls.SealPreCommit1, replica, output("labels"))
		},
		SealPreCommit2: func(context.Context, storiface.SectorRef, []byte) (storiface.CallID, error) {
			record, _ := p.snapshot(1)
			commR, _ := commcid.ReplicaCommitmentV1ToCID(make([]byte, 32))
			return d.begin(calls.SealPreCommit2, 0, calls.Result{Cids: storiface.SectorCids{Unsealed: cid.MustParse(record.CommD), Sealed: commR}})
		},
		SealCommit1: func(context.Context, storiface.SectorRef, abi.SealRandomness, abi.InteractiveSealRandomness, []abi.PieceInfo, storiface.SectorCids) (storiface.CallID, error) {
			return d.begin(calls.SealCommit1, 0, output("vanilla"))
		},
		SealCommit2: func(context.Context, storiface.SectorRef, []byte) (storiface.CallID, error) {
			return d.begin(calls.SealCommit2, 0, output(goodProof))
		},
		FinalizeSector: func(context.Context, storiface.SectorRef) (storiface.CallID, error) {
			return d.begin(calls.FinalizeSector, 0, calls.Result{})
		},
		MoveStorage: func(context.Context, storiface.SectorRef, storiface.SectorFileType) (storiface.CallID, error) {
			return d.begin(calls.MoveStorage, 0, calls.Result{})
		},
	}
}
