// Package placement makes every decision of the scheduler. Events and the time go in,
// and effects come out. It has no goroutine, lock, clock, randomness or I/O, and
// it never asks for anything, so the miner and the planner run the same code.
//
// A task passes through these states:
//
//	waiting → assigned → preparing → prepared → running
//
// An assigned task sits in one of a worker's two windows, and any worker that
// can start it sooner takes it. The choice is final once its files begin to
// move or it runs. A task with nothing to fetch skips the two middle states.
//
// The work of a decision follows what has changed, not the length of the queue.
// An event marks workers dirty and wakes classes, which are sets of tasks that every
// rule treats alike. Decide gives each of them a turn, most urgent first: a
// worker looks for a task, and a class for a worker. Every heartbeat marks its
// worker dirty, so whatever depends on time alone is looked at again too.
//
// Whether a worker may take a task is decided by the table of filters in rules.go.
// Each "no" is a verdict that Why can show. Among the workers that pass, the one
// with the best bid gets the task: see placement.go.
package placement
