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
