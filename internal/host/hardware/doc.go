// Package hardware finds out what a Linux machine offers to this process: its
// identity, CPUs and their caches, memory, disk and GPUs.
//
// It only observes; package slots hands the resources out. Amounts are those
// that this process may use, after affinity masks, cgroups and the operator's
// choice of GPUs.
//
// GPU drivers are loaded at run time, so one binary serves machines with and
// without them.
package hardware
