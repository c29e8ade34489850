package piece

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Unpad streams Fr32-padded bytes back to the original. Input that ends inside a block of 128 bytes
// is an error. It has no buffer of its own, so it reads no further than its caller does: read it in bulk.
func Unpad(padded io.Reader) io.Reader { return &unpadder{padded: padded} }

// PaddedRange gives the whole blocks that hold some bytes of a piece, counted from the piece's start.
func PaddedRange(offset, length int64) (paddedOffset, paddedLength int64) {
	first, end := offset/plainBlock, (offset+length+plainBlock-1)/plainBlock
	return first * paddedBlock, (end - first) * paddedBlock
}

// UnpadRange gives those bytes, from a stream of the blocks that PaddedRange has named.
func UnpadRange(blocks io.Reader, offset, length int64) io.Reader {
	return io.LimitReader(&unpadder{padded: blocks, skip: int(offset % plainBlock)}, length)
}

type unpadder struct {
	padded io.Reader
	// skip is how many bytes of the first block are not wanted.
	skip int
	// block serves a read that is too small to be unpadded in its caller's buffer, and unread is the rest of it.
	block  [paddedBlock]byte
	unread []byte
	err    error
}

func (u *unpadder) Read(p []byte) (int, error) {
	if len(u.unread) == 0 && u.err == nil {
		if len(p) >= paddedBlock && u.skip == 0 {
			return len(u.readBlocks(p)), u.err
		}
		plain := u.readBlocks(u.block[:])
		u.unread, u.skip = plain[min(u.skip, len(plain)):], 0
	}
	n := copy(p, u.unread)
	if u.unread = u.unread[n:]; len(u.unread) > 0 {
		return n, nil
	}
	return n, u.err
}

// readBlocks reads the blocks that are at hand, one at least, and returns their plain bytes in the same buffer.
func (u *unpadder) readBlocks(buffer []byte) []byte {
	n, err := io.ReadAtLeast(u.padded, buffer[:len(buffer)/paddedBlock*paddedBlock], paddedBlock)
	if missing := -n & (paddedBlock - 1); err == nil && missing > 0 {
		if _, err = io.ReadFull(u.padded, buffer[n:n+missing]); err == nil {
			n += missing
		}
	}
	if u.err = err; n%paddedBlock != 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		u.err = fmt.Errorf("the padded data is cut short: %w", io.ErrUnexpectedEOF)
	}
	blocks := n / paddedBlock
	for i := range blocks {
		unpadBlock((*[paddedBlock]byte)(buffer[i*plainBlock:]), (*[paddedBlock]byte)(buffer[i*paddedBlock:]))
	}
	return buffer[:blocks*plainBlock]
}

// unpadBlock closes the gap of two bits after each of four elements. plain may overlap
// padded if it starts no later, and its last byte is overwritten with a zero. The
// shifts are spelled out since that is several times as fast as a loop, and every retrieval waits for it.
func unpadBlock(plain, padded *[paddedBlock]byte) {
	const data = 1<<62 - 1 // the bits of an element's last word
	load := func(i int) uint64 { return binary.LittleEndian.Uint64(padded[i*8:]) }
	store := func(i int, value uint64) { binary.LittleEndian.PutUint64(plain[i*8:], value) }

	a0, a1, a2, a3 := load(0), load(1), load(2), load(3)&data
	b0, b1, b2, b3 := load(4), load(5), load(6), load(7)&data
	store(0, a0)
	store(1, a1)
	store(2, a2)
	store(3, a3|b0<<62)
	store(4, b0>>2|b1<<62)
	store(5, b1>>2|b2<<62)
	store(6, b2>>2|b3<<62)
	c0, c1, c2, c3 := load(8), load(9), load(10), load(11)&data
	store(7, b3>>2|c0<<60)
	store(8, c0>>4|c1<<60)
	store(9, c1>>4|c2<<60)
	store(10, c2>>4|c3<<60)
	d0, d1, d2, d3 := load(12), load(13), load(14), load(15)&data
	store(11, c3>>4|d0<<58)
	store(12, d0>>6|d1<<58)
	store(13, d1>>6|d2<<58)
	store(14, d2>>6|d3<<58)
	store(15, d3>>6)
}
