package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/sealyard/sealyard/api"
)

// longestDelay is how late a message can be. It is below the fleet's transit time.
const longestDelay = 20 * time.Second

func (w *world) upTo(limit time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(w.dice.Int64N(int64(limit)))
}

func (w *world) unlucky() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.Float64() < w.trouble
}

// A manner says what else than being lost can happen to a message.
type manner int

const (
	mayBeLate manner = 1 << iota
	mayBeRepeated
)

// exchange carries a request between a box and a miner, in either direction, and its reply.
func (b *box) exchange(ctx context.Context, m *simMiner, how manner, handle func() error) error {
	w := b.world
	session, reachable := b.state()
	if !reachable || m.ctx.Err() != nil {
		return api.ErrUnreachable
	}
	// A message that is on its way outlives its sender, but not the process it was sent to.
	sameProcess := func() bool { now, reachable := b.state(); return reachable && now == session }
	arriveLater := func() {
		delay := w.upTo(longestDelay)
		w.running.Go(func() {
			if sleep(w.ctx, delay) && sameProcess() {
				_ = handle() // nobody waits for the reply
			}
		})
	}
	if how&mayBeRepeated != 0 && w.unlucky() {
		arriveLater()
	}
	if w.unlucky() {
		if how&mayBeLate != 0 && w.upTo(2) == 0 {
			arriveLater()
		}
		return api.ErrUnreachable
	}
	if how != 0 && (!sleep(w.ctx, w.upTo(time.Second)) || !sameProcess()) {
		return api.ErrUnreachable
	}
	err := handle()
	if how != 0 {
		sleep(ctx, w.upTo(time.Second))
	}
	if ctx.Err() != nil || m.ctx.Err() != nil || !sameProcess() || w.unlucky() {
		return api.ErrUnreachable
	}
	return err
}

// ask calls the miner until it has answered.
func (b *box) ask(ctx context.Context, how manner, call func(*simMiner) error) error {
	for {
		// The index of a new miner knows nothing of a box before it has attached.
		if m := b.liveMiner(); m != nil && (how != 0 || b.announcedTo(m)) {
			if err := b.exchange(ctx, m, how, func() error { return call(m) }); !isSilence(err) {
				return err
			}
		}
		if !sleep(ctx, 3*time.Second) {
			return context.Cause(ctx)
		}
	}
}

func isSilence(err error) bool { return errors.Is(err, api.ErrUnreachable) }
