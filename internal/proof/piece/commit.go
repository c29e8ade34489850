package piece

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	maxPieceSize = 64 << 30
	// maxHashers bounds memory, at 2 MiB each. One stream cannot feed more.
	maxHashers = 16
)

// Commit computes the commitment (CommP) to the first size bytes of data.
// Shorter data is padded with zeros, at no cost.
func Commit(data io.Reader, size abi.UnpaddedPieceSize) (abi.PieceInfo, error) {
	if err := checkSize(size); err != nil {
		return abi.PieceInfo{}, err
	}
	if _, ok := ZeroCount(data); ok {
		data = Zeros(0)
	}
	info, _, err := commit(data, size, func([]byte, int64) error { return nil })
	return info, err
}

// A chunkWriter is given each padded chunk of a piece with its offset, in any
// order and from several goroutines.
type chunkWriter func(padded []byte, offset int64) error

// commit pads and hashes a piece on all cores, each taking the next chunk of
// data when it is free. It also returns how long the data was.
func commit(data io.Reader, size abi.UnpaddedPieceSize, write chunkWriter) (_ abi.PieceInfo, length int64, _ error) {
	chunkSize := int(min(size.Padded(), blocksPerChunk*paddedBlock))
	chunks := int(size.Padded()) / chunkSize
	roots := make([]byte, chunks*nodeSize)
	input := &chunkReader{data: data, size: int64(size)}

	var hashers sync.WaitGroup
	var writeErr atomic.Pointer[error]
	for range min(chunks, runtime.GOMAXPROCS(0), maxHashers) {
		hashers.Go(func() {
			plain, padded := make([]byte, chunkSize/paddedBlock*plainBlock), make([]byte, 0, chunkSize)
			for writeErr.Load() == nil {
				index, ok := input.next(plain)
				if !ok {
					return
				}
				padded = pad(padded[:0], plain)
				if err := write(padded, int64(index)*int64(chunkSize)); err != nil {
					writeErr.CompareAndSwap(nil, &err)
				}
				copy(roots[index*nodeSize:], rootOf(padded))
			}
		})
	}
	hashers.Wait()
	if err := writeErr.Load(); err != nil {
		return abi.PieceInfo{}, 0, *err
	}
	if input.err != nil && !errors.Is(input.err, io.EOF) {
		return abi.PieceInfo{}, 0, fmt.Errorf("after %d of the piece's %d bytes: %w", input.length, size, input.err)
	}
	root := rootWithZeros(roots[:input.chunks*nodeSize], uint64(chunkSize), uint64(size.Padded()))
	id, err := commcid.PieceCommitmentV1ToCID(root)
	return abi.PieceInfo{Size: size.Padded(), PieceCID: id}, input.length, err
}

// A chunkReader deals the first size bytes of a stream out to several goroutines.
type chunkReader struct {
	data io.Reader
	size int64

	mu     sync.Mutex
	length int64
	chunks int
	err    error
}

// next fills a chunk, with zeros where the data has ended. It does not use
// io.ReadFull, which gives a short stream and a cut one the same error.
func (r *chunkReader) next(chunk []byte) (index int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	filled := 0
	for filled < len(chunk) && r.length < r.size && r.err == nil {
		var n int
		n, r.err = r.data.Read(chunk[filled:])
		filled, r.length = filled+n, r.length+int64(n)
	}
	if filled == 0 {
		return 0, false
	}
	clear(chunk[filled:])
	r.chunks++
	return r.chunks - 1, true
}

func checkSize(size abi.UnpaddedPieceSize) error {
	if size.Validate() != nil {
		return fmt.Errorf("%d bytes is not a piece size: use 127 times a power of two", size)
	}
	if size.Padded() > maxPieceSize {
		return fmt.Errorf("a piece of %d bytes is too large: the limit is %s, padded", size, units.Bytes(int64(maxPieceSize)))
	}
	return nil
}
