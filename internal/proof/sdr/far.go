package sdr

import (
	"github.com/sealyard/sealyard/internal/proof/parents"
)

// firstNear is the oldest node that is still in memory while a chunk is hashed. Base parents before it are far.
func (s shape) firstNear(chunk int) uint32 { return uint32(max(chunk-1, 0) * s.chunk) }

// windowSlot is where a node's label lies until it becomes far: the arena begins with two chunks, which take turns.
func (s shape) windowSlot(node int) slot { return slot(node & (2*s.chunk - 1)) }

// farQueues hold copies of the labels that later chunks will ask for.
//
// Only the writer changes them. When chunk c is finished it frees the queue of c
// and adds to those from c+2 on, while the hasher reads the queue of c+1.
type farQueues struct {
	*plan
	arena   arena
	checks  *meter
	free    []slot
	queues  [maxChunks]farQueue
	offsets []uint32
}

// A farQueue is one chunk's far parents: those in chunk 0 in the order of asking, then those in chunk 1, and so on.
type farQueue struct {
	pages  []slot
	length int
	tally  tally
}

// farPages is how many pages the far queues have at their peak.
func (p *plan) farPages() (peak int) {
	var lengths [maxChunks]int
	for finished := range p.chunks() {
		pages := 0
		for asking := finished + 1; asking < p.chunks(); asking++ {
			lengths[asking] += int(p.index.Far[asking][finished].Count)
			pages += ceilDiv(lengths[asking], p.page)
		}
		peak = max(peak, pages)
	}
	return peak
}

func newFarQueues(p *plan, a arena, checks *meter) *farQueues {
	f := &farQueues{plan: p, arena: a, checks: checks}
	for page := len(a) - p.page; page >= p.arenaLabels(0); page -= p.page {
		f.free = append(f.free, slot(page))
	}
	return f
}

// release frees the queue of a finished chunk, and reports whether its labels were still as they had been copied.
func (f *farQueues) release(chunk int) (intact bool) {
	defer f.checks.start().stop()
	q := f.queues[chunk]
	var found tally
	for i, page := range q.pages {
		found.add(tallyOf(f.arena.span(page, min(f.page, q.length-i*f.page))))
	}
	f.free, f.queues[chunk] = append(f.free, q.pages...), farQueue{}
	return found == q.tally
}

// distribute copies what later chunks will ask of a finished one.
func (f *farQueues) distribute(chunk int, labels []label) (err error) {
	for asking := chunk + 2; asking < f.chunks(); asking++ {
		if f.offsets, err = f.readFar(asking, chunk, f.offsets); err != nil {
			return err
		}
		f.push(&f.queues[asking], labels, f.offsets)
	}
	return nil
}

func (f *farQueues) push(q *farQueue, labels []label, offsets []uint32) {
	for len(offsets) > 0 {
		filled := q.length % f.page
		if filled == 0 {
			last := len(f.free) - 1
			q.pages, f.free = append(q.pages, f.free[last]), f.free[:last]
		}
		copies := f.arena.span(q.pages[len(q.pages)-1]+slot(filled), min(len(offsets), f.page-filled))
		gather(copies, labels, offsets[:len(copies)])
		q.tally.add(tallyOf(copies))
		q.length, offsets = q.length+len(copies), offsets[len(copies):]
	}
}

// A baseResolver finds the base parents of one chunk's nodes.
type baseResolver struct {
	shape
	near  uint32
	pages []slot
	// heads has, for each earlier chunk, the place in the queue of the next label from it.
	heads [maxChunks]uint32
}

func (f *farQueues) resolver(chunk int) *baseResolver {
	r := &baseResolver{shape: f.shape, near: f.firstNear(chunk), pages: f.queues[chunk].pages}
	for asked := 1; asked < chunk; asked++ {
		r.heads[asked] = r.heads[asked-1] + uint32(f.index.Far[chunk][asked-1].Count)
	}
	return r
}

// resolve replaces the base parents with their slots.
func (r *baseResolver) resolve(entries []parents.Entry) {
	chunkBits, pageBits := log2(r.chunk)&31, log2(r.page)&31
	near, windowMask, pageMask := r.near, uint32(2*r.chunk-1), uint32(r.page-1)
	for i := range entries {
		entry := &entries[i]
		for j := range parents.BaseDegree {
			parent := entry[j]
			if parent >= near {
				entry[j] = parent & windowMask
				continue
			}
			head := &r.heads[parent>>chunkBits%maxChunks]
			entry[j] = r.pages[*head>>pageBits] + *head&pageMask
			*head++
		}
	}
}
