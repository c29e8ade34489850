package lotussim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

var (
	errDead = errors.New("the box has died")
	errLost = errors.New("the file is gone")
)

// A box is a fake lotus-worker. A call that sealing does not make would panic.
type box struct {
	sealer.Worker
	*world
	fleetfile.Box

	session    uuid.UUID
	disks      map[storiface.PathType]*disk
	fetchSlots chan struct{}
	// life ends when the box dies.
	life context.Context
	die  context.CancelFunc
	// calls are those that it has yet to answer.
	calls map[storiface.CallID]struct{}
}

func newBox(w *world, described fleetfile.Box) *box {
	b := &box{
		world: w, Box: described, session: uuid.New(), disks: map[storiface.PathType]*disk{},
		fetchSlots: make(chan struct{}, fetchLimit), calls: map[storiface.CallID]struct{}{},
	}
	b.life, b.die = context.WithCancel(w.ctx)
	if len(b.Tasks) > 0 {
		b.disks[storiface.PathSealing] = newDisk(b, storiface.PathSealing)
	}
	if b.Store {
		b.disks[storiface.PathStorage] = newDisk(b, storiface.PathStorage)
	}
	return b
}

func (b *box) dead() bool { return b.life.Err() != nil }

// live plays the box's events.
func (b *box) live() {
	joins, _ := b.fleet.When(b.Name, fleetfile.Join)
	if sleep(b.ctx, joins) != nil {
		return
	}
	for _, d := range b.disks {
		must(b.index.StorageAttach(b.ctx, d.info, d.report().Stat))
	}
	must(b.manager.AddWorker(b.ctx, b))

	dies, mortal := b.fleet.When(b.Name, fleetfile.Die)
	if !mortal || sleep(b.ctx, dies-joins) != nil {
		return
	}
	b.die()
	b.mu.Lock()
	for _, d := range b.disks {
		d.grow(0) // to report its death
	}
	b.mu.Unlock()
	if b.options.AbortAfter > 0 && sleep(b.ctx, b.options.AbortAfter) == nil {
		b.clearUp()
	}
}

// clearUp is the operator, who aborts each call and restarts each sector that has lost its files.
func (b *box) clearUp() {
	b.mu.Lock()
	for _, s := range b.sectors {
		s.lose(b)
	}
	calls := slices.Collect(maps.Keys(b.calls))
	b.mu.Unlock()
	for _, call := range calls {
		must(b.manager.Abort(b.ctx, call))
	}
}

func (b *box) Session(context.Context) (uuid.UUID, error) {
	if b.dead() {
		return uuid.Nil, errDead
	}
	return b.session, nil
}

func (b *box) Info(context.Context) (storiface.WorkerInfo, error) {
	table, err := storiface.ParseResourceEnv(func(name, _ string) (string, bool) {
		value, set := b.Env[name]
		return value, set
	})
	info := storiface.WorkerInfo{Hostname: b.Name, Resources: storiface.WorkerResources{MemPhysical: b.Memory, CPUs: b.Threads, Resources: table}}
	for n := range b.GPUs {
		info.Resources.GPUs = append(info.Resources.GPUs, fmt.Sprint("GPU ", n))
	}
	return info, err
}

func (b *box) TaskTypes(context.Context) (map[sealtasks.TaskType]struct{}, error) {
	tasks := map[sealtasks.TaskType]struct{}{sealtasks.TTFetch: {}, sealtasks.TTFinalizeUnsealed: {}}
	for task := range b.Tasks {
		tasks[sealtasks.TaskType(task)] = struct{}{}
	}
	return tasks, nil
}

func (b *box) Paths(context.Context) (paths []storiface.StoragePath, _ error) {
	for _, d := range b.disks {
		paths = append(paths, storiface.StoragePath{ID: d.info.ID, Weight: d.info.Weight, CanSeal: d.info.CanSeal, CanStore: d.info.CanStore})
	}
	return paths, nil
}

func (b *box) Close() error { return nil }
