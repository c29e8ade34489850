// Package interop runs our programs against Lotus's, with real 2KiB sectors.
// Tests with RealProof in their name need the development parameters.
package interop

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/peer/rig"
)

func TestMain(m *testing.M) {
	if os.Getenv("EXTSEAL_PC2_CACHE") != "" {
		externalPC2Main()
		return
	}
	rig.Main(m.Run)
}

// directions are the two ways to hand something from one kind of worker to the other.
var directions = map[string]struct{ from, to rig.Program }{
	"ours to stock": {rig.Worker, rig.LotusWorker},
	"stock to ours": {rig.LotusWorker, rig.Worker},
}

func newSite(t *testing.T) *rig.Site {
	t.Parallel()
	return rig.NewSite(t)
}

func newSiteWithParams(t *testing.T) *rig.Site {
	if os.Getenv("SEALYARD_TEST_PROOFS") == "" {
		t.Skip("needs the development parameters: run `make interop`")
	}
	site := newSite(t)
	site.UseParams()
	return site
}

func expectList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func expectText(t *testing.T, shown string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(shown, text) {
			t.Errorf("%q is missing from:\n%s", text, shown)
		}
	}
}

func expectRuns(t *testing.T, gate rig.Gate, want int) {
	t.Helper()
	if runs := gate.Arrivals(); runs != want {
		t.Errorf("the task ran %d times, want %d", runs, want)
	}
}
