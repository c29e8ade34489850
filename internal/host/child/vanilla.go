package child

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ReadChallenges makes a vanilla proof for each of the request's Replicas, all
// in one child if it can. Each fails alone: when the library ends the child,
// the halves are tried apart. An error means that no replica is to blame.
func (c Child) ReadChallenges(ctx context.Context, req Request) ([]Reading, error) {
	req.Task = TaskVanilla
	result, err := c.Run(ctx, req)
	if err == nil {
		return result.Readings, nil
	}
	idle := req
	idle.Replicas = nil
	if _, err := c.Run(ctx, idle); err != nil {
		return nil, err
	}
	return c.isolate(ctx, req, err)
}

// isolate finds which of the request's replicas made a child fail with cause.
func (c Child) isolate(ctx context.Context, req Request, cause error) ([]Reading, error) {
	if ctx.Err() != nil || len(req.Replicas) == 0 {
		return nil, cause
	}
	if len(req.Replicas) == 1 {
		return []Reading{{Error: cause.Error()}}, nil
	}
	var readings []Reading
	for half := range slices.Chunk(req.Replicas, (len(req.Replicas)+1)/2) {
		part := req
		part.Replicas = half
		result, err := c.Run(ctx, part)
		if err != nil {
			if result.Readings, err = c.isolate(ctx, part, err); err != nil {
				return nil, err
			}
		}
		readings = append(readings, result.Readings...)
	}
	return readings, nil
}

// answerAll is the child's side of ReadChallenges.
func answerAll(req Request, answer func(Replica) ([]byte, error)) []Reading {
	readings := make([]Reading, len(req.Replicas))
	limit := req.ParallelReads
	if limit <= 0 {
		limit = len(req.Replicas)
	}
	turns := make(chan struct{}, limit)
	var running sync.WaitGroup
	for i, replica := range req.Replicas {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			readings[i] = answerWithin(req.ReadTimeout, replica, answer)
		})
	}
	running.Wait()
	return readings
}

// answerWithin abandons a read that hangs: it ends with the process.
func answerWithin(timeout time.Duration, replica Replica, answer func(Replica) ([]byte, error)) Reading {
	done := make(chan Reading, 1)
	go func() {
		proof, err := answer(replica)
		if err != nil {
			done <- Reading{Error: oneLine(err.Error())}
			return
		}
		done <- Reading{Proof: proof}
	}()
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	select {
	case reading := <-done:
		return reading
	case <-expired:
		return Reading{Error: fmt.Sprintf("reading %s took longer than %s", replica.Sealed, timeout)}
	}
}
