package rpc

import (
	"bytes"
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// smallMessage is room for every call but those that carry proofs or long lists.
	smallMessage = 64 << 10
	// mediumMessage is room for a PoSt's challenges and a batch of pieces. Only C1's output is larger.
	mediumMessage = 4 << 20

	maxMediumCalls = 32
	maxLargeCalls  = 2
	// readTimeout keeps a sender that stalls from holding its turn for good.
	readTimeout = 2 * time.Minute
)

// An intake bounds the memory of all calls together, however many connections there are.
// A message's size is not known in advance, so it takes a turn as it outgrows each size.
// Until then its sender waits, and the rest stays in the network.
type intake struct{ medium, large *semaphore.Weighted }

func newIntake() intake {
	return intake{semaphore.NewWeighted(maxMediumCalls), semaphore.NewWeighted(maxLargeCalls)}
}

// read is readMessage in turns. Call release, also after an error, once the message and all that was decoded from it are garbage.
func (in intake) read(ctx context.Context, r io.Reader, limit int, setDeadline func(time.Time) error) (message []byte, release func(), err error) {
	release = func() {}
	message, err = readMessage(r, min(limit, smallMessage))
	for _, size := range []struct {
		from, to int
		turns    *semaphore.Weighted
	}{{smallMessage, mediumMessage, in.medium}, {mediumMessage, maxMessage, in.large}} {
		if err != nil || len(message) <= size.from || limit <= size.from {
			break
		}
		if err = size.turns.Acquire(ctx, 1); err != nil {
			break
		}
		release()
		release = func() { size.turns.Release(1) }
		_ = setDeadline(time.Now().Add(readTimeout)) // a test's recorder has none
		message, err = readMessage(io.MultiReader(bytes.NewReader(message), r), min(limit, size.to))
		_ = setDeadline(time.Time{})
	}
	if err != nil {
		release()
		return nil, func() {}, err
	}
	return message, release, nil
}
