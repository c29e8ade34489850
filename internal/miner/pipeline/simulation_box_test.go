package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// A box is a model of a worker with one path. The world's lock guards it.
type box struct {
	*world
	name    string
	path    storiface.PathConfig
	threads int
	// A box that sealsOnly takes neither PC2 nor C2, so that files have to move.
	stock, sealsOnly bool

	session             uuid.UUID
	cutUntil, downUntil time.Time
	dead                bool
	// announced and attached are the miners that know its files and its session.
	announced, attached *simMiner
	// unscanned is set while it has a fetched file that it could not declare.
	unscanned bool
	// heardAt is when a miner last had its answer to a heartbeat, and backAt when that ended a long silence.
	heardAt, backAt time.Time

	disk map[fileKey]content
	// calls has those that are not acknowledged, in order, and keys every ID that can no longer start.
	calls []*simCall
	keys  map[uuid.UUID]*simCall
}

func newBox(w *world, name string, path storiface.PathConfig) *box {
	path.ID, path.Weight = storiface.PathID(name), 1
	return &box{world: w, name: name, path: path, threads: 2, session: uuid.New(), disk: map[fileKey]content{}, keys: map[uuid.UUID]*simCall{}}
}

// reachable needs the world's lock.
func (b *box) reachable() bool {
	return !b.dead && !time.Now().Before(b.cutUntil) && !time.Now().Before(b.downUntil)
}

func (b *box) state() (session uuid.UUID, reachable bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.session, b.reachable()
}

func (b *box) announcedTo(m *simMiner) (announced bool) {
	b.locked(func() { announced = b.announced == m })
	return announced
}

var errRestarted = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker was restarted"}

// restart needs the world's lock. Our worker's children go on, unless the box reboots.
func (b *box) restart(after time.Duration, reboot bool) {
	b.logf("%s restarts in %s; reboot: %v", b.name, after, reboot)
	b.session, b.announced, b.attached, b.downUntil = uuid.New(), nil, nil, time.Now().Add(after)
	for _, c := range b.calls {
		if reboot || b.stock || !c.inChild {
			c.cancel(errRestarted)
		}
	}
}

func (b *box) stayAttached() {
	for sleep(b.ctx, simHeartbeat/2) {
		m := b.liveMiner()
		var attached bool
		b.locked(func() { attached = b.attached == m })
		switch session, _ := b.state(); {
		case m == nil:
		case attached:
			_ = b.exchange(b.ctx, m, 0, func() error { // the next report makes up for it
				err := m.Peers.Index.StorageReportHealth(m.ctx, b.path.ID, storiface.HealthReport{Stat: roomy})
				var unscanned bool
				if b.locked(func() { unscanned = b.unscanned }); err == nil && unscanned {
					err = b.declareAll(m)
				}
				return err
			})
		case b.exchange(b.ctx, m, 0, func() error { return b.attach(m) }) == nil:
			b.locked(func() {
				if b.session == session {
					b.attached = m
				}
			})
		}
	}
}

func (b *box) attach(m *simMiner) error {
	if !b.announcedTo(m) {
		err := m.Peers.Index.StorageAttach(m.ctx, storiface.StorageInfo{PathConfig: b.path, URLs: []string{"http://127.0.0.1:0/remote"}}, roomy)
		if err := errors.Join(err, b.declareAll(m)); err != nil {
			return err
		}
		b.locked(func() { b.announced = m })
	}
	if err := m.Fleet.ConnectLocal(m.ctx, b.client(m)); err != nil {
		return err
	}
	b.locked(func() { b.hear(m); b.logf("%s attaches", b.name) })
	return nil
}

func (b *box) declareAll(m *simMiner) (err error) {
	var disk map[fileKey]content
	b.locked(func() { disk = maps.Clone(b.disk) })
	for key, held := range disk {
		if held != beingMade {
			err = errors.Join(err, m.Declare(m.ctx, b.path.ID, m.id(key.sector), key.file, b.path.CanStore))
		}
	}
	b.locked(func() { b.unscanned = b.unscanned && err != nil })
	return err
}

