package worker

import (
	"slices"
	"strings"
	"testing"
)

func TestAReportHas32WarningsOf1KiBAtMost(t *testing.T) {
	for count, wantLast := range map[int]string{32: "xxx", 33: "2 more warnings", 100: "69 more warnings"} {
		got := bounded(slices.Repeat([]string{strings.Repeat("x", 1025)}, count))
		if len(got) != 32 || len(got[0]) > 1024 || len(got[0]) < 1000 || !strings.HasPrefix(got[31], wantLast) {
			t.Errorf("of %d: got %d, the first of %d bytes, and the last %.40q", count, len(got), len(got[0]), got[len(got)-1])
		}
	}
}
