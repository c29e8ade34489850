package miner

import (
	"os"
	"runtime/debug"
)

// manySealed is the number of sealed sectors from which their records are most of the heap, at 2 KB each.
const manySealed = 20_000

// tightenHeap keeps Go from letting the heap double between collections. The records of sealed
// sectors never become garbage, so that room would be wasted. In a batch of hand-overs, the outputs of C1
// on their way in and out take over 500 MB, which must not double either. An operator's GOGC has the last word.
func tightenHeap() (loosen func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(35)
	return func() { debug.SetGCPercent(100) }
}
