package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// maxPoStSectors is above the largest partition, of 2,349.
	maxPoStSectors = 4096
	// A read stops counting towards --post-parallel-reads after readTurnLimit, so that slow sectors do not hold up the others.
	readTurnLimit = 10 * time.Second
)

func (w *worker) servePoSt(table *api.Worker) {
	table.GenerateWindowPoSt = w.windowPoSt
	table.GenerateWinningPoSt = w.winningPoSt
}

// windowPoSt makes no proof if any sector is unreadable. The miner then asks
// again without those, since the challenges depend on which sectors take part.
func (w *worker) windowPoSt(ctx context.Context, kind abi.RegisteredPoStProof, miner abi.ActorID, sectors []storiface.PostSectorChallenge, partition int, randomness abi.PoStRandomness) (result storiface.WindowPoStResult, err error) {
	w.posts.Add(1)
	defer w.posts.Add(-1)
	request, err := postRequest(storiface.TTWindowPoSt, kind, miner, sectors, randomness)
	if err != nil {
		return result, err
	}
	request.Partition = partition
	failures, err := w.readChallenges(ctx, &request, sectors, w.challengeReads)
	if err != nil {
		return result, err
	}
	for i, failure := range failures {
		if failure != nil {
			log.Errorw("sector skipped in a Window PoSt", "sector", sectors[i].SectorNumber, "error", failure)
			result.Skipped = append(result.Skipped, abi.SectorID{Miner: miner, Number: sectors[i].SectorNumber})
		}
	}
	if len(result.Skipped) == 0 {
		result.PoStProofs, err = w.prove(ctx, request)
	}
	return result, err
}

// winningPoSt has seconds, so its reads take no turn behind others.
func (w *worker) winningPoSt(ctx context.Context, kind abi.RegisteredPoStProof, miner abi.ActorID, sectors []storiface.PostSectorChallenge, randomness abi.PoStRandomness) ([]proof.PoStProof, error) {
	w.posts.Add(1)
	defer w.posts.Add(-1)
	request, err := postRequest(storiface.TTWinningPoSt, kind, miner, sectors, randomness)
	if err != nil {
		return nil, err
	}
	failures, err := w.readChallenges(ctx, &request, sectors, semaphore.NewWeighted(maxPoStSectors))
	if err = errors.Join(append(failures, err)...); err != nil {
		return nil, err
	}
	winning, err := w.prove(ctx, request)
	if err != nil {
		return nil, err
	}
	return []proof.PoStProof{winning}, nil
}

func postRequest(task storiface.TaskType, kind abi.RegisteredPoStProof, miner abi.ActorID, sectors []storiface.PostSectorChallenge, randomness abi.PoStRandomness) (child.Request, error) {
	if len(sectors) == 0 || len(sectors) > maxPoStSectors {
		return child.Request{}, fmt.Errorf("a PoSt takes 1 to %d sectors, not %d", maxPoStSectors, len(sectors))
	}
	request := child.Request{
		Task: task, PoStProof: kind, Randomness: randomness,
		Sector: storiface.SectorRef{ID: abi.SectorID{Miner: miner}, ProofType: sectors[0].SealProof},
	}
	for _, sector := range sectors {
		request.Replicas = append(request.Replicas, child.Replica{Number: sector.SectorNumber, SealedCID: sector.SealedCID})
	}
	err := findParams(&request)
	return request, err
}

// readChallenges fills in the request's vanilla proofs, each made where its
// sector is stored, and returns each sector's failure. Trouble of our own is an
// error instead: reported as skipped, healthy sectors would be declared faulty.
func (w *worker) readChallenges(ctx context.Context, request *child.Request, sectors []storiface.PostSectorChallenge, turns *semaphore.Weighted) (failures []error, err error) {
	request.Proofs, failures = make([][]byte, len(sectors)), make([]error, len(sectors))
	var reads errgroup.Group
	for i, sector := range sectors {
		if turns.Acquire(ctx, 1) != nil {
			break
		}
		reads.Go(func() error {
			release := sync.OnceFunc(func() { turns.Release(1) })
			defer release()
			defer time.AfterFunc(readTurnLimit, release).Stop()
			request.Proofs[i], failures[i] = w.readChallenge(ctx, paths.PoStRequest{Miner: request.Sector.ID.Miner, Sector: sector, ProofType: request.PoStProof})
			if errors.Is(failures[i], api.ErrUnreachable) {
				return fmt.Errorf("asking the miner where the sectors are: %w", failures[i])
			}
			return nil
		})
	}
	switch err = reads.Wait(); {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil && errors.Join(failures...) != nil:
		// A miner that hangs, or refuses us, makes every sector look unreadable.
		_, err = w.miner.sync(ctx)
	}
	return failures, err
}

func (w *worker) readChallenge(ctx context.Context, request paths.PoStRequest) ([]byte, error) {
	if limit := w.config.PoStReadTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within the --post-read-timeout of %s", limit))
		defer cancel()
	}
	vanilla, err := w.local.VanillaPoSt(ctx, request)
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil && len(vanilla) == 0:
		err = errors.New("its daemon sent an empty proof")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the challenges of sector %d: %w", request.Sector.SectorNumber, err)
	}
	return vanilla, nil
}
