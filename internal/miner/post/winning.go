package post

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/api"
)

// proveWinning has no time to check its one sector first, and no other to put in its place.
func (p *post) proveWinning(ctx context.Context, drawn sectors) (sectors, []byte, error) {
	part := &partition{post: p, sectors: drawn, ask: askForWinning}
	err := errRegroup
	if len(p.unskipped(drawn)) > 0 {
		err = part.prove(ctx)
	}
	if errors.Is(err, errRegroup) {
		err = fmt.Errorf("sector %d was drawn, and cannot be read", drawn[0].SectorNumber)
	}
	return drawn, part.snark, err
}

func askForWinning(ctx context.Context, part *partition, worker *api.Worker) ([]byte, error) {
	proofs, err := worker.GenerateWinningPoSt(ctx, part.proof, part.Actor, part.sectors.challenges(), part.randomness)
	switch {
	case err != nil && part.check(ctx, part.sectors) > 0:
		return nil, errRegroup
	case err != nil:
		return nil, err
	case len(proofs) != 1:
		return nil, fmt.Errorf("it returned %d proofs instead of one", len(proofs))
	}
	return proofs[0].ProofBytes, nil
}