func (b *box) tasks() []storiface.TaskType {
	switch {
	case !b.path.CanSeal:
		return []storiface.TaskType{storiface.TTFetch, storiface.TTFinalizeUnsealed}
	case b.sealsOnly:
		return slices.DeleteFunc(slices.Clone(sealingTasks), func(task storiface.TaskType) bool {
			return task == storiface.TTPreCommit2 || task == storiface.TTCommit2
		})
	}
	return sealingTasks
}

// answer makes a method that a miner can call of a function that runs under the world's lock.
func answer[T any](b *box, m *simMiner, value func() T) func(context.Context) (T, error) {
	return func(ctx context.Context) (got T, err error) {
		err = b.exchange(ctx, m, 0, func() error { b.locked(func() { got = value() }); return nil })
		return got, err
	}
}

// client is the box's address as one miner sees it. Whichever process runs there answers.
func (b *box) client(m *simMiner) *api.Worker {
	w := b.starters(func(ctx context.Context, c *simCall) (storiface.CallID, error) {
		how := mayBeLate
		if c.method == journal.AddPiece {
			how = 0 // its stream ends with the wait for the reply
		}
		c.id.ID = uuid.New()
		return c.id, b.exchange(ctx, m, how, func() error { b.begin(c); return nil })
	})
	w.Version = answer(b, m, func() build.APIVersion { return build.WorkerAPIVersion })
	w.Info = answer(b, m, func() storiface.WorkerInfo {
		return storiface.WorkerInfo{Hostname: b.name, Resources: storiface.WorkerResources{MemPhysical: 1 << 40, CPUs: uint64(b.threads)}}
	})
	w.ProcessSession = answer(b, m, func() uuid.UUID { return b.session })
	w.Session = func(ctx context.Context) (uuid.UUID, error) {
		session, err := w.ProcessSession(ctx)
		b.locked(func() {
			if err == nil && b.attached == m {
				b.hear(m)
			}
		})
		return session, err
	}
	if b.stock {
		b.addStockMethods(m, w)
	} else {
		b.addExtensions(m, w)
	}
	return w
}

func (b *box) addStockMethods(m *simMiner, w *api.Worker) {
	w.Report = func(context.Context) (storiface.WorkerReport, error) {
		return storiface.WorkerReport{}, api.ErrUnsupported
	}
	w.Paths = answer(b, m, func() []storiface.StoragePath { return []storiface.StoragePath{{ID: b.path.ID}} })
	w.TaskTypes = answer(b, m, func() map[storiface.TaskType]struct{} {
		tasks := map[storiface.TaskType]struct{}{}
		for _, task := range b.tasks() {
			tasks[task] = struct{}{}
		}
		return tasks
	})
	w.WaitQuiet = func(ctx context.Context) error {
		for {
			if busy, err := answer(b, m, func() bool { return len(b.calls) > 0 })(ctx); !busy || err != nil {
				return err
			}
			sleep(ctx, 2*time.Second)
		}
	}
}

func (b *box) addExtensions(m *simMiner, w *api.Worker) {
	w.Report = answer(b, m, func() storiface.WorkerReport {
		report := storiface.WorkerReport{Machine: uuid.NewSHA1(uuid.Nil, []byte(b.name)), Repo: "repo", Tasks: b.tasks(), Paths: []storiface.PathID{b.path.ID}}
		for _, c := range b.calls {
			live := storiface.LiveCall{ID: c.id, Done: c.over}
			if c.inChild {
				live.Started, live.Elapsed = c.began, time.Since(c.began)
			}
			report.Calls = append(report.Calls, live)
		}
		return report
	})
	w.CallCancel = func(ctx context.Context, id storiface.CallID) error {
		return b.exchange(ctx, m, mayBeLate|mayBeRepeated, func() error {
			b.locked(func() {
				if c := b.keys[id.ID]; c != nil {
					c.cancel(errors.New("cancelled by the miner"))
				} else {
					b.keys[id.ID] = nil
				}
			})
			return nil
		})
	}
	keyed := b.starters(func(ctx context.Context, c *simCall) (storiface.CallID, error) {
		c.id.ID = api.CallKey(ctx)
		b.begin(c)
		return c.id, nil
	})
	keyed.ServeKeyed()
	w.CallStart = func(ctx context.Context, key uuid.UUID, method string, params []json.RawMessage) (storiface.CallID, error) {
		return storiface.CallID{}, b.exchange(ctx, m, mayBeLate|mayBeRepeated, func() error {
			_, err := keyed.CallStart(b.ctx, key, method, params)
			return err
		})
	}
}

