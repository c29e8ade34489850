package slots

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/host/hardware"
)

// twoSockets has 2 nodes of 2 caches of 4 cores. CPU n+16 is the sibling of CPU n.
func twoSockets() (topology hardware.Topology) {
	for id := range 32 {
		core := id % 16
		topology = append(topology, hardware.CPU{ID: id, Core: core, Cache: core / 4 * 4, Node: core / 8})
	}
	return topology
}

func pickUntilFull(n int) (picks [][]int, claimed map[int]bool) {
	claimed = map[int]bool{}
	for {
		ids, ok := pickCPUs(twoSockets(), claimed, n)
		if !ok {
			return picks, claimed
		}
		picks = append(picks, ids)
		(&usage{cpus: claimed}).add(claim{CPUs: ids})
	}
}

func TestPickCPUsPreferences(t *testing.T) {
	for n, want := range map[int][][]int{
		4: {{0, 1, 2, 3}, {8, 9, 10, 11}, {4, 5, 6, 7}, {12, 13, 14, 15}, {16, 17, 18, 19}}, // Spread, then siblings.
		6: {{0, 1, 2, 3, 16, 17}},                                                           // Siblings before a second cache.
		9: {{0, 1, 2, 3, 4, 5, 6, 7, 16}, {8, 9, 10, 11, 12, 13, 14, 15, 24}},               // One node each.
	} {
		picks, _ := pickUntilFull(n)
		if diff := cmp.Diff(want, picks[:len(want)]); diff != "" {
			t.Errorf("%d cores (-want +got):\n%s", n, diff)
		}
	}
}

func TestPickCPUsGivesAsManySlotsAsCounting(t *testing.T) {
	for n := 1; n <= 33; n++ {
		if picks, claimed := pickUntilFull(n); len(picks) != 32/n || len(claimed) != 32/n*n {
			t.Errorf("%d cores each: got %v, want %d disjoint sets", n, picks, 32/n)
		}
	}
}
