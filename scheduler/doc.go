// Package scheduler decides which worker runs each task, and when.
//
// A pure core makes every decision: events and the time go in, effects come
// out. It never asks for anything: workers, paths and files are pushed to it.
// One loop owns the core. One goroutine per worker checks that worker's session
// and carries out its effects, so a slow worker delays only itself.
//
// A task goes where it is expected to finish soonest, by the durations and link
// rates seen so far. Submit every new sector at once: the scheduler lets them
// begin at the pace that the fleet and its disks can take.
package scheduler
