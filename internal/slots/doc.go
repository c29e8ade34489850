// Package slots gives each task its own GPUs and cores.
//
// All workers of a machine share a lock directory. A claim is a file there that
// says what it holds, and counts for as long as its owner keeps it locked. The
// kernel drops the lock when the owner dies, so nothing is ever left to repair.
package slots
