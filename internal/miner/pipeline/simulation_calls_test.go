package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

type fileKey struct {
	sector abi.SectorNumber
	file   storiface.SectorFileType
}

// A content is what a file holds. On a real disk, they all look alike.
type content string

const (
	beingMade content = "being made"
	halfData  content = "half of the data"
	zeros     content = "zeros"
	wholeData content = "the data"
	labelled  content = "PC1's output"
	torn      content = "half encoded"
	encoded   content = "encoded"
	trimmed   content = "trimmed"
)

type contents = map[storiface.SectorFileType]content

// A recipe is what a method does to files.
type recipe struct {
	takes time.Duration
	// It moves the files of needs to its box, copies those of borrows, and leaves makes there.
	needs   map[storiface.SectorFileType][]content
	borrows storiface.SectorFileType
	makes   contents
}

const updateCache = storiface.FTUpdateCache

var recipes = map[journal.Method]recipe{
	journal.AddPiece:                  {takes: 8 * time.Second, makes: contents{unsealed: halfData}},
	journal.SealPreCommit1:            {takes: 150 * time.Second, needs: map[storiface.SectorFileType][]content{unsealed: {zeros, wholeData}}, makes: contents{sectorKey: labelled, cache: labelled}},
	journal.SealPreCommit2:            {takes: 40 * time.Second, needs: map[storiface.SectorFileType][]content{sectorKey: {labelled, torn, encoded}, cache: {labelled, encoded}}, makes: contents{sectorKey: encoded, cache: encoded}},
	journal.SealCommit1:               {takes: 4 * time.Second, needs: map[storiface.SectorFileType][]content{sectorKey: {encoded}, cache: {encoded}}},
	journal.SealCommit2:               {takes: 60 * time.Second},
	journal.FinalizeSector:            {takes: 4 * time.Second, needs: map[storiface.SectorFileType][]content{cache: {encoded, trimmed}}, makes: contents{cache: trimmed}},
	journal.UnsealPiece:               {takes: 60 * time.Second, borrows: replica, makes: contents{unsealed: wholeData}},
	journal.ReplicaUpdate:             {takes: 30 * time.Second, needs: map[storiface.SectorFileType][]content{unsealed: {wholeData}}, borrows: replica, makes: contents{storiface.FTUpdate: encoded, updateCache: encoded}},
	journal.ProveReplicaUpdate1:       {takes: 4 * time.Second, needs: map[storiface.SectorFileType][]content{storiface.FTUpdate: {encoded}, updateCache: {encoded}}, borrows: replica},
	journal.ProveReplicaUpdate2:       {takes: 30 * time.Second},
	journal.FinalizeReplicaUpdate:     {takes: 4 * time.Second, needs: map[storiface.SectorFileType][]content{updateCache: {encoded, trimmed}}, borrows: cache, makes: contents{updateCache: trimmed}},
	journal.GenerateSectorKeyFromData: {takes: 30 * time.Second, borrows: allFiles &^ sectorKey, makes: contents{sectorKey: encoded}},
}

// A simCall is a call on a box. The world's lock guards the fields from began on.
type simCall struct {
	id     storiface.CallID
	method journal.Method
	// files and move are a transfer's, and piece and appends AddPiece's.
	files         storiface.SectorFileType
	move, appends bool
	piece         abi.PieceInfo

	cancel context.CancelCauseFunc
	ended  chan struct{}

	began                    time.Time
	inChild, over, succeeded bool
}

func (c *simCall) key(file storiface.SectorFileType) fileKey {
	return fileKey{c.id.Sector.Number, file}
}

