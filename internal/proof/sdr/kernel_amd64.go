package sdr

import "github.com/klauspost/cpuid/v2"

//go:noescape
func hashNodesSHA(arena *[32]byte, entries *[14]uint32, count int, out *[32]byte, header *[64]byte, degree int, tallies *[4]uint64)

//go:noescape
func gatherSSE(to *[32]byte, chunk *[32]byte, offsets *uint32, count int, mask int)

func chainRoundsSHA(blocks int)

func acceleratedKernel() kernel {
	if !cpuid.CPU.Supports(cpuid.SHA, cpuid.SSSE3, cpuid.SSE4) {
		return nil
	}
	return shaKernel
}

func shaKernel(b batch) (made, used tally) {
	if b.first == 0 { // whose message is only the header
		made, used = portableKernel(b.slice(0, 1))
		b = b.slice(1, len(b.entries))
	}
	if len(b.entries) > 0 {
		var sums [4]uint64
		header, out := b.header(b.first), b.arena.span(b.out, len(b.entries))
		hashNodesSHA(&b.arena[0], &b.entries[0], len(b.entries), &out[0], &header, b.degree(), &sums)
		made.add(tally{sums[0], sums[1]})
		used.add(tally{sums[2], sums[3]})
	}
	return made, used
}

// gather is portableGather for at least one label, to a place in the arena.
func gather(to, chunk []label, offsets []uint32) {
	gatherSSE(&to[:len(offsets)][0], &chunk[0], &offsets[0], len(offsets), len(chunk)-1)
}

// ChainRounds executes only the SHA instructions that each node must wait for: the rounds
// of the 19 blocks after its header. No kernel can be faster. It needs Accelerated.
func ChainRounds(nodes int) {
	for ; nodes > 0; nodes -= maxBatch {
		chainRoundsSHA(19 * min(nodes, maxBatch))
	}
}
