// Package vanilla answers challenges from the sector files on this host, for
// the PoSt workers and miners that ask. The reading is done in child processes.
package vanilla

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// A child takes far longer to start than to read a sector, so requests that
	// come within gatherTime, or while all turns are taken, share one.
	gatherTime = 10 * time.Millisecond
	batchSize  = 64
	batchTurns = 4
	// A sector that is not read within slowRead leaves its batch, and is read again by a child of its own.
	slowRead = 3 * time.Second
	// batchLimit is for a child that a dead disk keeps from ending. Each of its sectors then gets its own.
	batchLimit = 10 * time.Second
	// aloneTurns is for each disk, so that a slow one takes no other's.
	aloneTurns = 64
)

// NewProver returns a prover whose children have their directories under dir,
// or under TMPDIR if that is empty. Only its caller's context limits a read.
func NewProver(dir string) paths.Prover {
	p := newProver(child.Scratch(dir).Run)
	return paths.Prover{PoSt: p.post, PoRep: p.porep}
}

type prover struct {
	run     func(context.Context, child.Request) (child.Result, error)
	batches turns

	mu   sync.Mutex
	open map[abi.RegisteredPoStProof]*batch
	// alones has the turns of each directory of replicas.
	alones map[string]turns
}

type batch struct {
	request child.Request
	// readings is nil if the child failed.
	readings []child.Reading
	// cutShort means that a reading may have failed only for being slow.
	cutShort bool
	done     chan struct{}
}

// turns bounds a number of children.
type turns chan struct{}

func newProver(run func(context.Context, child.Request) (child.Result, error)) *prover {
	return &prover{run: run, batches: make(turns, batchTurns), alones: map[string]turns{}, open: map[abi.RegisteredPoStProof]*batch{}}
}

func (p *prover) porep(ctx context.Context, q paths.PoRepRequest, replica, cache string) ([]byte, error) {
	result, err := p.alone(ctx, replica, child.Request{
		Task: storiface.TTCommit1, Sector: q.Sector, Sealed: replica, Cache: cache,
		Ticket: q.Ticket, Seed: q.Seed, Cids: storiface.SectorCids{Sealed: q.Sealed, Unsealed: q.Unsealed},
	})
	return result.Output, err
}

func (p *prover) post(ctx context.Context, q paths.PoStRequest, replica, cache string) ([]byte, error) {
	req := child.Request{
		Task: child.TaskVanilla, PoStProof: q.ProofType,
		Sector: storiface.SectorRef{ID: abi.SectorID{Miner: q.Miner}, ProofType: q.Sector.SealProof},
		Replicas: []child.Replica{{
			Number: q.Sector.SectorNumber, SealedCID: q.Sector.SealedCID, Challenge: q.Sector.Challenge, Sealed: replica, Cache: cache,
		}},
	}
	// A Winning PoSt has seconds, and cannot spend them behind a partition's reads.
	if winning, _ := q.Sector.SealProof.RegisteredWinningPoStProof(); q.ProofType == winning {
		return onlyProofIn(p.run(ctx, req))
	}
	if reading, ok := p.together(ctx, req); ok {
		return proofIn(reading)
	}
	return onlyProofIn(p.alone(ctx, replica, req))
}

func onlyProofIn(result child.Result, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return proofIn(result.Readings[0])
}

func proofIn(reading child.Reading) ([]byte, error) {
	if reading.Error != "" {
		return nil, errors.New(reading.Error)
	}
	return reading.Proof, nil
}

func (p *prover) alone(ctx context.Context, replica string, req child.Request) (child.Result, error) {
	turns := p.turnsIn(filepath.Dir(replica))
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return child.Result{}, context.Cause(ctx)
	}
	return p.run(ctx, req)
}

func (p *prover) turnsIn(dir string) turns {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alones[dir] == nil {
		p.alones[dir] = make(turns, aloneTurns)
	}
	return p.alones[dir]
}

// together reads one replica as part of a batch, which its first member starts.
func (p *prover) together(ctx context.Context, req child.Request) (child.Reading, bool) {
	b, place := p.join(req)
	if place == 0 {
		go p.lead(context.WithoutCancel(ctx), b)
	}
	select {
	case <-b.done:
		if b.readings != nil && (b.readings[place].Error == "" || !b.cutShort) {
			return b.readings[place], true
		}
	case <-ctx.Done():
	}
	return child.Reading{}, false
}

// join goes by the proof alone, since a vanilla proof does not depend on the miner.
func (p *prover) join(req child.Request) (b *batch, place int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b = p.open[req.PoStProof]
	if b == nil || len(b.request.Replicas) == batchSize {
		req.ReadTimeout = slowRead
		b = &batch{request: req, done: make(chan struct{})}
		p.open[req.PoStProof] = b
		return b, 0
	}
	b.request.Replicas = append(b.request.Replicas, req.Replicas...)
	return b, len(b.request.Replicas) - 1
}

func (p *prover) lead(ctx context.Context, b *batch) {
	defer close(b.done)
	time.Sleep(gatherTime)
	p.batches <- struct{}{}
	defer func() { <-p.batches }()

	p.mu.Lock()
	if p.open[b.request.PoStProof] == b {
		delete(p.open, b.request.PoStProof)
	}
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, batchLimit)
	defer cancel()
	began, ended := time.Now(), make(chan []child.Reading, 1)
	go func() {
		result, _ := p.run(ctx, b.request) // each sector's own child tells what went wrong
		ended <- result.Readings
	}()
	select {
	case b.readings = <-ended:
		b.cutShort = time.Since(began) >= slowRead
	case <-ctx.Done():
	}
}
