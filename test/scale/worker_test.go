//go:build ffi

package scale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

// How often a real worker asks for the miner's session, and reports its paths.
const (
	watchInterval  = time.Second
	healthInterval = 10 * time.Second
)

var (
	emptySector  = emptyCommD(abi.RegisteredSealProof_StackedDrg2KiBV1_1)
	someCommR, _ = commcid.ReplicaCommitmentV1ToCID(make([]byte, 32))
	// A real output of PC1 has about this size.
	somePreCommit1 = make([]byte, 1<<10)
	someChecksums  = map[storiface.SectorFileType]string{storiface.FTSealed: strings.Repeat("0", 32), storiface.FTCache: strings.Repeat("0", 32)}
	roomyDisk      = storiface.FsStat{Capacity: 1 << 40, Available: 1 << 40, FSAvailable: 1 << 40}
	resourceTable  = storiface.DefaultResources()
)

func emptyCommD(proof abi.RegisteredSealProof) cid.Cid {
	size, _ := proof.SectorSize() // the miner uses only known types
	return zerocomm.ZeroPieceCommitment(abi.PaddedPieceSize(size).Unpadded())
}

// A fleet is the light workers of one miner.
type fleet struct {
	ctx context.Context
	// cpus is also how many tasks a worker runs at once, and taskTime is how long each takes.
	cpus     uint64
	taskTime time.Duration
	tasks    []storiface.TaskType
	key      storiface.ParamsStatus
	commit1  []byte
	workers  []*worker

	// starts counts the calls of tasks, and fetches those that move files.
	starts, fetches atomic.Int64
	// fault is the first refusal that a worker has met.
	fault atomic.Pointer[error]
}

// A worker sends the miner what a real one would, from AP to C1. Its C2 never ends, since the miner would verify the proof.
type worker struct {
	*fleet
	name             string
	session          uuid.UUID
	path             storiface.PathID
	control, results *api.Miner
	// replicas are on its path from the start, with their caches.
	replicas []abi.SectorID
	// While these are set, starts or all other calls get no answer.
	startsHang, checksHang atomic.Bool

	mu   sync.Mutex
	live map[uuid.UUID]storiface.LiveCall
	// idleSince is when a task last ended, and gaps has the time from each end to the next start.
	idleSince time.Time
	gaps      []time.Duration
}

// attachFleet adds workers that take sectors as far as PC2.
func (m *miner) attachFleet(size int, cpus uint64, taskTime time.Duration) *fleet {
	f := &fleet{
		ctx: m.b.Context(), cpus: cpus, taskTime: taskTime,
		tasks: []storiface.TaskType{storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTFetch},
	}
	for range size {
		f.addWorker(storiface.PathID(uuid.NewString()))
	}
	m.attach(f)
	return f
}

// attachProvers adds a worker for each sector, which has the sector's path, runs C1 and C2, and gives commit1 as the output of C1.
func (m *miner) attachProvers(sectors []sector.Record, commit1 []byte, key storiface.ParamsStatus) *fleet {
	f := &fleet{
		ctx: m.b.Context(), cpus: 1, commit1: commit1, key: key,
		tasks: []storiface.TaskType{storiface.TTCommit1, storiface.TTCommit2, storiface.TTFetch},
	}
	for _, record := range sectors {
		f.addWorker(record.Locations[storiface.FTSealed][0]).replicas = []abi.SectorID{{Miner: 1000, Number: record.Number}}
	}
	m.attach(f)
	return f
}

func (f *fleet) addWorker(path storiface.PathID) *worker {
	w := &worker{fleet: f, name: fmt.Sprintf("box-%d", len(f.workers)), session: uuid.New(), path: path, live: map[uuid.UUID]storiface.LiveCall{}}
	f.workers = append(f.workers, w)
	return w
}

