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
	// A sender that has a turn must send each paceBytes within paceTime. So one that
	// stalls or trickles loses its turn, and one on a slow link does not.
	paceBytes = 1 << 20
	paceTime  = 30 * time.Second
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
		rest := &pacedReader{Reader: r, setDeadline: setDeadline}
		// After a failure the deadline stays, or net/http would wait for the rest of the body.
		if message, err = readMessage(io.MultiReader(bytes.NewReader(message), rest), min(limit, size.to)); err == nil {
			_ = setDeadline(time.Time{}) // a test's recorder has none
		}
	}
	if err != nil {
		release()
		return nil, func() {}, err
	}
	return message, release, nil
}

// A pacedReader moves its connection's deadline on with each paceBytes.
type pacedReader struct {
	io.Reader
	setDeadline func(time.Time) error
	// due is how many bytes must still come before the present deadline.
	due int
}

func (p *pacedReader) Read(buffer []byte) (int, error) {
	if p.due <= 0 {
		p.due = paceBytes
		_ = p.setDeadline(time.Now().Add(paceTime)) // a test's recorder has none
	}
	n, err := p.Reader.Read(buffer)
	p.due -= n
	return n, err
}
