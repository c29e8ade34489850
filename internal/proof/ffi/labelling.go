//go:build ffi

package ffi

import (
	"errors"
	"os"
	"runtime"

	ffi "github.com/filecoin-project/filecoin-ffi"

	"github.com/sealyard/sealyard/internal/cpuset"
	"github.com/sealyard/sealyard/internal/proof/parents"
)

// label makes a call that computes the sector's layers: with a parent cache
// that is known to be right, and on the sector's cores.
func (s Sector) label(call func() error) error {
	waiting := s.Waiting
	if waiting == nil {
		waiting = func(string) {}
	}
	graph, err := parents.DefaultDir().Open(s.ProofType, waiting)
	if err != nil {
		return err
	}
	if err = keepLibraryFromPinning(); err == nil {
		err = onCores(s.Cores, call)
	}
	return errors.Join(err, graph.Close())
}

// keepLibraryFromPinning shows hwloc a machine that is too small for multicore
// SDR to pin threads in, so that they keep the affinity that they inherit.
//
// The library would pin every process to the same cores. It also takes hwloc's
// index of a core for the kernel's number of a CPU, and where those differ it
// puts most of its threads on one CPU.
func keepLibraryFromPinning() error { return os.Setenv("HWLOC_SYNTHETIC", "core:1 pu:1") }

// onCores pins only the labelling: the thread that makes the call, and those
// that it starts. Tree-d and decoding run in the library's pool of threads,
// which keeps all the CPUs of the process.
func onCores(cores []int, call func() error) error {
	if len(cores) > 0 {
		// The pool takes its size and affinity from the thread that first uses it, and this is the cheapest use.
		ffi.Aggregate(make([]ffi.Signature, 1))
	}
	return pinned(cores, call)
}

// pinned makes a call on a thread that has only these cores. Goroutines that it starts run elsewhere.
func pinned(cores []int, call func() error) error {
	if len(cores) == 0 {
		return call()
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the pinned thread ends with this goroutine
		if err := cpuset.Pin(cpuset.CallingThread, cores); err != nil {
			done <- err
			return
		}
		done <- call()
	}()
	return <-done
}
