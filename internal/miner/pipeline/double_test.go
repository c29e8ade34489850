package pipeline

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// A double is a worker with one path, which serves for sealing and for storage.
type double struct {
	*cluster
	name    string
	session uuid.UUID
	// A stock double lacks our extensions. losesReply holds for its next call.
	stock, losesReply bool
	// calls has those that have begun, and cancelled those that were told to stop.
	calls     chan call
	cancelled chan storiface.CallID
	// Requests for its files get no answer while they are unserved, and break off while they are unreadable.
	unserved, unreadable atomic.Bool
	// finalized is what it says of its cache.
	finalized atomic.Bool

	mu     sync.Mutex
	silent bool
	live   []storiface.LiveCall
	files  storiface.SectorFileType
	// rotten files have another checksum.
	rotten storiface.SectorFileType
	// ticket and seed are those of its latest PC1 and C1.
	ticket, seed []byte
}

func (d *double) holds() storiface.SectorFileType {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files
}

type call struct {
	id     storiface.CallID
	method journal.Method
	result journal.Result
	writes storiface.SectorFileType
}

var sector1 = abi.SectorID{Miner: 1000, Number: 1}

func (c *cluster) addWorker(name string) *double {
	d := &double{cluster: c, name: name, session: uuid.New()}
	c.enlist(d)
	return d
}

func (c *cluster) enlist(d *double) {
	d.calls, d.cancelled = make(chan call, 16), make(chan storiface.CallID, 256)
	c.doubles[storiface.PathID(d.name)] = d
	d.attach()
}

// restart gives the double a new session, with the calls that it had.
func (d *double) restart() {
	d.mu.Lock()
	d.session = uuid.New()
	d.mu.Unlock()
	d.attach()
}

const doublesURL = "http://127.0.0.1:0/remote"

func (d *double) attachPath() {
	path := storiface.PathConfig{ID: storiface.PathID(d.name), Weight: 1, CanSeal: true, CanStore: true}
	d.must(d.Index.API().StorageAttach(d.Context(), storiface.StorageInfo{PathConfig: path, URLs: []string{doublesURL}}, roomy))
}

func (d *double) attach() {
	d.attachPath()
	d.must(d.Declare(d.Context(), storiface.PathID(d.name), sector1, d.files, false))
	d.must(d.fleet.ConnectLocal(d.Context(), d.api()))
}

var sealingTasks = slices.DeleteFunc(storiface.TaskTypes(), func(task storiface.TaskType) bool {
	return task == storiface.TTWindowPoSt || task == storiface.TTWinningPoSt
})

var roomy = storiface.FsStat{Capacity: 1 << 30, Available: 1 << 30}

func (d *double) setSilent(silent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silent = silent
}

func (d *double) begin(ctx context.Context, method journal.Method, writes storiface.SectorFileType, result journal.Result) (storiface.CallID, error) {
	id := storiface.CallID{Sector: sector1, ID: cmp.Or(api.CallKey(ctx), uuid.New())}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.live = []storiface.LiveCall{{ID: id, Started: time.Now()}}
	d.calls <- call{id, method, result, writes}
	if d.losesReply {
		d.losesReply = false
		return storiface.CallID{}, api.ErrUnreachable
	}
	return id, nil
}

// next returns the call that has begun, and fails the test if it is another or there is none.
func (d *double) next(method journal.Method) call {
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
		d.mu.Lock()
		d.files |= c.writes
		d.mu.Unlock()
		d.must(d.Declare(d.Context(), storiface.PathID(d.name), sector1, c.writes, true))
	}
	d.must(journal.Send(d.Context(), new(d.Returns()), c.method, c.id, c.result))
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.live) > 0 && d.live[0].ID == c.id {
		d.live = nil
	}
}

func (d *double) do(methods ...journal.Method) {
	d.Helper()
	for _, method := range methods {
		d.answer(d.next(method))
		synctest.Wait()
	}
}

func (d *double) fail(c call, code storiface.ErrorCode) {
	c.result = journal.Result{Failure: &storiface.CallError{Code: code, Message: "it broke"}}
	d.answer(c)
}

