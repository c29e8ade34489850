// Command sdrkernel writes the SHA-NI kernel of the native PC1 engine. It is a module of its
// own so that the programs do not depend on avo. Run `go generate ./internal/proof/sdr`.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	baseDegree = 6
	entrySize  = 14 * 4
	labelSize  = 32
	labelShift = 5
	// A label hashes 37 parents: 18 blocks of two, and a last one with the padding.
	pairBlocks = 18
	// lookahead is how many nodes before their use the parents are prefetched.
	lookahead = 4
)

func main() {
	c := newConstants()
	hashNodes(c)
	gatherLabels()
	chainRounds()
	asm.Generate()
}

// A kernel holds the registers that last through the loop over nodes.
type kernel struct {
	constants
	// entry is that of the present node.
	arena, entry, lastEntry, out, node, pairs reg.GPVirtual
	// schedules has the message schedule of each pair of parents, and header the first 48 bytes of a message as words.
	schedules, header op.Mem
	// Each of these is a tally's two sums.
	made, used op.Mem
}

func hashNodes(c constants) {
	asm.TEXT("hashNodesSHA", 0, "func(arena *[32]byte, entries *[14]uint32, count int, out *[32]byte, header *[64]byte, degree int, tallies *[4]uint64)")
	k := loadArguments(c)

	next := newState()
	run(k.headerBlock(next))

	asm.Label("node")
	s := newState()
	s.set(next)
	k.freshPairs(s)
	// The next node's first block depends on no label, so it runs in the gaps of this node's chain.
	asm.INCL(k.node.As32())
	run(interleave(
		append(s.replay(k.schedules), s.replay(k.schedules.Offset(scheduleSize))...),
		k.headerBlock(next)))
	last := k.repeatedPairs(s)
	k.prefetch()
	k.lastBlock(s, last)
	k.store(s)

	asm.ADDQ(op.U8(labelSize), k.out)
	asm.ADDQ(op.U8(entrySize), k.entry)
	asm.CMPQ(k.entry, k.lastEntry)
	asm.JLS(op.LabelRef("node"))

	tallies := op.Mem{Base: asm.Load(asm.Param("tallies"), asm.GP64())}
	for i, tally := range []op.Mem{k.made, k.used} {
		sums := asm.XMM()
		asm.MOVOU(tally, sums)
		asm.MOVOU(sums, tallies.Offset(16*i))
	}
	asm.RET()
}

func loadArguments(c constants) kernel {
	k := kernel{
		constants: c,
		arena:     asm.GP64(), entry: asm.GP64(), lastEntry: asm.GP64(), out: asm.GP64(), node: asm.GP64(), pairs: asm.GP64(),
		schedules: asm.AllocLocal(7 * scheduleSize), header: asm.AllocLocal(48), made: asm.AllocLocal(16), used: asm.AllocLocal(16),
	}
	asm.Load(asm.Param("arena"), k.arena)
	asm.Load(asm.Param("entries"), k.entry)
	asm.Load(asm.Param("out"), k.out)
	asm.Load(asm.Param("degree"), k.pairs)
	asm.SHRQ(op.U8(1), k.pairs)
	asm.Load(asm.Param("count"), k.lastEntry)
	asm.IMUL3Q(op.U32(entrySize), k.lastEntry, k.lastEntry)
	asm.LEAQ(op.Mem{Base: k.entry, Index: k.lastEntry, Scale: 1, Disp: -entrySize}, k.lastEntry)

	header := op.Mem{Base: asm.Load(asm.Param("header"), asm.GP64())}
	for offset := 0; offset < 48; offset += 16 {
		asm.MOVOU(c.loadWords(header.Offset(offset)), k.header.Offset(offset))
	}
	asm.MOVL(k.header.Offset(40), k.node.As32())

	zero := asm.XMM()
	asm.PXOR(zero, zero)
	asm.MOVOU(zero, k.made)
	asm.MOVOU(zero, k.used)
	return k
}

// headerBlock starts a hash with the replica ID, the layer and the node, whose number fits in 32 bits.
func (k kernel) headerBlock(s state) []step {
	m := message{asm.XMM(), asm.XMM(), asm.XMM(), asm.XMM()}
	load := func() {
		for i := range 3 {
			asm.MOVOU(k.header.Offset(16*i), m[i])
		}
		asm.PINSRD(op.U8(2), k.node.As32(), m[2])
		asm.PXOR(m[3], m[3])
		asm.MOVOU(k.initial, s.abef)
		asm.MOVOU(k.initial.Offset(16), s.cdgh)
	}
	add := func() {
		asm.PADDD(k.initial, s.abef)
		asm.PADDD(k.initial.Offset(16), s.cdgh)
	}
	return append(append([]step{load}, s.rounds(k.constants, m, nil)...), add)
}

// prefetch asks for a later node's parents all at once, so that their misses of the TLB overlap. A prefetch
// holds up retirement until its address is translated, so it follows the blocks that have the fewest instructions:
// there the CPU runs furthest ahead of the chain.
func (k kernel) prefetch() {
	ahead := asm.GP64()
	asm.LEAQ(op.Mem{Base: k.entry, Disp: lookahead * entrySize}, ahead)
	asm.CMPQ(ahead, k.lastEntry)
	asm.CMOVQHI(k.lastEntry, ahead)
	for i := 1; i < entrySize/4; i++ { // the first parent will just have been made
		if i == baseDegree {
			asm.CMPQ(k.pairs, op.U8(baseDegree/2))
			asm.JEQ(op.LabelRef("prefetched"))
		}
		asm.PREFETCHT0(labelAt(k.arena, op.Mem{Base: ahead, Disp: 4 * i}, nil))
	}
	asm.Label("prefetched")
}

