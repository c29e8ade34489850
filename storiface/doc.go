// Package storiface is the vocabulary that the miner and its workers share:
// tasks and what they need, sector files and the paths that hold them, calls
// and their errors. It does no I/O.
//
// All that depends on the type of a task is in one table: see [TaskTraits] and [TaskFiles].
//
// Types that cross the wire marshal to the same JSON as Lotus's. Fields that
// Lotus lacks are ones that a stock peer ignores.
package storiface