func (d *double) api() *api.Worker {
	p := d.Pipeline
	output := func(text string) journal.Result { return journal.Result{Output: []byte(text)} }
	table := &api.Worker{
		Version: func(context.Context) (build.APIVersion, error) { return build.WorkerAPIVersion, nil },
		Session: func(ctx context.Context) (uuid.UUID, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.silent {
				return uuid.Nil, api.ErrUnreachable
			}
			return d.session, p.Index.API().StorageReportHealth(ctx, storiface.PathID(d.name), storiface.HealthReport{Stat: roomy})
		},
		Info: func(context.Context) (storiface.WorkerInfo, error) {
			return storiface.WorkerInfo{Hostname: d.name, Resources: storiface.WorkerResources{MemPhysical: 1 << 30, CPUs: 1}}, nil
		},
		Report: func(context.Context) (storiface.WorkerReport, error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.stock {
				return storiface.WorkerReport{}, api.ErrUnsupported
			}
			live := slices.Clone(d.live)
			for i := range live {
				live[i].Elapsed = time.Since(live[i].Started)
			}
			return storiface.WorkerReport{
				Machine: uuid.NewSHA1(uuid.Nil, []byte(d.name)), Repo: "repo",
				Tasks: sealingTasks, Paths: []storiface.PathID{storiface.PathID(d.name)}, Calls: live,
			}, nil
		},
		TaskTypes: func(context.Context) (map[storiface.TaskType]struct{}, error) {
			return map[storiface.TaskType]struct{}{storiface.TTAddPiece: {}, storiface.TTPreCommit1: {}, storiface.TTPreCommit2: {}}, nil
		},
		Paths: func(context.Context) ([]storiface.StoragePath, error) {
			return []storiface.StoragePath{{ID: storiface.PathID(d.name)}}, nil
		},
		WaitQuiet: func(context.Context) error {
			d.mu.Lock()
			defer d.mu.Unlock()
			if len(d.live) > 0 {
				return api.ErrUnreachable
			}
			return nil
		},
		CallCancel: func(_ context.Context, id storiface.CallID) error { d.cancelled <- id; return nil },
		AddPiece: func(ctx context.Context, _ storiface.SectorRef, _ []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
			info, err := piece.Commit(data, size)
			if err != nil {
				return storiface.CallID{}, err
			}
			return d.begin(ctx, journal.AddPiece, unsealed, journal.Result{Piece: info})
		},
		SealPreCommit1: func(ctx context.Context, _ storiface.SectorRef, ticket abi.SealRandomness, _ []abi.PieceInfo) (storiface.CallID, error) {
			d.ticket = ticket
			return d.begin(ctx, journal.SealPreCommit1, replica, output("labels"))
		},
		SealPreCommit2: func(ctx context.Context, _ storiface.SectorRef, _ []byte) (storiface.CallID, error) {
			record := p.views.slot(1).Load()
			commR, _ := commcid.ReplicaCommitmentV1ToCID(make([]byte, 32))
			return d.begin(ctx, journal.SealPreCommit2, 0, journal.Result{Cids: storiface.SectorCids{Unsealed: cid.MustParse(record.CommD), Sealed: commR}})
		},
		SealCommit1: func(ctx context.Context, _ storiface.SectorRef, _ abi.SealRandomness, seed abi.InteractiveSealRandomness, _ []abi.PieceInfo, _ storiface.SectorCids) (storiface.CallID, error) {
			d.seed = seed
			return d.begin(ctx, journal.SealCommit1, 0, output("vanilla"))
		},
		SealCommit2: func(ctx context.Context, _ storiface.SectorRef, _ []byte) (storiface.CallID, error) {
			return d.begin(ctx, journal.SealCommit2, 0, output(goodProof))
		},
		FinalizeSector: func(ctx context.Context, _ storiface.SectorRef) (storiface.CallID, error) {
			return d.begin(ctx, journal.FinalizeSector, 0, journal.Result{})
		},
		ReleaseUnsealed: func(ctx context.Context, _ storiface.SectorRef, _ []storiface.Range) (storiface.CallID, error) {
			return d.begin(ctx, journal.ReleaseUnsealed, 0, journal.Result{})
		},
		ReplicaUpdate: func(ctx context.Context, _ storiface.SectorRef, _ []abi.PieceInfo) (storiface.CallID, error) {
			return d.begin(ctx, journal.ReplicaUpdate, updated, journal.Result{})
		},
		DownloadSectorData: func(ctx context.Context, _ storiface.SectorRef, _ bool, from map[storiface.SectorFileType]storiface.SectorLocation) (storiface.CallID, error) {
			return d.begin(ctx, journal.DownloadSectorData, (&sector.Record{Download: from}).Downloads(), journal.Result{})
		},
		MoveStorage: func(ctx context.Context, _ storiface.SectorRef, _ storiface.SectorFileType) (storiface.CallID, error) {
			return d.begin(ctx, journal.MoveStorage, 0, journal.Result{})
		},
	}
	table.ProcessSession = table.Session
	table.ServeKeyed()
	return table
}