// parent is the label that one side of a pair in the present entry names.
func (k kernel) parent(pair reg.Register, side int) op.Mem {
	return labelAt(k.arena, op.Mem{Base: k.entry, Index: pair, Scale: 8, Disp: 4 * side}, nil)
}

// labelAt is the label whose 32-bit index lies in memory. mask may be nil.
func labelAt(labels reg.Register, index op.Mem, mask reg.Register) op.Mem {
	offset := asm.GP64()
	asm.MOVL(index, offset.As32())
	if mask != nil {
		asm.ANDQ(mask, offset)
	}
	asm.SHLQ(op.U8(labelShift), offset)
	return op.Mem{Base: labels, Index: offset, Scale: 1}
}

// freshPairs hashes each pair of parents for the first time, and keeps its schedule.
func (k kernel) freshPairs(s state) {
	pair, schedule := asm.GP64(), asm.GP64()
	asm.XORQ(pair, pair)
	asm.LEAQ(k.schedules, schedule)

	asm.Label("fresh")
	left, right := k.parent(pair, 0), k.parent(pair, 1)
	run(s.compress(k.constants, message{
		k.loadWords(left), k.loadWords(left.Offset(16)), k.loadWords(right), k.loadWords(right.Offset(16)),
	}, &op.Mem{Base: schedule}))

	asm.CMPQ(pair, op.U8(baseDegree/2))
	asm.JCS(op.LabelRef("tallied"))
	addToTally(k.used, left, right)
	asm.Label("tallied")

	asm.ADDQ(op.U32(scheduleSize), schedule)
	asm.INCQ(pair)
	asm.CMPQ(pair, k.pairs)
	asm.JCS(op.LabelRef("fresh"))
}

// repeatedPairs goes round the pairs from the third on, and returns the pair that would come next.
func (k kernel) repeatedPairs(s state) (pair reg.GPVirtual) {
	pair = asm.GP64()
	block, schedule, offset := asm.GP64(), asm.GP64(), asm.GP64()
	asm.MOVQ(op.U32(2), pair)
	asm.LEAQ(op.Mem{Base: k.pairs, Disp: 2}, block)

	asm.Label("repeated")
	asm.IMUL3Q(op.U32(scheduleSize), pair, offset)
	asm.LEAQ(k.schedules.Idx(offset, 1), schedule)
	run(s.replay(op.Mem{Base: schedule}))
	asm.INCQ(pair)
	asm.XORQ(offset, offset)
	asm.CMPQ(pair, k.pairs)
	asm.CMOVQEQ(offset, pair)
	asm.INCQ(block)
	asm.CMPQ(block, op.U8(pairBlocks))
	asm.JCS(op.LabelRef("repeated"))
	return pair
}

func (k kernel) lastBlock(s state, pair reg.Register) {
	last := k.parent(pair, 0)
	m := message{k.loadWords(last), k.loadWords(last.Offset(16)), asm.XMM(), asm.XMM()}
	asm.MOVOU(k.padding, m[2])
	asm.MOVOU(k.padding.Offset(16), m[3])
	run(s.compress(k.constants, m, nil))
}

// store writes the hash as a label: in the digest's byte order, and cut to 254 bits.
func (k kernel) store(s state) {
	abcd, efgh := asm.XMM(), s.cdgh
	asm.MOVO(s.cdgh, abcd)
	asm.PUNPCKHQDQ(s.abef, abcd)
	asm.PUNPCKLQDQ(s.abef, efgh)
	asm.PSHUFB(k.reverse, abcd)
	asm.PSHUFB(k.reverse, efgh)
	asm.PAND(k.trim, efgh)
	label := op.Mem{Base: k.out}
	asm.MOVOU(abcd, label)
	asm.MOVOU(efgh, label.Offset(16))
	addToTally(k.made, label)
}

// addToTally is the engine's tally.add. It uses the integer units, which are idle.
func addToTally(tally op.Mem, labels ...op.Mem) {
	for _, label := range labels {
		for offset := 0; offset < labelSize; offset += 8 {
			word := asm.GP64()
			asm.MOVQ(label.Offset(offset), word)
			asm.ADDQ(word, tally)
			asm.SHRQ(op.U8(32), word)
			asm.ADDQ(word, tally.Offset(8))
		}
	}
}

// chainRounds does nothing but the rounds of some blocks, each of which waits for the one before.
func chainRounds() {
	asm.TEXT("chainRoundsSHA", asm.NOSPLIT, "func(blocks int)")
	blocks := asm.Load(asm.Param("blocks"), asm.GP64())
	s := newState()
	for _, register := range []reg.Register{s.abef, s.cdgh, reg.X0} {
		asm.PXOR(register, register)
	}
	asm.Label("block")
	for range 16 {
		asm.SHA256RNDS2(reg.X0, s.abef, s.cdgh)
		asm.SHA256RNDS2(reg.X0, s.cdgh, s.abef)
	}
	asm.DECQ(blocks)
	asm.JNE(op.LabelRef("block"))
	asm.RET()
}
