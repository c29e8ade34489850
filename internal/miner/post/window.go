package post

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/builtin"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
)

// parallelPartitions is how many partitions are with the scheduler at once.
const parallelPartitions = 64

// errRegroup ends a partition that has lost a sector. All but the last
// partition of a proof must be full, so those after it change too.
var errRegroup = errors.New("a sector was skipped")

// proveWindow checks every sector first, as one that fails later wastes SNARKs.
func (p *post) proveWindow(ctx context.Context, challenged sectors) (sectors, []byte, error) {
	size, err := builtin.PoStProofWindowPoStPartitionSectors(p.proof)
	if err != nil {
		return nil, nil, err
	}
	p.check(ctx, challenged)
	var earlier []*partition
	for ctx.Err() == nil {
		readable := p.unskipped(challenged)
		if len(readable) == 0 {
			return nil, nil, errors.New("no sector could be read")
		}
		partitions := p.group(readable, int(size), earlier)
		switch err := proveAll(ctx, partitions); {
		case err != nil:
			return nil, nil, err
		case len(p.unskipped(readable)) < len(readable):
			earlier = partitions
			continue
		}
		var snarks [][]byte
		for _, part := range partitions {
			snarks = append(snarks, part.snark)
		}
		proof, err := p.verify(ctx, readable, snarks...)
		return readable, proof, err
	}
	return nil, nil, context.Cause(ctx)
}

// group forms the partitions, and keeps those of an earlier round that are unchanged.
func (p *post) group(readable sectors, size int, earlier []*partition) []*partition {
	var partitions []*partition
	for members := range slices.Chunk(readable, size) {
		part := &partition{post: p, index: len(partitions), sectors: members, ask: askForWindow}
		if part.index < len(earlier) && slices.Equal(earlier[part.index].sectors.numbers(), members.numbers()) {
			part = earlier[part.index]
		}
		partitions = append(partitions, part)
	}
	return partitions
}

// proveAll leaves each partition with its SNARK, or with a sector skipped.
func proveAll(ctx context.Context, partitions []*partition) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPartitions)
	for _, part := range partitions {
		if part.snark != nil {
			continue
		}
		group.Go(func() error {
			err := part.prove(ctx)
			if unread, ok := errors.AsType[unreadError](err); ok {
				// No other worker could read these sectors either, and the other sectors still need their proof.
				for _, number := range unread.sectors.numbers() {
					part.skip(number, "the miner can read it, but no PoSt worker could: see their logs")
				}
				return nil
			}
			if err != nil && !errors.Is(err, errRegroup) {
				return fmt.Errorf("partition %d: %w", part.index, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// An unreadError has the sectors that a worker skipped although they can be read.
type unreadError struct{ sectors sectors }

func (e unreadError) Error() string {
	const shown = 5
	return fmt.Sprintf("it could not read %d of the sectors, such as %v, although the miner can",
		len(e.sectors), e.sectors[:min(len(e.sectors), shown)].numbers())
}

func askForWindow(ctx context.Context, part *partition, worker *api.Worker) ([]byte, error) {
	result, err := worker.GenerateWindowPoSt(ctx, part.proof, part.Actor, part.sectors.challenges(), part.index, part.randomness)
	if err != nil || len(result.Skipped) == 0 {
		return result.PoStProofs.ProofBytes, err
	}
	var numbers []abi.SectorNumber
	for _, id := range result.Skipped {
		numbers = append(numbers, id.Number)
	}
	suspects, err := part.sectors.choose(numbers)
	if err != nil {
		return nil, errors.New("it skipped a sector that it was not asked for")
	}
	if part.check(ctx, suspects) > 0 {
		return nil, errRegroup
	}
	return nil, unreadError{suspects}
}
