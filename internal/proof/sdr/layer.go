package sdr

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// A layer is one that is being made.
type layer struct {
	*labeller
	layerID
	far *farQueues
	// before is nil in the first layer.
	before layerBefore

	// The hasher hands the writer a finished chunk only once the chunk before has been written.
	finished chan int
	written  chan struct{}

	file *os.File
	sum  xxh3.Hasher
	// made has the tally of each chunk as the kernel made it, and used that of all expander parents.
	made [maxChunks]tally
	used tally
}

func (l *labeller) newLayer(number int) *layer {
	return &layer{
		labeller: l, layerID: layerID{l.replica, number}, far: newFarQueues(l.plan, l.arena, &l.checks),
		finished: make(chan int, 1), written: make(chan struct{}, 1),
	}
}

// makeLayer gives a layer its name only once it has passed its checks, and is on the disk.
func (l *labeller) makeLayer(ctx context.Context, before receipt) (_ receipt, err error) {
	y := l.newLayer(before.Number + 1)
	partial := filepath.Join(l.dir, partialName(y.Number))
	if y.file, err = createReserved(partial, l.layerSize()); err != nil {
		return receipt{}, err
	}
	if err := errors.Join(y.fill(ctx, before), y.file.Close()); err != nil {
		return receipt{}, err
	}
	if y.used != before.Tally.times(parents.ExpanderDegree) {
		return receipt{}, failedCheck("labels of layer %d changed before layer %d had used them", before.Number, y.Number)
	}
	if err := l.audit(y.layerID, partial); err != nil {
		return receipt{}, err
	}
	done := receipt{layerID: y.layerID, Sum: sumText(&y.sum)}
	for _, made := range y.made {
		done.Tally.add(made)
	}
	return done, l.keep(done)
}

// fill hashes on the caller's goroutine, which may be pinned to a core, and does all else on others.
func (y *layer) fill(ctx context.Context, before receipt) error {
	y.bypassCache(y.file)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	helpers, ctx := errgroup.WithContext(ctx)
	if y.Number > 1 {
		file, err := y.openLayer(before)
		if err != nil {
			return err
		}
		defer file.close()
		y.before = y.newLayerBefore()
		helpers.Go(func() error { return y.before.read(ctx, file) })
	}
	helpers.Go(func() error { return y.readGraph(ctx) })
	helpers.Go(func() error { return y.writeChunks(ctx) })

	err := y.hashChunks(ctx)
	if err != nil {
		stop(err)
	}
	if helpers.Wait() != nil || err != nil {
		return context.Cause(ctx) // the first error, for which the others ended
	}
	return y.file.Sync()
}

func (y *layer) readGraph(ctx context.Context) error {
	for block := range y.nodes / y.block {
		entries, err := await(ctx, y.emptyBlocks, new(time.Duration))
		if err != nil {
			return err
		}
		if err := y.plan.readBlock(block, entries, &y.checks); err != nil {
			return err
		}
		y.fullBlocks <- entries
	}
	return nil
}

func (y *layer) chunkLabels(chunk int) []label {
	return y.arena.span(y.windowSlot(chunk*y.chunk), y.chunk)
}

func (y *layer) writeChunks(ctx context.Context) error {
	for range y.chunks() {
		chunk, err := await(ctx, y.finished, new(time.Duration))
		if err != nil {
			return err
		}
		if err := y.writeChunk(chunk); err != nil {
			return err
		}
		y.written <- struct{}{}
	}
	return nil
}

func (y *layer) writeChunk(chunk int) error {
	if !y.far.release(chunk) {
		return failedCheck("a copy of a label of layer %d changed in memory", y.Number)
	}
	labels := y.chunkLabels(chunk)
	if err := y.far.distribute(chunk, labels); err != nil {
		return err
	}
	summing := y.checks.start()
	_, _ = y.sum.Write(view[byte](labels)) // never fails
	summing.stop()

	began := time.Now()
	_, err := y.file.WriteAt(view[byte](labels), int64(chunk)*y.chunkSize())
	y.writes.note(y.chunkSize(), time.Since(began))
	return err
}

func (y *layer) hashChunks(ctx context.Context) error {
	for chunk := range y.chunks() {
		if err := y.hashChunk(ctx, chunk); err != nil {
			return err
		}
		if chunk > 0 {
			if err := y.retire(ctx, chunk-1); err != nil {
				return err
			}
		}
		y.finished <- chunk
		y.report(y.Number, chunk+1)
	}
	return y.retire(ctx, y.chunks()-1)
}

// retire is the end of a chunk in memory: after the hasher's and the writer's last use of it, it must be as it was made.
func (y *layer) retire(ctx context.Context, chunk int) error {
	if _, err := await(ctx, y.written, &y.stats.WaitedForWrites); err != nil {
		return err
	}
	defer y.checks.start().stop()
	if tallyOf(y.chunkLabels(chunk)) != y.made[chunk] {
		return failedCheck("a label of layer %d changed in memory", y.Number)
	}
	return nil
}

func (y *layer) hashChunk(ctx context.Context, chunk int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	base := y.far.resolver(chunk)
	for first := chunk * y.chunk; first < (chunk+1)*y.chunk; first += y.block {
		entries, err := await(ctx, y.fullBlocks, &y.stats.WaitedForGraph)
		if err != nil {
			return err
		}
		block := batch{layerID: y.layerID, arena: y.arena, first: first, entries: entries, out: y.windowSlot(first)}
		for i := 0; i < y.block; i += y.batch {
			if err := y.hashBatch(ctx, base, block.slice(i, i+y.batch)); err != nil {
				return err
			}
		}
		y.emptyBlocks <- entries
	}
	return nil
}

func (y *layer) hashBatch(ctx context.Context, base *baseResolver, b batch) error {
	base.resolve(b.entries)
	if y.before != nil {
		if err := y.before.resolve(ctx, b.entries); err != nil {
			return err
		}
	}
	made, used := y.kernel(b)
	y.made[b.first/y.chunk].add(made)
	y.used.add(used)
	return b.checkSample()
}

// await receives from a channel, and adds to waited if it had to wait.
func await[T any](ctx context.Context, from <-chan T, waited *time.Duration) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	default:
	}
	began := time.Now()
	select {
	case value = <-from:
	case <-ctx.Done():
		err = ctx.Err()
	}
	*waited += time.Since(began)
	return value, err
}
