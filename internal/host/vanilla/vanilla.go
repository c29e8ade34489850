// Package vanilla answers challenges from the sector files on this host, for
// the PoSt workers and miners that ask. The reading is done in child processes.
package vanilla

import (
	"context"
	"errors"
	"fmt"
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
	// After batchLimit each sector gets its own child, since one hung disk must not cost the others.
	batchLimit = 15 * time.Second
	aloneTurns = 64
	aloneLimit = 2 * time.Minute
)

var errTooSlow = fmt.Errorf("the files were not read within %s", aloneLimit)

// NewProver returns a prover whose children have their directories under dir,
// or under TMPDIR if that is empty.
func NewProver(dir string) paths.Prover {
	p := newProver(child.Scratch(dir).Run)
	return paths.Prover{PoSt: p.post, PoRep: p.porep}
}

type prover struct {
	run             func(context.Context, child.Request) (child.Result, error)
	batches, alones turns

	mu   sync.Mutex
	open map[abi.RegisteredPoStProof]*batch
}

type batch struct {
	request child.Request
	// readings is nil if the child failed.
	readings []child.Reading
	done     chan struct{}
}

// turns bounds a number of children.
type turns chan struct{}

func newProver(run func(context.Context, child.Request) (child.Result, error)) *prover {
	return &prover{run: run, batches: make(turns, batchTurns), alones: make(turns, aloneTurns), open: map[abi.RegisteredPoStProof]*batch{}}
}

func (p *prover) porep(ctx context.Context, q paths.PoRepRequest, replica, cache string) ([]byte, error) {
	result, err := p.alone(ctx, child.Request{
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
	if winning, _ := q.Sector.SealProof.RegisteredWinningPoStProof(); q.ProofType != winning {
		if reading, ok := p.together(ctx, req); ok {
			return proofIn(reading)
		}
	}
	result, err := p.alone(ctx, req)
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

func (p *prover) alone(ctx context.Context, req child.Request) (child.Result, error) {
	select {
	case p.alones <- struct{}{}:
		defer func() { <-p.alones }()
	case <-ctx.Done():
		return child.Result{}, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, aloneLimit, errTooSlow)
	defer cancel()
	return p.run(ctx, req)
}

// together reads one replica as part of a batch, which its first member runs.
func (p *prover) together(ctx context.Context, req child.Request) (child.Reading, bool) {
	b, place := p.join(req)
	if place == 0 {
		p.lead(context.WithoutCancel(ctx), b)
	}
	select {
	case <-b.done:
		if b.readings != nil {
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
	if result, err := p.run(ctx, b.request); err == nil {
		b.readings = result.Readings
	}
}
