// Command chacha writes ChaCha8 for eight blocks at once, with which the graph
// is generated. Run `go generate ./internal/proof/parents`.
package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	words = 16
	// wordSize is that of one word of all eight blocks.
	wordSize = 8 * 4
)

// A kernel has 16 registers for 16 words, two shuffles and a temporary. So words 8 to 11
// stay in the output, and each takes one register for the length of its quarter round.
type kernel struct {
	output op.Mem
	// state is nil for a word that stays in the output.
	state [words]reg.VecVirtual
	// shuffles rotate by whole bytes in one instruction. The key counts bits.
	shuffles map[uint8]reg.VecVirtual
}

func main() {
	masks := map[uint8]op.Mem{8: rotationMask(1), 16: rotationMask(2)}
	asm.TEXT("chacha8AVX2", asm.NOSPLIT, "func(output, input *[16][8]uint32)")
	k := kernel{output: op.Mem{Base: asm.Load(asm.Param("output"), asm.GP64())}, shuffles: map[uint8]reg.VecVirtual{}}
	input := op.Mem{Base: asm.Load(asm.Param("input"), asm.GP64())}
	for _, bits := range []uint8{8, 16} {
		k.shuffles[bits] = asm.YMM()
		asm.VBROADCASTI128(masks[bits], k.shuffles[bits])
	}
	for word := range words {
		loaded := asm.YMM()
		asm.VMOVDQU(input.Offset(word*wordSize), loaded)
		if word/4 == 2 {
			k.store(word, loaded)
		} else {
			k.state[word] = loaded
		}
	}

	left := asm.GP64()
	asm.MOVQ(op.U32(4), left)
	asm.Label("doubleRound")
	for slant := range 2 { // the columns, and then the diagonals
		for i := range 4 {
			k.quarterRound(i, 4+(i+slant)%4, 8+(i+2*slant)%4, 12+(i+3*slant)%4)
		}
	}
	asm.DECQ(left)
	asm.JNE(op.LabelRef("doubleRound"))

	for word := range words {
		sum := k.load(word)
		asm.VPADDD(input.Offset(word*wordSize), sum, sum)
		k.store(word, sum)
	}
	asm.VZEROUPPER()
	asm.RET()
	asm.Generate()
}

// rotationMask makes VPSHUFB rotate four words left by some bytes.
func rotationMask(bytes int) op.Mem {
	mask := asm.GLOBL(fmt.Sprint("rotate", 8*bytes), asm.RODATA|asm.NOPTR)
	for word := range 4 {
		var sources uint32
		for i := range 4 {
			sources |= uint32(4*word+(i+4-bytes)%4) << (8 * i)
		}
		asm.DATA(4*word, op.U32(sources))
	}
	return mask
}

func (k *kernel) load(word int) reg.VecVirtual {
	if k.state[word] != nil {
		return k.state[word]
	}
	loaded := asm.YMM()
	asm.VMOVDQU(k.output.Offset(word*wordSize), loaded)
	return loaded
}

func (k *kernel) store(word int, value reg.VecVirtual) {
	asm.VMOVDQU(value, k.output.Offset(word*wordSize))
}

func (k *kernel) quarterRound(first, second, third, fourth int) {
	a, b, c, d := k.state[first], k.state[second], k.load(third), k.state[fourth]
	k.mix(a, b, d, 16)
	k.mix(c, d, b, 12)
	k.mix(a, b, d, 8)
	k.mix(c, d, b, 7)
	k.store(third, c)
}

// mix is sum += addend; rotated = (rotated ^ sum) <<< bits.
func (k *kernel) mix(sum, addend, rotated reg.VecVirtual, bits uint8) {
	asm.VPADDD(addend, sum, sum)
	asm.VPXOR(sum, rotated, rotated)
	if shuffle, ok := k.shuffles[bits]; ok {
		asm.VPSHUFB(shuffle, rotated, rotated)
		return
	}
	high := asm.YMM()
	asm.VPSLLD(op.U8(bits), rotated, high)
	asm.VPSRLD(op.U8(32-bits), rotated, rotated)
	asm.VPOR(high, rotated, rotated)
}
