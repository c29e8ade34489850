package sdr

import (
	"context"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// A layerBefore gives the hasher the expander parents. It has the arena after the two chunks.
type layerBefore interface {
	// read runs beside the hasher, and ends when it has read all that the layer needs.
	read(ctx context.Context, file *layerReader) error
	// resolve replaces the expander parents with their slots, which are valid until the next call.
	resolve(ctx context.Context, entries []parents.Entry) error
}

func (l *labeller) newLayerBefore() layerBefore {
	first := slot(2 * l.chunk)
	if l.passes == 1 {
		return &wholeLayer{labeller: l, first: first, ready: make(chan struct{})}
	}
	pages := l.passPages()
	q := &passQueues{labeller: l, buffer: l.arena.span(first, l.chunk), room: semaphore.NewWeighted(int64(pages)), free: make(chan slot, pages)}
	for page := range pages {
		q.free <- first + slot(l.chunk+page*l.page)
	}
	for chunk := range l.chunks() {
		q.filled[chunk] = make(chan slot, l.asked()/l.page)
	}
	return q
}

// A wholeLayer is read once, before the hasher starts.
type wholeLayer struct {
	*labeller
	first slot
	ready chan struct{}
}

func (w *wholeLayer) read(ctx context.Context, file *layerReader) error {
	err := file.readWhole(ctx, func(chunk int) []label { return w.arena.span(w.first+slot(chunk*w.chunk), w.chunk) })
	if err == nil {
		close(w.ready)
	}
	return err
}

func (w *wholeLayer) resolve(ctx context.Context, entries []parents.Entry) error {
	if _, err := await(ctx, w.ready, &w.stats.WaitedForReads); err != nil {
		return err
	}
	first := w.first
	for i := range entries {
		entry := &entries[i]
		for j := parents.BaseDegree; j < parents.Degree; j++ {
			entry[j] += first
		}
	}
	return nil
}

// passQueues has a queue for each chunk of the layer before, with that chunk's labels in the
// order of asking. The reader goes round the file, and refills the pages that the hasher has drained.
type passQueues struct {
	*labeller
	buffer     []label
	offsets    []uint32
	offsetSums [maxChunks]xxh3.Hasher
	// room counts the pages in free, so that the reader wakes only once it can fill a queue.
	room   *semaphore.Weighted
	free   chan slot
	filled [maxChunks]chan slot

	// These are the hasher's. A head at the start of a page means that the queue needs its next page.
	heads   [maxChunks]slot
	drained []slot
}

// pagesAfter is how many pages a chunk's queue has been given after a pass. Each pass adds the
// same share but the first, which gives a queue only what it needs until the second reaches it.
func (s shape) pagesAfter(pass, chunk int) int {
	if pass < 0 {
		return 0
	}
	all := s.asked() / s.page
	return min(all, ceilDiv(all*(pass*s.chunks()+chunk+1), (s.passes-1)*s.chunks()))
}

func (q *passQueues) read(ctx context.Context, file *layerReader) error {
	for pass := range q.passes {
		for chunk := range q.chunks() {
			first, end := q.pagesAfter(pass-1, chunk), q.pagesAfter(pass, chunk)
			if first == end {
				continue
			}
			if err := file.readChunk(chunk, q.buffer); err != nil {
				return err
			}
			if err := q.refill(ctx, chunk, first, end-first); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *passQueues) refill(ctx context.Context, chunk, firstPage, pages int) error {
	if cap(q.offsets) < pages*q.page {
		q.offsets = make([]uint32, (pages+1)*q.page)
	}
	offsets := q.offsets[:pages*q.page]
	if err := q.plan.readAsked(chunk, firstPage*q.page, offsets, &q.offsetSums[chunk], &q.checks); err != nil {
		return err
	}
	if err := q.room.Acquire(ctx, int64(pages)); err != nil {
		return err
	}
	for i := range pages {
		page := <-q.free
		gather(q.arena.span(page, q.page), q.buffer, offsets[i*q.page:][:q.page])
		q.filled[chunk] <- page
	}
	return nil
}

func (q *passQueues) resolve(ctx context.Context, entries []parents.Entry) (err error) {
	for _, page := range q.drained {
		q.free <- page
	}
	q.room.Release(int64(len(q.drained)))
	q.drained = q.drained[:0]

	chunkBits, pageMask := log2(q.chunk)&31, slot(q.page-1)
	for i := range entries {
		entry := &entries[i]
		for j := parents.BaseDegree; j < parents.Degree; j++ {
			chunk := entry[j] >> chunkBits % maxChunks
			head := q.heads[chunk]
			if head&pageMask == 0 {
				if head, err = q.turnPage(ctx, chunk); err != nil {
					return err
				}
			}
			entry[j], q.heads[chunk] = head, head+1
		}
	}
	return nil
}

func (q *passQueues) turnPage(ctx context.Context, chunk uint32) (slot, error) {
	if end := q.heads[chunk]; end != 0 {
		q.drained = append(q.drained, end-slot(q.page))
	}
	return await(ctx, q.filled[chunk], &q.stats.WaitedForReads)
}
