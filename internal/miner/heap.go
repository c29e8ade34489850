package miner

import (
	"os"
	"runtime/debug"
)

// manySealed is the number of sealed sectors from which their records are most of the heap, at 2 KB each.
const manySealed = 20_000

// By default Go lets the heap grow by 100% between collections. The records of sealed sectors never become garbage, so
// that room would be wasted. In a batch of hand-overs, the outputs of C1 on their way in and out take up to 700 MB. Those
// hold no pointers, so that frequent collections cost little.
const (
	usualGrowth    = 100
	growthForMany  = 35
	growthForChain = 15
)

// limitHeapGrowth leaves the last word to an operator's GOGC.
func limitHeapGrowth(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
