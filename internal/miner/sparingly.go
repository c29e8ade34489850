package miner

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// reuseFactor keeps the work for one answer to a twentieth of a core, however many browsers ask.
	reuseFactor = 20
	// longestReuse holds if an answer was slow only because the miner was.
	longestReuse = 10 * time.Second
)

// sparingly gives an answer again for a time in proportion to what it cost. On a small
// cluster that is a few milliseconds, and on one of 100,000 sectors a second or so.
func sparingly[T any](compute func(context.Context) (T, error)) func(context.Context) (T, error) {
	var answer T
	var goodUntil time.Time
	turn := semaphore.NewWeighted(1)
	return func(ctx context.Context) (none T, err error) {
		if err := turn.Acquire(ctx, 1); err != nil {
			return none, err
		}
		defer turn.Release(1)
		if began := time.Now(); !began.Before(goodUntil) {
			if answer, err = compute(ctx); err != nil {
				return none, err
			}
			goodUntil = time.Now().Add(min(reuseFactor*time.Since(began), longestReuse))
		}
		return answer, nil
	}
}
