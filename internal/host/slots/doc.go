// Package slots gives each task its own GPUs and cores, and keeps tasks within the memory.
//
// All workers of a machine share a lock directory. A claim is a file there that
// says what it holds, and counts for as long as it is locked. A task inherits
// the lock, and the kernel drops it when the last holder dies, so a claim outlives
// its worker and yet nothing is ever left to repair.
//
// Within one worker, an Allocator queues the requests, and grants each a Lease: the
// handle by which its task is started on the claimed GPUs and cores. A Budget does
// the same for memory and for each task type's limit, which are not shared among workers.
package slots
