// Package sector decides what happens to each sector and its files: which task comes
// next, what a failure leads to, which copy counts, and when one may be deleted.
//
// A Machine does no I/O and has no goroutine, lock or clock. Its owner repeats:
//
//	machine.Step(now, event)
//	ready := machine.Ready()
//	// Store ready.Save and report that with Saved. Carry out ready.Effects in order.
//
// The machine holds a sector's effects back until the changes before them are stored, so
// a worker never hears of an attempt, nor an operator of a result, that a crash could undo.
//
// # One pass decides everything
//
// An event only records a fact, and has the sectors that it concerns looked at again. Each
// look is the same pass over the sector's whole state (see state.decide), so no decision
// depends on which event came last.
//
// A decision that needs something from outside, such as a file's checksum, asks an inquiry.
// The inquiry sends a Request and says "not yet", and the decision is made again from its
// beginning once the answer has come. So no code acts on a condition that it checked before a wait.
//
// # Words
//
// A flow is a list of steps, such as those of sealing. A job is one try at a step. It has a task
// with the scheduler, and once that has a worker, an attempt. A call is what the worker runs.
// A call counts while a job waits for it, and is given up after that.
//
// A copy is one of a sector's files on one path. It is listed if it is in the index, where
// workers find it. It is a leftover if this miner made it and no longer needs it, and foreign
// if this miner did not make it. A file's locations are the paths on which a copy is current.
package sector
