// Package post makes and verifies Window and Winning PoSts over the sealed
// sectors. The miner draws the challenges and checks the proofs; PoSt workers,
// ours or stock, have the challenges read where each sector is stored and
// compute the SNARKs. Nothing is stored: a proof lives as long as its request.
package post

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/network"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A Prover is what PoSts are made with. It is safe for concurrent use.
type Prover struct {
	Actor     abi.ActorID
	Scheduler *scheduler.Scheduler
	// Sealed lists the sectors that can be proven, without challenges.
	Sealed func(context.Context) ([]Sector, error)
	// Worker returns the worker of a session, and its name.
	Worker func(session uuid.UUID) (*api.Worker, string, error)
	// Read makes a vanilla proof where a sector is stored.
	Read func(context.Context, paths.PoStRequest) ([]byte, error)
	// Key finds a circuit's verifying key.
	Key func(params.Circuit) params.Set
	// Execute runs a task in a child of the miner's.
	Execute func(context.Context, child.Request) (child.Result, error)
}

// A kind is what tells Window from Winning PoSt.
type kind struct {
	task              storiface.TaskType
	flag              string
	patience, timeout time.Duration
	proofFor          func(abi.RegisteredSealProof) (abi.RegisteredPoStProof, error)
}

// The default times follow the chain's, where a deadline is open for 30 minutes and a block has 30 seconds.
var (
	window = kind{storiface.TTWindowPoSt, "--windowpost", 10 * time.Minute, 30 * time.Minute,
		func(seal abi.RegisteredSealProof) (abi.RegisteredPoStProof, error) {
			// From this version on a sector's challenges do not depend on its place among the
			// others. So sectors can be regrouped, and each partition verified by itself.
			return seal.RegisteredWindowPoStProofByNetworkVersion(network.Version19)
		}}
	winning = kind{storiface.TTWinningPoSt, "--winningpost", 10 * time.Second, 5 * time.Minute,
		abi.RegisteredSealProof.RegisteredWinningPoStProof}
)

// API serves the prover.
func (p *Prover) API() api.Proving {
	return api.Proving{
		ProvingWindow: func(ctx context.Context, options api.PoStOptions) (api.PoSt, error) {
			return p.prove(ctx, window, options, (*post).proveWindow)
		},
		ProvingWinning: func(ctx context.Context, options api.PoStOptions) (api.PoSt, error) {
			return p.prove(ctx, winning, options, (*post).proveWinning)
		},
	}
}

// A post is one PoSt that is being made.
type post struct {
	*Prover
	kind
	proof      abi.RegisteredPoStProof
	sector     storiface.SectorRef // has the actor and a seal proof, but no number
	randomness abi.PoStRandomness
	key        params.Set

	mu       sync.Mutex
	attempts []api.PoStAttempt
	skipped  map[abi.SectorNumber]string
}

// A method turns challenged sectors into a verified proof, and says which of them it covers.
type method func(*post, context.Context, sectors) (proven sectors, proof []byte, err error)

