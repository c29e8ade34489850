package sdr

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

const (
	whileCheckingPlan = "checking the parent cache and its plan"
	whileBuildingPlan = "building the plan of the parent cache, which a box does once for each proof type"

	offsetSize = 4
	entrySize  = int64(unsafe.Sizeof(parents.Entry{}))
)

// A plan says, for each chunk, which of its labels will be asked for and in what order.
// Its file holds an index, then the offsets for the passes if there are any, and then the far lists.
type plan struct {
	shape
	graph, file *os.File
	index       *planIndex
}

// planIndex is stored as it lies in memory.
type planIndex struct {
	// Sum is that of the rest of the index.
	Sum uint64
	// Blocks has the checksums of the graph, taken while it matched its digest.
	Blocks [maxBlocks]uint64
	// Asked has those of each chunk's offsets for the passes.
	Asked [maxChunks]uint64
	// Far is indexed by the chunk that asks, and then by the chunk that is asked.
	Far [maxChunks][maxChunks]farList
}

// A farList is the offsets of the labels that one chunk asks of an earlier one.
type farList struct {
	At, Count int64
	Sum       uint64
}

func (x *planIndex) bytes() []byte { return view[byte](unsafe.Slice(x, 1)) }

func (x *planIndex) sum() uint64 { return xxh3.Hash(x.bytes()[unsafe.Sizeof(x.Sum):]) }

// planSuffix names the format too. One plan serves every number of passes above 1.
func (s shape) planSuffix() string {
	if s.passes == 1 {
		return ".plan-v1"
	}
	return ".plan-v1-passes"
}

// askedAt is where the plan has a chunk's offsets for the passes. Those of chunk s.chunks() would be the far lists.
func (s shape) askedAt(chunk int) int64 {
	at := int64(unsafe.Sizeof(planIndex{}))
	if s.passes > 1 {
		at += int64(chunk) * int64(s.asked()) * offsetSize
	}
	return at
}

// findPlan opens a plan and its graph, and makes whichever is missing or damaged. Each part is compared
// with its checksum as it is used, so only a thorough search, after damage was met, reads them whole.
func (l *labeller) findPlan(thorough bool) (p *plan, err error) {
	defer l.waiting("")
	usable := func() bool {
		if thorough {
			l.waiting(whileCheckingPlan)
		}
		p, err = openPlan(l.parents.PathOf(l.graph), l.shape, thorough)
		if errors.Is(err, parents.ErrDamaged) {
			l.noteDamage(err)
			return false
		}
		return !errors.Is(err, fs.ErrNotExist)
	}
	if usable() {
		return p, err
	}
	graph, openErr := l.parents.OpenGraph(l.graph, l.waiting)
	if openErr != nil {
		return nil, openErr
	}
	defer func() { _ = graph.Close() }() // CopyTo has checked what was read
	buildErr := graph.Derive(l.planSuffix(), usable, func(file *os.File) error {
		l.waiting(whileBuildingPlan)
		return buildPlan(file, l.shape, graph.CopyTo)
	})
	if buildErr != nil {
		return nil, fmt.Errorf("making the plan of the parent cache in %s, which %s can move: %w", l.parents, parents.Variable, buildErr)
	}
	if p == nil {
		usable()
	}
	return p, err
}

func openPlan(graphPath string, s shape, thorough bool) (_ *plan, err error) {
	p := &plan{shape: s, index: new(planIndex)}
	if p.file, err = os.Open(graphPath + s.planSuffix()); err != nil {
		return nil, err
	}
	if p.graph, err = os.Open(graphPath); err == nil {
		err = p.readIndex()
	}
	if err == nil && thorough {
		err = p.check()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plan) close() {
	_ = p.file.Close()
	_ = p.graph.Close()
}

// check reads the rest of the plan, and all of the graph.
func (p *plan) check() error {
	entries := make([]parents.Entry, p.block)
	for block := range p.nodes / p.block {
		if err := p.readBlock(block, entries, nil); err != nil {
			return err
		}
	}
	var offsets []uint32
	for chunk := range p.chunks() {
		for asked := range chunk {
			var err error
			if offsets, err = p.readFar(chunk, asked, offsets); err != nil {
				return err
			}
		}
	}
	if p.passes > 1 {
		return p.checkAsked()
	}
	return nil
}

func (p *plan) readIndex() error {
	if err := readAll(p.file, p.index.bytes(), 0); err != nil {
		return err
	}
	if p.index.Sum != p.index.sum() {
		return damaged(p.file)
	}
	return nil
}

func (p *plan) checkAsked() error {
	buffer := make([]byte, 256<<10)
	for chunk := range p.chunks() {
		hash := xxh3.New()
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(p.file, p.askedAt(chunk), int64(p.asked())*offsetSize), buffer); err != nil {
			return err
		}
		if hash.Sum64() != p.index.Asked[chunk] {
			return damaged(p.file)
		}
	}
	return nil
}

func (p *plan) readBlock(block int, entries []parents.Entry, checks *meter) error {
	return readChecked(p.graph, view[byte](entries), int64(block)*int64(p.block)*entrySize, p.index.Blocks[block], checks)
}

// readFar returns a far list, in buffer if that is large enough.
func (p *plan) readFar(asking, asked int, buffer []uint32) ([]uint32, error) {
	list := p.index.Far[asking][asked]
	if list.Count == 0 {
		return buffer[:0], nil
	}
	if int64(cap(buffer)) < list.Count {
		buffer = make([]uint32, list.Count)
	}
	offsets := buffer[:list.Count]
	return offsets, readChecked(p.file, view[byte](offsets), list.At, list.Sum, nil)
}

// readAsked reads a chunk's next offsets for the passes. hash covers those before them, and is compared after the last.
func (p *plan) readAsked(chunk, first int, offsets []uint32, hash *xxh3.Hasher, checks *meter) error {
	if err := readAll(p.file, view[byte](offsets), p.askedAt(chunk)+int64(first)*offsetSize); err != nil {
		return err
	}
	defer checks.start().stop()
	_, _ = hash.Write(view[byte](offsets)) // never fails
	if first+len(offsets) == p.asked() && hash.Sum64() != p.index.Asked[chunk] {
		return damaged(p.file)
	}
	return nil
}

func readChecked(file *os.File, data []byte, at int64, sum uint64, checks *meter) error {
	if err := readAll(file, data, at); err != nil {
		return err
	}
	defer checks.start().stop()
	if xxh3.Hash(data) != sum {
		return damaged(file)
	}
	return nil
}

func readAll(file *os.File, data []byte, at int64) error {
	_, err := file.ReadAt(data, at)
	if errors.Is(err, io.EOF) {
		return damaged(file)
	}
	return err
}

func damaged(file *os.File) error { return fmt.Errorf("%w: %s", parents.ErrDamaged, file.Name()) }
