package sdr

import (
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// A planner is written the graph's file, and sorts each chunk's parents by the chunk that they lie in.
type planner struct {
	shape
	file  *os.File
	index planIndex
	// pending is the part of a block that has come so far, and node the block's first node.
	pending []byte
	node    int
	// end is where the next far list goes.
	end    int64
	queues [maxChunks]plannedQueue
}

// A plannedQueue is what the present chunk asks of one chunk.
type plannedQueue struct {
	far, asked []uint32
	// askedEnd is where asked goes in the file, and askedSum covers what is there already.
	askedEnd int64
	askedSum xxh3.Hasher
}

// buildPlan reads the graph once, in order, and holds only one chunk's offsets.
func buildPlan(file *os.File, s shape, copyGraph func(io.Writer) error) error {
	p := &planner{shape: s, file: file, pending: make([]byte, 0, int64(s.block)*entrySize), end: s.askedAt(s.chunks())}
	for chunk := range s.chunks() {
		p.queues[chunk].askedEnd = s.askedAt(chunk)
	}
	if err := copyGraph(p); err != nil {
		return err
	}
	for chunk := range s.chunks() {
		p.index.Asked[chunk] = p.queues[chunk].askedSum.Sum64()
	}
	p.index.Sum = p.index.sum()
	_, err := file.WriteAt(p.index.bytes(), 0)
	return err
}

func (p *planner) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		taken := min(len(rest), cap(p.pending)-len(p.pending))
		p.pending, rest = append(p.pending, rest[:taken]...), rest[taken:]
		if len(p.pending) < cap(p.pending) {
			break
		}
		if err := p.addBlock(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (p *planner) addBlock() error {
	p.index.Blocks[p.node/p.block] = xxh3.Hash(p.pending)
	chunk := p.node / p.chunk
	near, chunkBits, mask := p.firstNear(chunk), log2(p.chunk), uint32(p.chunk-1)
	entries := view[parents.Entry](p.pending)
	for i := range entries {
		for _, parent := range entries[i][:parents.BaseDegree] {
			if parent < near {
				q := &p.queues[parent>>chunkBits%maxChunks]
				q.far = append(q.far, parent&mask)
			}
		}
		if p.passes > 1 {
			for _, parent := range entries[i][parents.BaseDegree:] {
				q := &p.queues[parent>>chunkBits%maxChunks]
				q.asked = append(q.asked, parent&mask)
			}
		}
	}
	p.pending, p.node = p.pending[:0], p.node+p.block
	if p.node%p.chunk == 0 {
		return p.endChunk(chunk)
	}
	return nil
}

func (p *planner) endChunk(asking int) error {
	for chunk := range p.chunks() {
		q := &p.queues[chunk]
		far, asked := view[byte](q.far), view[byte](q.asked)
		p.index.Far[asking][chunk] = farList{At: p.end, Count: int64(len(q.far)), Sum: xxh3.Hash(far)}
		if _, err := p.file.WriteAt(far, p.end); err != nil {
			return err
		}
		if _, err := io.MultiWriter(io.NewOffsetWriter(p.file, q.askedEnd), &q.askedSum).Write(asked); err != nil {
			return err
		}
		p.end += int64(len(far))
		q.askedEnd += int64(len(asked))
		q.far, q.asked = nil, q.asked[:0] // far lists shrink as their chunk falls behind
	}
	return nil
}