func (m *miner) attach(f *fleet) {
	token, err := m.AuthNew(f.ctx, []api.Permission{"read", "worker"})
	must(m.b, err)
	var attaching errgroup.Group
	attaching.SetLimit(16)
	for _, w := range f.workers {
		attaching.Go(func() error { return w.attach(api.Endpoint{Address: m.endpoint.Address, Token: string(token)}) })
	}
	must(m.b, attaching.Wait())
}

func (f *fleet) note(err error) {
	if err != nil && f.ctx.Err() == nil {
		f.fault.CompareAndSwap(nil, &err)
	}
}

func (f *fleet) firstFault() error {
	if fault := f.fault.Load(); fault != nil {
		return fmt.Errorf("a worker was refused: %w", *fault)
	}
	return nil
}

func (w *worker) attach(miner api.Endpoint) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := api.NewServer(w.api(), func(context.Context, string) ([]api.Permission, error) { return api.Permissions("admin") })
	server.Handle("DELETE /remote/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	go func() { w.note(server.Serve(w.ctx, listener, time.Minute)) }()
	for _, client := range []**api.Miner{&w.control, &w.results} {
		var hangUp func()
		*client, hangUp = api.DialMiner(miner)
		context.AfterFunc(w.ctx, hangUp)
	}

	self := api.EndpointAt(listener.Addr().String(), "")
	path := storiface.StorageInfo{PathConfig: storiface.PathConfig{ID: w.path, Weight: 10, CanSeal: true}, URLs: []string{self.URL("/remote")}}
	if err := w.control.StorageAttach(w.ctx, path, roomyDisk); err != nil {
		return err
	}
	for _, id := range w.replicas {
		if err := w.control.StorageDeclareSector(w.ctx, w.path, id, storiface.FTSealed|storiface.FTCache, true); err != nil {
			return err
		}
	}
	go w.every(watchInterval, func() error { _, err := w.control.Session(w.ctx); return err })
	go w.every(healthInterval, func() error {
		return w.control.StorageReportHealth(w.ctx, w.path, storiface.HealthReport{Stat: roomyDisk})
	})
	return w.control.WorkerConnect(w.ctx, self.URL("/rpc/v0"))
}

func (w *worker) every(interval time.Duration, call func() error) {
	for ticks := time.Tick(interval); w.ctx.Err() == nil; <-ticks {
		w.note(call())
	}
}

func (w *worker) api() *api.Worker {
	table := &api.Worker{
		Version: func(context.Context) (build.APIVersion, error) { return build.WorkerAPIVersion, nil },
		Session: func(context.Context) (uuid.UUID, error) { w.hangIf(&w.checksHang); return w.session, nil },
		Info: func(context.Context) (storiface.WorkerInfo, error) {
			box := storiface.WorkerResources{MemPhysical: 64 << 30, CPUs: w.cpus, Resources: resourceTable}
			return storiface.WorkerInfo{Hostname: w.name, Resources: box}, nil
		},
		Report:     w.report,
		CallCancel: func(context.Context, storiface.CallID) error { w.hangIf(&w.checksHang); return nil },

		AddPiece: func(ctx context.Context, sector storiface.SectorRef, _ []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, _ io.Reader) (storiface.CallID, error) {
			result := journal.Result{Piece: abi.PieceInfo{Size: size.Padded(), PieceCID: zerocomm.ZeroPieceCommitment(size)}}
			return w.start(ctx, journal.AddPiece, storiface.TTAddPiece, sector, storiface.FTUnsealed, result)
		},
		SealPreCommit1: func(ctx context.Context, sector storiface.SectorRef, _ abi.SealRandomness, _ []abi.PieceInfo) (storiface.CallID, error) {
			return w.start(ctx, journal.SealPreCommit1, storiface.TTPreCommit1, sector, storiface.FTSealed|storiface.FTCache, journal.Result{Output: somePreCommit1})
		},
		SealPreCommit2: func(ctx context.Context, sector storiface.SectorRef, _ []byte) (storiface.CallID, error) {
			result := journal.Result{Cids: storiface.SectorCids{Unsealed: emptyCommD(sector.ProofType), Sealed: someCommR}}
			return w.start(ctx, journal.SealPreCommit2, storiface.TTPreCommit2, sector, storiface.FTNone, result)
		},
		SealCommit1: func(ctx context.Context, sector storiface.SectorRef, _ abi.SealRandomness, _ abi.InteractiveSealRandomness, _ []abi.PieceInfo, _ storiface.SectorCids) (storiface.CallID, error) {
			return w.start(ctx, journal.SealCommit1, storiface.TTCommit1, sector, storiface.FTNone, journal.Result{Output: w.commit1})
		},
		SealCommit2: func(ctx context.Context, sector storiface.SectorRef, _ []byte) (storiface.CallID, error) {
			return w.start(ctx, journal.SealCommit2, storiface.TTCommit2, sector, storiface.FTNone, journal.Result{})
		},
		Fetch: func(ctx context.Context, sector storiface.SectorRef, types storiface.SectorFileType, _ storiface.PathType, _ storiface.AcquireMode) (storiface.CallID, error) {
			return w.start(ctx, journal.Fetch, storiface.TTFetch, sector, types, journal.Result{})
		},
	}
	table.ServeKeyed()
	return table
}

