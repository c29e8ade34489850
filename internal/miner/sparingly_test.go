package miner

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAnswerIsReusedInProportionToItsCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var computed int
		var cost time.Duration
		var failure error
		ask := sparingly(func(context.Context) (int, error) {
			time.Sleep(cost)
			computed++
			return computed, failure
		})
		expectAfter := func(pause time.Duration, want int) {
			t.Helper()
			time.Sleep(pause)
			if got, err := ask(t.Context()); got != want || !errors.Is(err, failure) {
				t.Errorf("after %s: got answer %d (%v), want %d", pause, got, err, want)
			}
		}
		cost = 10 * time.Millisecond
		expectAfter(0, 1)
		expectAfter(199*time.Millisecond, 1)
		cost = time.Minute
		expectAfter(time.Millisecond, 2)
		failure = errors.New("the scheduler has stopped")
		expectAfter(longestReuse, 0)
		failure = nil
		expectAfter(0, 4)
	})
}