// begin starts a call, unless its key has been used.
func (b *box) begin(c *simCall) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, used := b.keys[c.id.ID]; used {
		return
	}
	b.logf("%s begins %s of %d (%.4s)", b.name, c.method, c.id.Sector.Number, c.id.ID)
	b.checkStart(c)
	earlier := slices.DeleteFunc(slices.Clone(b.calls), func(other *simCall) bool { return b.stock || other.id.Sector != c.id.Sector })
	ctx, cancel := context.WithCancelCause(b.ctx)
	c.cancel, c.ended, c.began = cancel, make(chan struct{}), time.Now()
	b.keys[c.id.ID], b.calls = c, append(b.calls, c)
	b.running.Go(func() {
		defer cancel(nil)
		for _, other := range earlier {
			<-other.ended
		}
		result, err := b.work(ctx, c)
		if err != nil {
			if result.Failure, _ = errors.AsType[*storiface.CallError](err); result.Failure == nil {
				result.Failure = &storiface.CallError{Message: err.Error()}
			}
		}
		b.locked(func() {
			c.over, c.succeeded = true, err == nil
			b.logf("%s ends %s of %d (%.4s): %v", b.name, c.method, c.id.Sector.Number, c.id.ID, err)
		})
		close(c.ended)
		for b.ctx.Err() == nil && b.ask(b.ctx, mayBeLate|mayBeRepeated, func(m *simMiner) error {
			return journal.Send(m.ctx, new(m.Fleet.Returns()), c.method, c.id, result)
		}) != nil {
			continue
		}
		b.locked(func() { b.calls = slices.DeleteFunc(b.calls, func(other *simCall) bool { return other == c }) })
	})
}

func (b *box) work(ctx context.Context, c *simCall) (journal.Result, error) {
	switch {
	case ctx.Err() != nil:
		return journal.Result{}, context.Cause(ctx)
	case c.method == journal.ReleaseUnsealed:
		return journal.Result{}, b.ask(ctx, 0, func(m *simMiner) error { b.deleteCopies(m, c.key(unsealed), ""); return nil })
	case c.files != storiface.FTNone:
		return journal.Result{}, b.fetch(ctx, c, c.files, c.move)
	}
	r := recipes[c.method]
	if c.appends {
		r.needs = map[storiface.SectorFileType][]content{unsealed: {halfData}}
		r.makes = contents{unsealed: wholeData}
	} else if c.piece.Size == 2048 {
		r.makes = contents{unsealed: zeros}
	}
	var needed storiface.SectorFileType
	for file := range r.needs {
		needed |= file
	}
	err := b.fetch(ctx, c, needed, !b.stock)
	if err == nil {
		err = b.fetch(ctx, c, r.borrows, false)
	}
	if err == nil {
		err = b.compute(ctx, c, r, needed)
	}
	return b.resultOf(c), err
}

func (b *box) compute(ctx context.Context, c *simCall, r recipe, needed storiface.SectorFileType) (err error) {
	b.locked(func() {
		if err = b.checkInputs(c, r); err != nil {
			return
		}
		c.inChild = c.method != journal.AddPiece
		for file := range r.makes {
			if !needed.Has(file) {
				b.write(c.key(file), beingMade)
			} else if c.method == journal.SealPreCommit2 && file == sectorKey {
				b.write(c.key(file), torn)
			}
		}
	})
	if err != nil {
		return err
	}
	if !sleep(ctx, r.takes/2+b.upTo(r.takes)) {
		err = context.Cause(ctx)
	}
	b.locked(func() {
		for file, made := range r.makes {
			if _, there := b.disk[c.key(file)]; !there && err == nil {
				err = &storiface.CallError{Message: "a file has vanished", Damaged: file & needed}
			} else if err == nil {
				b.write(c.key(file), made)
			}
		}
	})
	for file := range r.makes {
		if !needed.Has(file) && err == nil {
			err = b.declare(ctx, c, file, !b.stock)
		}
	}
	for file := range r.makes {
		if !needed.Has(file) && err != nil {
			b.locked(func() { b.write(c.key(file), "") })
			if m := b.liveMiner(); m != nil {
				_ = b.exchange(b.ctx, m, 0, func() error { return m.Peers.Index.StorageDropSector(m.ctx, b.path.ID, c.id.Sector, file) }) // tried once, as by the worker
			}
		}
	}
	return err
}

