package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/host/trial"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

// A bench is the card under test, and the inputs that its checks share.
type bench struct {
	dir string
	gpu storiface.GPU

	// sector is nil until the requests for its two SNARKs are ready.
	sector      *trial.Sector
	c2, winning child.Request
}

var errUnprepared = errors.New("its input could not be made")

func times(gpu, cpu time.Duration) string {
	return fmt.Sprintf("GPU %.1f s, CPU %.1f s", gpu.Seconds(), cpu.Seconds())
}

func (b *bench) checkPC2(ctx context.Context) (string, error) {
	sector, err := trial.Seal(ctx, b.dir, abi.RegisteredSealProof_StackedDrg8MiBV1_1)
	if err != nil {
		return "", err
	}
	took, err := sector.PC2OnCard(ctx, b.gpu)
	return times(took, sector.PC2OnCPU) + ", the same CommR", err
}

// prepareProofs makes parameters, unless SEALYARD_INSECURE_PARAMS names some, and the inputs of both SNARKs.
func (b *bench) prepareProofs(ctx context.Context) (string, error) {
	started := time.Now()
	const size, paramsVariable = 2 << 10, "SEALYARD_INSECURE_PARAMS"
	if os.Getenv(paramsVariable) == "" {
		if err := os.Setenv(paramsVariable, filepath.Join(b.dir, "params")); err != nil {
			return "", err
		}
	}
	var set params.Set
	sector, err := trial.Seal(ctx, b.dir, abi.RegisteredSealProof_StackedDrg2KiBV1_1)
	for _, circuit := range []params.Circuit{params.Seal, params.WinningPoSt} {
		if err == nil {
			set, err = circuit.Generate(ctx, size, params.Proving, io.Discard)
		}
	}
	if err != nil {
		return "", err
	}
	sector.Request.ParamsDir = set.Dir

	c1, err := sector.Run(ctx, sector.Task(storiface.TTCommit1), trial.OnCPU())
	if err != nil {
		return "", err
	}
	b.c2 = sector.Task(storiface.TTCommit2)
	b.c2.Input = c1.Output
	if b.winning, err = winningRequest(ctx, sector); err != nil {
		return "", err
	}
	b.sector = sector
	return fmt.Sprintf("ready in %.0f s", time.Since(started).Seconds()), nil
}

func winningRequest(ctx context.Context, sector *trial.Sector) (child.Request, error) {
	request := sector.Task(child.TaskChallenge)
	request.PoStProof, request.Randomness = abi.RegisteredPoStProof_StackedDrgWinning2KiBV1, bytes.Repeat([]byte{3}, abi.RandomnessLength)
	request.Replicas = []child.Replica{{Number: request.Sector.ID.Number, SealedCID: request.Cids.Sealed, Sealed: request.Sealed, Cache: request.Cache}}
	done, err := sector.Run(ctx, request, trial.OnCPU())
	if err != nil {
		return request, err
	}
	request.Task, request.Replicas = child.TaskVanilla, done.Replicas
	if done, err = sector.Run(ctx, request, trial.OnCPU()); err != nil {
		return request, err
	}
	if failure := done.Readings[0].Error; failure != "" {
		return request, errors.New(failure)
	}
	request.Task, request.Proofs = storiface.TTWinningPoSt, [][]byte{done.Readings[0].Proof}
	return request, nil
}

func (b *bench) checkC2(ctx context.Context) (string, error) { return b.checkSNARK(ctx, b.c2) }

func (b *bench) checkWinningPoSt(ctx context.Context) (string, error) {
	return b.checkSNARK(ctx, b.winning)
}

func (b *bench) checkSNARK(ctx context.Context, request child.Request) (string, error) {
	if b.sector == nil {
		return "", errUnprepared
	}
	onGPU, err := b.sector.Run(ctx, request, &slots.Lease{GPUs: []storiface.GPU{b.gpu}})
	if err == nil {
		err = b.verify(ctx, request, onGPU.Output)
	}
	if err != nil || flavour.Own().SupraSeal() {
		return fmt.Sprintf("GPU %.1f s, valid; SupraSeal does not run on the CPU", onGPU.Took.Seconds()), err
	}
	onCPU, err := b.sector.Run(ctx, request, trial.OnCPU())
	return times(onGPU.Took, onCPU.Took) + ", valid", err
}

// verify checks the proof that a request gave, in a process that has no card.
func (b *bench) verify(ctx context.Context, request child.Request, proof []byte) error {
	if request.Task == storiface.TTCommit2 {
		request.Task, request.Input = child.TaskVerify, proof
	} else {
		request.Task, request.Proofs = child.TaskVerifyPoSt, [][]byte{proof}
	}
	_, err := b.sector.Run(ctx, request, trial.OnCPU())
	return err
}
