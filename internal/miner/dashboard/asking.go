package dashboard

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// together asks the miner several things at once. Most wait for a turn of the scheduler, which on a busy miner is the slow part.
func together(questions ...func() error) error {
	var group errgroup.Group
	for _, question := range questions {
		group.Go(question)
	}
	return group.Wait()
}

// into makes a question of a method, and says where its answer goes.
func into[T any](ctx context.Context, answer *T, method func(context.Context) (T, error)) func() error {
	return func() (err error) {
		*answer, err = method(ctx)
		return err
	}
}