// starters gives the asynchronous methods.
func (b *box) starters(start func(context.Context, *simCall) (storiface.CallID, error)) *api.Worker {
	type ref = storiface.SectorRef
	type id = storiface.CallID
	begin := func(ctx context.Context, sector ref, method journal.Method, c simCall) (id, error) {
		c.id.Sector, c.method = sector.ID, method
		return start(ctx, &c)
	}
	plain := func(method journal.Method) func(context.Context, ref) (id, error) {
		return func(ctx context.Context, s ref) (id, error) { return begin(ctx, s, method, simCall{}) }
	}
	return &api.Worker{
		AddPiece: func(ctx context.Context, s ref, before []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (id, error) {
			info, err := piece.Commit(data, size)
			if err != nil {
				return id{}, err
			}
			return begin(ctx, s, journal.AddPiece, simCall{piece: info, appends: len(before) > 0})
		},
		SealPreCommit1: func(ctx context.Context, s ref, _ abi.SealRandomness, _ []abi.PieceInfo) (id, error) {
			return plain(journal.SealPreCommit1)(ctx, s)
		},
		SealPreCommit2: func(ctx context.Context, s ref, _ []byte) (id, error) { return plain(journal.SealPreCommit2)(ctx, s) },
		SealCommit1: func(ctx context.Context, s ref, _ abi.SealRandomness, _ abi.InteractiveSealRandomness, _ []abi.PieceInfo, _ storiface.SectorCids) (id, error) {
			return plain(journal.SealCommit1)(ctx, s)
		},
		SealCommit2:    func(ctx context.Context, s ref, _ []byte) (id, error) { return plain(journal.SealCommit2)(ctx, s) },
		FinalizeSector: plain(journal.FinalizeSector),
		ReleaseUnsealed: func(ctx context.Context, s ref, _ []storiface.Range) (id, error) {
			return plain(journal.ReleaseUnsealed)(ctx, s)
		},
		MoveStorage: func(ctx context.Context, s ref, files storiface.SectorFileType) (id, error) {
			return begin(ctx, s, journal.MoveStorage, simCall{files: files, move: true})
		},
		Fetch: func(ctx context.Context, s ref, files storiface.SectorFileType, _ storiface.PathType, mode storiface.AcquireMode) (id, error) {
			return begin(ctx, s, journal.Fetch, simCall{files: files, move: mode == storiface.AcquireMove})
		},
		UnsealPiece: func(ctx context.Context, s ref, _ uint64, _ abi.UnpaddedPieceSize, _ abi.SealRandomness, _ cid.Cid) (id, error) {
			return plain(journal.UnsealPiece)(ctx, s)
		},
		ReplicaUpdate: func(ctx context.Context, s ref, _ []abi.PieceInfo) (id, error) {
			return plain(journal.ReplicaUpdate)(ctx, s)
		},
		ProveReplicaUpdate1: func(ctx context.Context, s ref, _, _, _ cid.Cid) (id, error) {
			return plain(journal.ProveReplicaUpdate1)(ctx, s)
		},
		ProveReplicaUpdate2: func(ctx context.Context, s ref, _, _, _ cid.Cid, _ [][]byte) (id, error) {
			return plain(journal.ProveReplicaUpdate2)(ctx, s)
		},
		FinalizeReplicaUpdate: plain(journal.FinalizeReplicaUpdate),
		GenerateSectorKeyFromData: func(ctx context.Context, s ref, _ cid.Cid) (id, error) {
			return plain(journal.GenerateSectorKeyFromData)(ctx, s)
		},
	}
}
