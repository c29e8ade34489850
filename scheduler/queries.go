package scheduler

import (
	"context"

	"github.com/google/uuid"
)

// ask runs a query on the loop, after every event that was sent before it.
func ask[T any](ctx context.Context, s *Scheduler, query func() T) (T, error) {
	reply := make(chan T, 1)
	s.events.Put(func() { s.queries = append(s.queries, func() { reply <- query() }) })
	var none T
	select {
	case answer := <-reply:
		return answer, nil
	case <-s.stopped:
		return none, ErrStopped
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// Workers returns every worker's load, sorted by name.
func (s *Scheduler) Workers(ctx context.Context) ([]WorkerView, error) {
	return ask(ctx, s, s.core.Workers)
}

// Waiting returns the tasks that no worker has been given, in queue order.
func (s *Scheduler) Waiting(ctx context.Context) ([]Task, error) {
	queue, err := ask(ctx, s, s.core.Waiting)
	return queue.Sorted(), err
}

// Why explains why a task is not running.
func (s *Scheduler) Why(ctx context.Context, id uuid.UUID) (Wait, error) {
	return ask(ctx, s, func() Wait { return s.core.Why(id) })
}

// Reasons gives the one-line reason of each of these tasks, in their order.
// Tasks that wait alike are worked out once.
func (s *Scheduler) Reasons(ctx context.Context, ids []uuid.UUID) ([]Reason, error) {
	return ask(ctx, s, func() []Reason { return s.core.Reasons(ids) })
}

// Backlog groups the tasks that have not begun by type and rule, in queue order.
func (s *Scheduler) Backlog(ctx context.Context) ([]Backlog, error) {
	return ask(ctx, s, s.core.Backlog)
}

// Speeds returns what has been learned of each machine.
func (s *Scheduler) Speeds(ctx context.Context) ([]Speeds, error) {
	return ask(ctx, s, s.core.Speeds)
}
