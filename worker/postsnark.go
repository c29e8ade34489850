package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/filecoin-project/go-state-types/proof"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
)

// prove makes a PoSt's SNARK. The GPU is taken only now, so that sealing has it
// while disks are read. A PoSt has a deadline, and its miner may not ask twice,
// so after a failure it goes to each other card, and last to the CPU.
func (w *worker) prove(ctx context.Context, request child.Request) (proof.PoStProof, error) {
	want, err := w.wants(request)
	if err != nil {
		return proof.PoStProof{}, err
	}
	admission, err := w.admit(ctx, request.Task, request.Sector, func(string) {})
	if err != nil {
		return proof.PoStProof{}, err
	}
	defer admission.Release()
	var failure error
	for {
		result, cards, err := w.proveOnce(ctx, request, want)
		switch {
		case errors.Is(err, slots.ErrCannotFit) && w.needsCard(request.Task) == "":
			w.box.cpuFallbacks.Add(1)
			w.box.noteIncident(fmt.Sprintf("%s fell back to the CPU: %v", describe(request), cmp.Or(failure, err)))
			want.GPUShare = 0
		case errors.Is(err, slots.ErrCannotFit):
			return proof.PoStProof{}, cmp.Or(failure, temporary(err))
		case err == nil, len(cards) == 0, ctx.Err() != nil:
			return proof.PoStProof{PoStProof: request.PoStProof, ProofBytes: result.Output}, err
		default:
			failure, want.Barred = err, append(want.Barred, cards...)
			w.box.noteIncident(fmt.Sprintf("%s failed on %s: %v", describe(request), strings.Join(cards, " and "), err))
		}
	}
}

func (w *worker) proveOnce(ctx context.Context, request child.Request, want slots.Request) (_ child.Result, cards []string, _ error) {
	lease, err := w.acquire(ctx, want, func(reason string) {
		if reason != "" {
			log.Warnw("PoSt delayed", "task", request.Task.Short(), "reason", reason)
		}
	})
	if err != nil {
		return child.Result{}, nil, err
	}
	defer lease.Release()
	log.Infow("task started", "task", request.Task.Short(), "partition", request.Partition, "sectors", len(request.Proofs))
	result, err := (&overseer{worker: w, request: request, lease: lease}).runInScratch(ctx)
	return result, lease.Held().GPUs, err
}
