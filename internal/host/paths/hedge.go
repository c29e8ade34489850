package paths

import (
	"context"
	"time"

	"github.com/sealyard/sealyard/internal/oneline"
)

// hedgeDelay is how long a read has to itself. It leaves a Winning PoSt the time for a second one.
const hedgeDelay = 3 * time.Second

// firstProof tries choices in order, and returns the first proof that any gives. The next starts when
// one fails, or beside a slow one. The delay doubles each time, since the choices may share one busy disk.
func firstProof[T any](ctx context.Context, choices []T, prove func(context.Context, T) ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		choice int
		proof  []byte
		err    error
	}
	outcomes, errs := make(chan outcome, len(choices)), make([]error, len(choices))
	for started, ended, delay := 0, 0, hedgeDelay; ended < len(choices); {
		var overdue <-chan time.Time
		if choice := started; choice < len(choices) {
			go func() {
				proof, err := prove(ctx, choices[choice])
				outcomes <- outcome{choice, proof, err}
			}()
			started, overdue = started+1, time.After(delay)
		}
		select {
		case o := <-outcomes:
			if o.err == nil {
				return o.proof, nil
			}
			errs[o.choice] = o.err
			ended++
		case <-overdue:
			delay *= 2
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, oneline.Join(errs...)
}