func (p *Prover) prove(ctx context.Context, k kind, options api.PoStOptions, prove method) (api.PoSt, error) {
	began := time.Now()
	sealed, err := p.Sealed(ctx)
	if err != nil {
		return api.PoSt{}, err
	}
	eligible, err := byNumber(sealed).choose(options.Sectors)
	if err != nil {
		return api.PoSt{}, err
	}
	post, err := p.prepare(ctx, k, options, eligible[0].SealProof)
	if err != nil {
		return api.PoSt{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, post.timeout, fmt.Errorf("there was no proof within the timeout of %s", post.timeout))
	defer cancel()
	challenged, err := post.challenge(ctx, eligible)
	if err != nil {
		return api.PoSt{}, err
	}

	report := api.PoSt{ProofType: post.proof, Randomness: hex.EncodeToString(post.randomness), InsecureParams: post.key.Insecure}
	if proven, proof, err := prove(post, ctx, challenged); err != nil {
		report.Error = cmp.Or(context.Cause(ctx), err).Error()
	} else {
		report.Verified, report.Sectors, report.Proof = true, proven.numbers(), proof
	}
	for _, number := range challenged.numbers() {
		if reason, ok := post.skipped[number]; ok {
			report.Skipped = append(report.Skipped, api.SkippedSector{Number: number, Reason: reason})
		}
	}
	report.Attempts, report.Took = post.attempts, time.Since(began)
	return report, nil
}

// prepare refuses a proof that could not be made or checked, before any time is spent.
func (p *Prover) prepare(ctx context.Context, k kind, options api.PoStOptions, seal abi.RegisteredSealProof) (*post, error) {
	if options.Patience < 0 || options.Timeout < 0 {
		return nil, errors.New("the patience and the timeout cannot be negative")
	}
	k.patience, k.timeout = cmp.Or(options.Patience, k.patience), cmp.Or(options.Timeout, k.timeout)
	post := &post{
		Prover: p, kind: k, randomness: options.Randomness, skipped: map[abi.SectorNumber]string{},
		sector: storiface.SectorRef{ID: abi.SectorID{Miner: p.Actor}, ProofType: seal},
	}
	switch len(post.randomness) {
	case 0:
		post.randomness = make([]byte, abi.RandomnessLength)
		_, _ = rand.Read(post.randomness) // never fails
	case abi.RandomnessLength:
	default:
		return nil, fmt.Errorf("the randomness has %d bytes, and must have %d", len(post.randomness), abi.RandomnessLength)
	}
	post.randomness[abi.RandomnessLength-1] &= 0x3f // a stock worker takes it for a field element

	workers, err := p.Scheduler.Workers(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(workers, func(w scheduler.WorkerView) bool { return slices.Contains(w.Stats.Tasks, k.task) }) {
		return nil, fmt.Errorf("no attached worker does %s: start one with `worker run %s`", k.task.Short(), k.flag)
	}
	circuit, _ := params.CircuitOf(k.task)
	post.key = p.Key(circuit)
	if post.key.Problem != "" {
		return nil, errors.New("the miner could not verify the proof: " + post.key.Problem)
	}
	post.proof, err = k.proofFor(seal)
	return post, err
}

func (p *post) request(task storiface.TaskType, of sectors) child.Request {
	req := child.Request{Task: task, Sector: p.sector, PoStProof: p.proof, Randomness: p.randomness, ParamsDir: p.key.Dir}
	for _, s := range of {
		req.Replicas = append(req.Replicas, child.Replica{Number: s.SectorNumber, SealedCID: s.SealedCID, Cache: s.Cache})
	}
	return req
}

// challenge returns the sectors to prove, each with its challenges.
func (p *post) challenge(ctx context.Context, eligible sectors) (sectors, error) {
	result, err := p.Execute(ctx, p.request(child.TaskChallenge, eligible))
	if err != nil {
		return nil, fmt.Errorf("drawing the challenges: %w", err)
	}
	var challenged sectors
	for _, replica := range result.Replicas {
		sector, ok := eligible.find(replica.Number)
		if !ok {
			return nil, fmt.Errorf("sector %d was challenged, but is not eligible", replica.Number)
		}
		sector.Challenge, sector.SealedCID = replica.Challenge, replica.SealedCID
		if !sector.SealedCID.Defined() {
			p.skip(sector.SectorNumber, "the miner has no record of it, and found no CommR in a cache on its own paths")
		}
		challenged = append(challenged, sector)
	}
	return challenged, nil
}

// verify returns the partitions' SNARKs as one proof.
func (p *post) verify(ctx context.Context, proven sectors, snarks ...[]byte) ([]byte, error) {
	req := p.request(child.TaskVerifyPoSt, proven)
	req.Proofs = snarks
	result, err := p.Execute(ctx, req)
	return result.Output, err
}
