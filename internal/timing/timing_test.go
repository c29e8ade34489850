package timing

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitEndsWithItsConditionOrItsContext(t *testing.T) {
	const interval, limit = time.Second, 10500 * time.Millisecond
	for _, holdsAfter := range []time.Duration{0, 3 * interval, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			start := time.Now()
			held := Await(ctx, interval, func() bool { return time.Since(start) >= holdsAfter })
			if took := time.Since(start); held != (holdsAfter < limit) || took != min(holdsAfter, limit) {
				t.Errorf("for a condition that holds after %s: got %t after %s", holdsAfter, held, took)
			}
		})
	}
}
