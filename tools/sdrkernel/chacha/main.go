// Command chacha writes the rounds of ChaCha8 for eight blocks at once, with which the
// graph is generated. Run `go generate ./internal/proof/parents`.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const rowSize = 8 * 4

func main() {
	asm.TEXT("chachaRoundsAVX2", asm.NOSPLIT, "func(state *[16][8]uint32)")
	state := op.Mem{Base: asm.Load(asm.Param("state"), asm.GP64())}
	left := asm.GP64()
	asm.MOVQ(op.U32(4), left)

	asm.Label("doubleRound")
	for slant := range 2 { // the columns, and then the diagonals
		for i := range 4 {
			quarterRound(state, [4]int{i, 4 + (i+slant)%4, 8 + (i+2*slant)%4, 12 + (i+3*slant)%4})
		}
	}
	asm.DECQ(left)
	asm.JNE(op.LabelRef("doubleRound"))
	asm.VZEROUPPER()
	asm.RET()
	asm.Generate()
}

func quarterRound(state op.Mem, words [4]int) {
	var rows [4]reg.VecVirtual
	for i, word := range words {
		rows[i] = asm.YMM()
		asm.VMOVDQU(state.Offset(word*rowSize), rows[i])
	}
	a, b, c, d := rows[0], rows[1], rows[2], rows[3]
	mix(a, b, d, 16)
	mix(c, d, b, 12)
	mix(a, b, d, 8)
	mix(c, d, b, 7)
	for i, word := range words {
		asm.VMOVDQU(rows[i], state.Offset(word*rowSize))
	}
}

// mix is sum += addend; rotated = (rotated ^ sum) <<< bits.
func mix(sum, addend, rotated reg.VecVirtual, bits uint8) {
	high := asm.YMM()
	asm.VPADDD(addend, sum, sum)
	asm.VPXOR(sum, rotated, rotated)
	asm.VPSLLD(op.U8(bits), rotated, high)
	asm.VPSRLD(op.U8(32-bits), rotated, rotated)
	asm.VPOR(high, rotated, rotated)
}
