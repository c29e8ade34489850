package piece

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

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

func unpadBlock(padded *[paddedBlock]byte) (plain [plainBlock + 1]byte) {
	for i, w := range &words {
		value := binary.LittleEndian.Uint64(padded[i*8:]) & w.mask
		binary.LittleEndian.PutUint64(plain[w.offset:], uint64(plain[w.offset])|value<<w.shift)
		plain[w.offset+8] = byte(value >> (64 - w.shift))
	}
	return plain
}

// Unpad streams Fr32-padded bytes back to the original. Input that ends inside
// a block of 128 bytes is an error.
func Unpad(padded io.Reader) io.Reader {
	return &unpadder{padded: bufio.NewReaderSize(padded, blocksPerChunk*paddedBlock)}
}

type unpadder struct {
	padded *bufio.Reader
	block  [paddedBlock]byte
	unread []byte // the rest of block
	err    error
}

func (u *unpadder) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && u.err == nil {
		if len(u.unread) == 0 {
			if n > 0 && u.padded.Buffered() < paddedBlock {
				break // hand over what we have, rather than wait for more
			}
			u.err = u.nextBlock()
		}
		copied := copy(p[n:], u.unread)
		u.unread = u.unread[copied:]
		n += copied
	}
	return n, u.err
}

func (u *unpadder) nextBlock() error {
	_, err := io.ReadFull(u.padded, u.block[:])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the padded data is cut short: %w", err)
	}
	if err != nil {
		return err
	}
	u.block = unpadBlock(&u.block)
	u.unread = u.block[:plainBlock]
	return nil
}
