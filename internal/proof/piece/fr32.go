package piece

import "encoding/binary"

// A block is four field elements, the least that takes whole bytes on both sides.
const (
	plainBlock  = 127
	paddedBlock = 128
	elementBits = 254

	// blocksPerChunk sets the size of reads and writes: 1 MiB, padded.
	blocksPerChunk = 8192
)

// A word is one of the sixteen 64-bit words of a padded block.
type word struct {
	offset int    // the plain byte in which it starts
	shift  uint   // the bit of that byte at which it starts
	mask   uint64 // its bits that carry data
}

var words = func() (all [paddedBlock / 8]word) {
	for i := range all {
		bit := i/4*elementBits + i%4*64
		all[i] = word{offset: bit / 8, shift: uint(bit % 8), mask: 1<<64 - 1}
		if i%4 == 3 {
			all[i].mask >>= 256 - elementBits
		}
	}
	return all
}()

// pad appends the padded form of plain, a whole number of blocks, to padded.
func pad(padded, plain []byte) []byte {
	var block [plainBlock + 1]byte // the last word reaches one byte further
	for ; len(plain) > 0; plain = plain[plainBlock:] {
		copy(block[:], plain[:plainBlock])
		for _, w := range &words {
			value := binary.LittleEndian.Uint64(block[w.offset:])>>w.shift | uint64(block[w.offset+8])<<(64-w.shift)
			padded = binary.LittleEndian.AppendUint64(padded, value&w.mask)
		}
	}
	return padded
}
