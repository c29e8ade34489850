// Package scheduler decides which worker runs each task, and when.
//
// A pure core makes every decision: events and the time go in, effects come
// out. It has no goroutine, lock, clock or I/O, and it never asks for anything:
// workers, paths and files are pushed to it. One loop owns the core. One
// goroutine per worker checks that worker's session and carries out its
// effects, so a slow worker delays only itself.
//
// A task passes through these stages:
//
//	waiting → assigned → preparing → prepared → running
//
// An assigned task sits in one of a worker's two windows, and any worker that
// can start it sooner takes it. The choice is final once its files begin to
// move or it runs. A task with nothing to fetch skips the two middle stages.
package scheduler
