package miner

import (
	"context"
	"errors"
	"os"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) keyStatus() storiface.ParamsStatus { return m.keyFor(storiface.TTCommit2) }

func (m *miner) keyFor(task storiface.TaskType) storiface.ParamsStatus {
	circuit, _ := params.CircuitOf(task)
	return circuit.Find(m.identity.SectorSize, params.Verifying).ParamsStatus
}

// verifyProof uses a child, because the proofs library can end its process and reads its key only once.
func (m *miner) verifyProof(ctx context.Context, claim pipeline.Claim) (insecure bool, err error) {
	task, circuit := child.TaskVerify, params.Seal
	if claim.SectorKey.Defined() {
		task, circuit = child.TaskVerifyUpdate, params.Update
	}
	key := circuit.Find(m.identity.SectorSize, params.Verifying)
	if key.Problem != "" {
		return false, errors.New(key.Problem)
	}
	dir, err := os.MkdirTemp("", "sealyard-verify-")
	if err != nil {
		return false, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it holds only a log
	_, err = child.Child{Dir: dir}.Run(ctx, child.Request{
		Task: task, Sector: claim.Sector, Ticket: claim.Ticket, Seed: claim.Seed,
		SectorKey: claim.SectorKey, Cids: claim.Cids, Input: claim.Proof, ParamsDir: key.Dir,
	})
	return key.Insecure, err
}
