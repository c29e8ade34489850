package pc1bench

import (
	"math"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/proof/sdr"
)

func TestTheBestPassesFollowTheBox(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		box    Box
		passes int
		limit  string
	}{
		"one drive":         {Box{64, 1024 * gib, Disk{ReadRate: 6e9, WriteRate: 3e9}}, 1, "memory"},
		"six drives":        {Box{64, 1024 * gib, Disk{ReadRate: 36e9, WriteRate: 18e9}}, 16, "memory"},
		"little memory":     {Box{64, 256 * gib, Disk{ReadRate: 36e9, WriteRate: 18e9}}, 32, "memory"},
		"few cores":         {Box{16, 1024 * gib, Disk{ReadRate: 36e9, WriteRate: 18e9}}, 1, "cores"},
		"a spinning disk":   {Box{64, 1024 * gib, Disk{ReadRate: 2e8, WriteRate: 2e8}}, 1, "disk"},
		"too little memory": {Box{64, 64 * gib, Disk{ReadRate: 6e9, WriteRate: 3e9}}, 0, ""},
	} {
		var outlooks []Outlook
		for _, passes := range sdr.Passes() {
			outlooks = append(outlooks, OutlookOf(c.box, 32*gib, passes, time.Microsecond))
		}
		best := Best(outlooks)
		if best.Passes != c.passes || best.Limit != c.limit {
			t.Errorf("%s: got %+v", name, best)
		}
		// At a microsecond a node, a PC1 takes 3.28 hours.
		if want := float64(best.AtOnce) * 24 / 3.28; c.limit != "disk" && math.Abs(best.SectorsPerDay-want) > want/100 {
			t.Errorf("%s: got %g sectors a day, want %g", name, best.SectorsPerDay, want)
		}
	}
}