func (w *worker) hangIf(hangs *atomic.Bool) {
	if hangs.Load() {
		<-w.ctx.Done()
	}
}

func (w *worker) report(context.Context) (storiface.WorkerReport, error) {
	w.hangIf(&w.checksHang)
	w.mu.Lock()
	defer w.mu.Unlock()
	return storiface.WorkerReport{
		Machine: w.session, Version: build.UserVersion(), Paths: []storiface.PathID{w.path}, Calls: slices.Collect(maps.Values(w.live)),
		Tasks: w.tasks, Params: w.key,
	}, nil
}

// start answers at once. Once the task's time has passed, it declares the files and hands back the result.
func (w *worker) start(ctx context.Context, method journal.Method, task storiface.TaskType, sector storiface.SectorRef, makes storiface.SectorFileType, result journal.Result) (storiface.CallID, error) {
	w.hangIf(&w.startsHang)
	id := storiface.CallID{Sector: sector.ID, ID: api.CallKey(ctx)}
	if id.ID == uuid.Nil {
		id.ID = uuid.New()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, repeated := w.live[id.ID]; repeated {
		return id, nil
	}
	w.live[id.ID] = storiface.LiveCall{ID: id, Task: task, Started: time.Now()}
	var takes time.Duration
	if method == journal.Fetch {
		w.fetches.Add(1)
	} else {
		takes = w.taskTime
		w.starts.Add(1)
		if !w.idleSince.IsZero() {
			w.gaps, w.idleSince = append(w.gaps, time.Since(w.idleSince)), time.Time{}
		}
	}
	if method != journal.SealCommit2 {
		time.AfterFunc(takes, func() { w.finish(method, id, makes, result) })
	}
	return id, nil
}

func (w *worker) finish(method journal.Method, id storiface.CallID, makes storiface.SectorFileType, result journal.Result) {
	if method != journal.Fetch {
		w.mu.Lock()
		w.idleSince = time.Now()
		w.mu.Unlock()
	}
	for _, file := range makes.Each() {
		w.note(w.control.StorageDeclareSector(w.ctx, w.path, id.Sector, file, true))
	}
	if method == journal.SealPreCommit2 {
		if err := w.control.CallChecksums(w.ctx, id, someChecksums); !errors.Is(err, api.ErrUnsupported) {
			w.note(err)
		}
	}
	w.note(journal.Send(w.ctx, &w.results.Returns, method, id, result))
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.live, id.ID)
}

// takeGaps returns those since it was last called.
func (w *worker) takeGaps() (gaps []time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	gaps, w.gaps = w.gaps, nil
	return gaps
}
