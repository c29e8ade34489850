package strikes

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyAFailureThatAnotherMakesGoodIsAStrike(t *testing.T) {
	now, onA := time.Unix(0, 0), []string{"a"}
	is := func(name string) func(string) bool { return func(suspect string) bool { return suspect == name } }
	for name, test := range map[string]struct {
		// between comes after a has failed work 1, and before doneBy does it.
		between func(*Tally[int, string])
		doneBy  string
		want    int
	}{
		"done elsewhere":     {func(*Tally[int, string]) {}, "b", 1},
		"done by the same":   {func(*Tally[int, string]) {}, "a", 0},
		"failed twice":       {func(tally *Tally[int, string]) { tally.NoteFailure(now, 1, onA, false) }, "b", 1},
		"excused at last":    {func(tally *Tally[int, string]) { tally.NoteFailure(now, 1, onA, true) }, "b", 0},
		"failed another too": {func(tally *Tally[int, string]) { tally.NoteFailure(now, 2, onA, false) }, "b", 1},
		"long ago":           {func(tally *Tally[int, string]) { tally.NoteFailure(now.Add(Memory+1), 2, onA, false) }, "b", 0},
		"pardoned":           {func(tally *Tally[int, string]) { tally.Pardon(is("a")) }, "b", 0},
	} {
		tally := New[int, string]()
		tally.NoteFailure(now, 1, onA, false)
		test.between(tally)
		tally.NoteSuccess(now, 1, is(test.doneBy))
		if got := tally.Of("a").Count; got != test.want || tally.FailedOn(1) != nil {
			t.Errorf("%s: got %d strikes and the failures %q, want %d and none", name, got, tally.FailedOn(1), test.want)
		}
	}
}

func TestStrikesCountInARow(t *testing.T) {
	tally := New[int, string]()
	for work, want := range [][]string{nil, nil, {"a", "b"}, {"b"}} {
		if work == Limit {
			tally.Clear("a")
		}
		tally.NoteFailure(time.Time{}, work, []string{"a", "b"}, false)
		if got := tally.NoteSuccess(time.Time{}, work, func(string) bool { return false }); !slices.Equal(got, want) {
			t.Errorf("after work %d: %q struck out, want %q", work, got, want)
		}
	}
}
