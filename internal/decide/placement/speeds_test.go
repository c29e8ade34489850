package placement

import (
	"testing"
	"time"
)

func TestASpeedIsTheMeanOf16AttemptsAndThenMoves(t *testing.T) {
	var a average
	for minutes := range 16 {
		a.add(float64(time.Duration(minutes) * time.Minute))
	}
	if got, want := a.duration().Round(time.Second), 7*time.Minute+30*time.Second; got != want {
		t.Errorf("the mean of 0 to 15 minutes is %s, want %s", got, want)
	}
	a.add(float64(a.duration() + 16*time.Minute))
	if got, want := a.duration().Round(time.Second), 8*time.Minute+30*time.Second; got != want {
		t.Errorf("an attempt of 16 minutes more moved it to %s, want %s", got, want)
	}
}

func TestALateTaskIsExpectedToNeedAsMuchAgain(t *testing.T) {
	for elapsed, want := range map[time.Duration]time.Duration{time.Hour: 2 * time.Hour, 4 * time.Hour: time.Hour, 8 * time.Hour: 5 * time.Hour} {
		if got := remaining(3*time.Hour, elapsed); got != want {
			t.Errorf("after %s, a task of 3 hours is expected to need %s, want %s", elapsed, got, want)
		}
	}
}
