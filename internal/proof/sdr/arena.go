package sdr

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/units"
)

const labelSize = 32

type label = [labelSize]byte

// A slot is the place of a label in the arena. 32 bits are enough for 64GiB sectors.
type slot = uint32

// An arena is memory outside Go's heap, aligned for direct I/O.
type arena []label

// newArena asks for huge pages, without which nearly every parent would miss the TLB.
func newArena(labels int) (arena, error) {
	memory, err := unix.Mmap(-1, 0, labels*labelSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("taking %s of memory: %w", units.Bytes(labels*labelSize), err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // a kernel without them is only slower
	return view[label](memory), nil
}

func (a arena) free() { _ = unix.Munmap(view[byte](a)) }

func (a arena) span(first slot, count int) []label { return a[first:][:count] }

// view is the same memory as another type. Files hold little-endian numbers, as do the CPUs that we run on.
func view[To, From any](from []From) []To {
	size := len(from) * int(unsafe.Sizeof(*new(From)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size/int(unsafe.Sizeof(*new(To))))
}

// portableGather copies labels of a chunk by their offsets. A damaged offset stays inside the chunk.
func portableGather(to, chunk []label, offsets []uint32) {
	mask := uint32(len(chunk) - 1)
	for i, offset := range offsets {
		to[i] = chunk[offset&mask]
	}
}
