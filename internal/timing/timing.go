// Package timing waits in ways that a context can end.
package timing

import (
	"context"
	"time"
)

// Pause waits for a duration, and reports false if ctx ended first.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// Await tests a condition at once and then after each interval, and reports whether it came to hold before ctx ended.
func Await(ctx context.Context, interval time.Duration, holds func() bool) bool {
	for !holds() {
		if !Pause(ctx, interval) {
			return false
		}
	}
	return true
}
