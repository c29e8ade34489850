package parents

import "math/bits"

// chachaBlockSize counts 64-bit numbers.
const chachaBlockSize = 8

// These words begin every block.
const c0, c1, c2, c3 uint32 = 0x61707865, 0x3320646e, 0x79622d32, 0x6b206574

// chacha8 computes one block of ChaCha with 8 rounds and a zero nonce. Go's
// libraries have only 20 rounds, or a generator that is built differently.
func chacha8(key *[8]uint32, counter uint32, block *[chachaBlockSize]uint64) {
	x0, x1, x2, x3 := c0, c1, c2, c3
	x4, x5, x6, x7, x8, x9, x10, x11 := key[0], key[1], key[2], key[3], key[4], key[5], key[6], key[7]
	x12, x13, x14, x15 := counter, uint32(0), uint32(0), uint32(0)
	for range 4 {
		x0, x4, x8, x12 = quarterRound(x0, x4, x8, x12)
		x1, x5, x9, x13 = quarterRound(x1, x5, x9, x13)
		x2, x6, x10, x14 = quarterRound(x2, x6, x10, x14)
		x3, x7, x11, x15 = quarterRound(x3, x7, x11, x15)

		x0, x5, x10, x15 = quarterRound(x0, x5, x10, x15)
		x1, x6, x11, x12 = quarterRound(x1, x6, x11, x12)
		x2, x7, x8, x13 = quarterRound(x2, x7, x8, x13)
		x3, x4, x9, x14 = quarterRound(x3, x4, x9, x14)
	}
	block[0], block[1] = join(x0+c0, x1+c1), join(x2+c2, x3+c3)
	block[2], block[3] = join(x4+key[0], x5+key[1]), join(x6+key[2], x7+key[3])
	block[4], block[5] = join(x8+key[4], x9+key[5]), join(x10+key[6], x11+key[7])
	block[6], block[7] = join(x12+counter, x13), join(x14, x15)
}

func quarterRound(a, b, c, d uint32) (uint32, uint32, uint32, uint32) {
	a += b
	d = bits.RotateLeft32(d^a, 16)
	c += d
	b = bits.RotateLeft32(b^c, 12)
	a += b
	d = bits.RotateLeft32(d^a, 8)
	c += d
	b = bits.RotateLeft32(b^c, 7)
	return a, b, c, d
}

func join(low, high uint32) uint64 { return uint64(high)<<32 | uint64(low) }
