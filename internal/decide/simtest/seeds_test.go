package simtest

import (
	"crypto/sha256"
	"flag"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 100, "how many seeds TestSeeds runs")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
	failures  = flag.Int64("failures", 1, "after how many failing seeds it stops")
)

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // a run keeps little, and makes much garbage
	var next atomic.Uint64
	var failed atomic.Int64
	var runners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for n := next.Add(1) - 1; n < *seeds && failed.Load() < *failures; n = next.Add(1) - 1 {
				seed := *firstSeed + n
				if runSeed(seed, false).broken == nil {
					continue
				}
				failed.Add(1)
				w := runSeed(seed, true)
				t.Errorf("%s\n\nseed %d: %s\nrun it again with -run Seeds -first-seed %[2]d -seeds 1", strings.Join(w.trace, "\n"), seed, w.broken[0])
			}
		})
	}
	runners.Wait()
}

func TestASeedGivesOneTrace(t *testing.T) {
	hashOf := func(seed uint64) [sha256.Size]byte {
		return sha256.Sum256([]byte(strings.Join(runSeed(seed, true).trace, "\n")))
	}
	seen := map[[sha256.Size]byte]bool{}
	for seed := *firstSeed; seed < *firstSeed+min(*seeds, 100); seed++ {
		first, second := hashOf(seed), hashOf(seed)
		if first != second {
			t.Errorf("seed %d gave the traces %x and %x", seed, first, second)
		}
		if seen[first] {
			t.Errorf("seed %d gave the trace of an earlier seed", seed)
		}
		seen[first] = true
	}
}
