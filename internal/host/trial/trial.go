// Package trial runs real tasks on a small sector of its own, without a miner,
// to show that a box's cards compute, and compute rightly.
package trial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/storiface"
)

// A Sector is a trial sector that has passed PC2 on the CPU.
type Sector struct {
	// Request has the sector's files and commitments. Its Input is PC1's output.
	Request child.Request
	// PC2OnCPU is how long that took.
	PC2OnCPU time.Duration

	dir string
}

// Seal takes a sector of arbitrary data through PC2. All of its files are in dir, which the caller removes.
func Seal(ctx context.Context, dir string, proof abi.RegisteredSealProof) (*Sector, error) {
	size, err := proof.SectorSize()
	if err != nil {
		return nil, err
	}
	if dir, err = os.MkdirTemp(dir, size.ShortString()); err != nil {
		return nil, err
	}
	s := &Sector{dir: dir, Request: child.Request{
		Sector:   storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 1}, ProofType: proof},
		Unsealed: filepath.Join(dir, "unsealed"), Sealed: filepath.Join(dir, "sealed"), Cache: filepath.Join(dir, "cache"),
		Ticket: bytes.Repeat([]byte{1}, abi.RandomnessLength), Seed: bytes.Repeat([]byte{2}, abi.RandomnessLength),
	}}

	add := s.Task(storiface.TTAddPiece)
	add.PieceSize, add.Data = abi.PaddedPieceSize(size).Unpadded(), rand.NewChaCha8([32]byte{})
	done, err := s.Run(ctx, add, OnCPU())
	if err != nil {
		return nil, err
	}
	s.Request.Pieces = []abi.PieceInfo{done.Piece}
	if done, err = s.Run(ctx, s.Task(storiface.TTPreCommit1), OnCPU()); err != nil {
		return nil, err
	}
	s.Request.Input = done.Output
	if done, err = s.Run(ctx, s.Task(storiface.TTPreCommit2), OnCPU()); err != nil {
		return nil, err
	}
	s.Request.Cids, s.PC2OnCPU = done.Cids, done.Took
	return s, nil
}

// Task is the sector's request for a task.
func (s *Sector) Task(task storiface.TaskType) child.Request {
	request := s.Request
	request.Task = task
	return request
}

// OnCPU returns a lease without cards, under which a task sees none.
func OnCPU() *slots.Lease { return &slots.Lease{} }

// An Outcome is a task that has succeeded.
type Outcome struct {
	child.Result
	Status child.Status
	Took   time.Duration
}

// Child says how to run a task as a worker would, with a lease's cards and locks.
func (s *Sector) Child(on *slots.Lease) (child.Child, error) {
	builders := "0"
	if len(on.GPUs) > 0 {
		builders = "1"
	}
	dir, err := os.MkdirTemp(s.dir, "task")
	return child.Child{Dir: dir, Shared: on.GPULocks(), Env: append(on.Env(),
		"FIL_PROOFS_USE_GPU_TREE_BUILDER="+builders, "FIL_PROOFS_USE_GPU_COLUMN_BUILDER="+builders, "BELLMAN_NO_GPU=0",
		parents.Variable+"="+filepath.Join(s.dir, "parents"))}, err
}

// Run performs a task. Given cards, it fails unless they did the work.
func (s *Sector) Run(ctx context.Context, request child.Request, on *slots.Lease) (Outcome, error) {
	process, err := s.Child(on)
	if err != nil {
		return Outcome{}, err
	}
	return RunChild(ctx, process, request, len(on.GPUs) > 0)
}

// RunChild is Run for a child that the caller has adjusted.
func RunChild(ctx context.Context, process child.Child, request child.Request, onGPU bool) (Outcome, error) {
	started := time.Now()
	result, err := process.Run(ctx, request)
	done := Outcome{Result: result, Took: time.Since(started), Status: (&child.Watch{Dir: process.Dir}).Look()}
	switch {
	case err != nil || !onGPU:
		return done, err
	case done.Status.Fallback != "":
		return done, fmt.Errorf("%s fell back to the CPU: %s", request.Task.Short(), done.Status.Fallback)
	case !done.Status.TriedGPU:
		return done, errors.New(request.Task.Short() + " did not use the GPU")
	}
	return done, nil
}

// PC2OnCard repeats PC2 on a card, and compares its CommR with the CPU's.
func (s *Sector) PC2OnCard(ctx context.Context, gpu storiface.GPU) (time.Duration, error) {
	done, err := s.Run(ctx, s.Task(storiface.TTPreCommit2), &slots.Lease{GPUs: []storiface.GPU{gpu}})
	if err == nil && done.Cids != s.Request.Cids {
		err = fmt.Errorf("PC2 gave the CommR %s, and on the CPU %s", done.Cids.Sealed, s.Request.Cids.Sealed)
	}
	return done.Took, err
}
