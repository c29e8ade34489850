package main

import (
	"math/big"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// scheduleSize is that of a block's 64 words, each with its round's constant added.
const scheduleSize = 64 * 4

// A step emits a few instructions. It leaves nothing in X0, so steps of two hashes can alternate.
type step func()

func run(steps []step) {
	for _, emit := range steps {
		emit()
	}
}

// interleave spreads the steps of side evenly among those of main.
func interleave(main, side []step) (steps []step) {
	for i, emit := range main {
		steps = append(steps, emit)
		steps = append(steps, side[i*len(side)/len(main):(i+1)*len(side)/len(main)]...)
	}
	return steps
}

// A message is a block's 16 words.
type message [4]reg.VecVirtual

// A state is a hash's eight words, in the order that the instructions want.
type state struct{ abef, cdgh reg.VecVirtual }

func newState() state { return state{asm.XMM(), asm.XMM()} }

func (s state) set(from state) {
	asm.MOVO(from.abef, s.abef)
	asm.MOVO(from.cdgh, s.cdgh)
}

// compress hashes one block. If keep is set, the block's schedule is stored there.
func (s state) compress(c constants, m message, keep *op.Mem) []step {
	return s.feedForward(s.rounds(c, m, keep))
}

// replay hashes a block whose schedule was kept.
func (s state) replay(schedule op.Mem) []step {
	var rounds []step
	for group := range 16 {
		rounds = append(rounds, func() {
			asm.MOVQ(schedule.Offset(16*group), reg.X0)
			asm.SHA256RNDS2(reg.X0, s.abef, s.cdgh)
			asm.MOVQ(schedule.Offset(16*group+8), reg.X0)
			asm.SHA256RNDS2(reg.X0, s.cdgh, s.abef)
		})
	}
	return s.feedForward(rounds)
}

// feedForward adds the state before a block's rounds to the state after them.
func (s state) feedForward(rounds []step) []step {
	before := newState()
	steps := append([]step{func() { before.set(s) }}, rounds...)
	return append(steps, func() {
		asm.PADDD(before.abef, s.abef)
		asm.PADDD(before.cdgh, s.cdgh)
	})
}

// rounds has a step for each group of four, which also extends the message for later groups.
func (s state) rounds(c constants, m message, keep *op.Mem) (steps []step) {
	for group := range 16 {
		previous, present, next := m[(group+3)%4], m[group%4], m[(group+1)%4]
		steps = append(steps, func() {
			asm.MOVOU(c.rounds.Offset(16*group), reg.X0)
			asm.PADDD(present, reg.X0)
			if keep != nil {
				asm.MOVOU(reg.X0, keep.Offset(16*group))
			}
			asm.SHA256RNDS2(reg.X0, s.abef, s.cdgh)
			asm.PSHUFD(op.U8(0x0e), reg.X0, reg.X0)
			asm.SHA256RNDS2(reg.X0, s.cdgh, s.abef)
			if group >= 3 && group <= 14 {
				sevenBack := asm.XMM()
				asm.MOVO(present, sevenBack)
				asm.PALIGNR(op.U8(4), previous, sevenBack)
				asm.PADDD(sevenBack, next)
				asm.SHA256MSG2(present, next)
			}
			if group >= 1 && group <= 12 {
				asm.SHA256MSG1(present, previous)
			}
		})
	}
	return steps
}

// constants are the kernel's tables. The linker aligns each to 16 bytes, as SSE operands need.
type constants struct {
	rounds, initial, padding op.Mem
	// swap reverses the bytes of each word, and reverse those of a register. trim clears the last byte's top two bits.
	swap, reverse, trim op.Mem
}

func newConstants() constants {
	const messageBits = 8 * (64 + 37*labelSize)
	h := rootFractions(2, 8)
	return constants{
		rounds:  table("rounds", rootFractions(3, 64)...),
		initial: table("initial", h[5], h[4], h[1], h[0], h[7], h[6], h[3], h[2]),
		padding: table("padding", 0x80000000, 0, 0, 0, 0, 0, 0, messageBits),
		swap:    table("swap", 0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f),
		reverse: table("reverse", 0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203),
		trim:    table("trim", 0xffffffff, 0xffffffff, 0xffffffff, 0x3fffffff),
	}
}

func table(name string, words ...uint32) op.Mem {
	symbol := asm.GLOBL(name, asm.RODATA|asm.NOPTR)
	for i, word := range words {
		asm.DATA(4*i, op.U32(word))
	}
	return symbol
}

// rootFractions are SHA-256's constants: the first 32 bits after the point of a root of each of the first primes.
func rootFractions(degree int64, count int) (words []uint32) {
	for n := int64(2); len(words) < count; n++ {
		if !big.NewInt(n).ProbablyPrime(0) {
			continue
		}
		scaled, root := new(big.Int).Lsh(big.NewInt(n), uint(32*degree)), int64(0)
		for bit := int64(1) << 40; bit > 0; bit >>= 1 {
			if new(big.Int).Exp(big.NewInt(root|bit), big.NewInt(degree), nil).Cmp(scaled) <= 0 {
				root |= bit
			}
		}
		words = append(words, uint32(root))
	}
	return words
}

// loadWords reads 16 bytes of a message.
func (c constants) loadWords(from op.Mem) reg.VecVirtual {
	words := asm.XMM()
	asm.MOVOU(from, words)
	asm.PSHUFB(c.swap, words)
	return words
}
