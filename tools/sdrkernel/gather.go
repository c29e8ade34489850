package main

import (
	asm "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
)

// gatherAhead is how many labels before their copy they are prefetched.
const gatherAhead = 32

// gatherLabels copies labels by their offsets. Its stores bypass the CPU's cache, since the copies are not needed soon.
func gatherLabels() {
	asm.TEXT("gatherSSE", asm.NOSPLIT, "func(to *[32]byte, chunk *[32]byte, offsets *uint32, count int, mask int)")
	to, chunk := asm.Load(asm.Param("to"), asm.GP64()), asm.Load(asm.Param("chunk"), asm.GP64())
	offset, left := asm.Load(asm.Param("offsets"), asm.GP64()), asm.Load(asm.Param("count"), asm.GP64())
	mask := asm.Load(asm.Param("mask"), asm.GP64())

	asm.Label("label")
	asm.CMPQ(left, op.U8(gatherAhead))
	asm.JLE(op.LabelRef("copy"))
	asm.PREFETCHT0(labelAt(chunk, op.Mem{Base: offset, Disp: 4 * gatherAhead}, mask))
	asm.Label("copy")
	from := labelAt(chunk, op.Mem{Base: offset}, mask)
	for half := 0; half < labelSize; half += 16 {
		bytes := asm.XMM()
		asm.MOVOU(from.Offset(half), bytes)
		asm.MOVNTO(bytes, op.Mem{Base: to, Disp: half})
	}
	asm.ADDQ(op.U8(labelSize), to)
	asm.ADDQ(op.U8(4), offset)
	asm.DECQ(left)
	asm.JNE(op.LabelRef("label"))
	asm.SFENCE()
	asm.RET()
}