func (b *box) resultOf(c *simCall) journal.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, commD := contentOf(b.db.sectors[c.id.Sector.Number])
	cids := cidsOf(commD, "")
	cids.Sealed, _ = commcid.ReplicaCommitmentV1ToCID(make([]byte, 32))
	return journal.Result{Piece: c.piece, Cids: cids, Output: []byte("output"), Vanilla: [][]byte{[]byte("vanilla")}}
}

func (b *box) declare(ctx context.Context, c *simCall, file storiface.SectorFileType, primary bool) error {
	return b.ask(ctx, 0, func(m *simMiner) error { return m.Declare(m.ctx, b.path.ID, c.id.Sector, file, primary) })
}

// fetch brings files from where the index has them. A move then deletes the other copies.
func (b *box) fetch(ctx context.Context, c *simCall, files storiface.SectorFileType, move bool) error {
	arrived := contents{}
	for _, file := range files.Each() {
		var copies []storiface.SectorStorageInfo
		if err := b.ask(ctx, 0, func(m *simMiner) error { copies = m.copies(c.id.Sector.Number, file); return nil }); err != nil {
			return err
		}
		held, here, err := b.read(c.key(file), copies)
		if err != nil {
			return err
		}
		if !here {
			arrived[file] = held
		}
	}
	if len(arrived) > 0 && !sleep(ctx, b.upTo(15*time.Second)) {
		return context.Cause(ctx)
	}
	for file, held := range arrived {
		b.locked(func() { b.write(c.key(file), held) })
		if err := b.declare(ctx, c, file, move); err != nil {
			b.locked(func() { b.unscanned = b.unscanned || ctx.Err() != nil })
			return err
		}
	}
	for file := range arrived {
		if m := b.liveMiner(); m != nil && move {
			_ = b.exchange(ctx, m, 0, func() error { // a copy that stays behind is no failure
				if b.stock || slices.ContainsFunc(m.copies(c.id.Sector.Number, file), func(c storiface.SectorStorageInfo) bool { return c.ID == b.path.ID && c.Primary }) {
					b.deleteCopies(m, c.key(file), b.path.ID)
				}
				return nil
			})
		}
	}
	return nil
}

// read prefers the box's own copy, and then primary ones.
func (b *box) read(key fileKey, copies []storiface.SectorStorageInfo) (held content, here bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	anyPrimary := slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.Primary })
	err = &storiface.CallError{Message: "every holder lacks the file", Damaged: key.file}
	if len(copies) == 0 {
		err = errors.New("no attached path holds the file")
	}
	for _, c := range copies {
		source := b.boxOf(c.ID)
		found, there := source.disk[key]
		switch {
		case source == b && there && (c.Primary || !anyPrimary || b.holdsSame(key, copies)):
			return found, true, nil
		case anyPrimary && !c.Primary:
		case !source.reachable():
			err = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "no answer from " + source.name}
		case there:
			held = found
		}
	}
	if held != "" {
		err = nil
	}
	return held, false, err
}

// holdsSame reports whether the box's copy equals a primary one. It needs the world's lock.
func (b *box) holdsSame(key fileKey, copies []storiface.SectorStorageInfo) bool {
	return slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool {
		return c.Primary && c.CanStore && b.boxOf(c.ID).disk[key] == b.disk[key]
	})
}

func (w *world) boxOf(id storiface.PathID) *box {
	return w.boxes[slices.IndexFunc(w.boxes, func(b *box) bool { return b.path.ID == id })]
}

func (b *box) deleteCopies(m *simMiner, key fileKey, keep storiface.PathID) {
	for _, c := range m.copies(key.sector, key.file) {
		if c.ID != keep && b.deleteOn(c.ID, key) == nil {
			_ = m.Peers.Index.StorageDropSector(m.ctx, c.ID, m.id(key.sector), key.file) // fails only for a malformed request
		}
	}
}
