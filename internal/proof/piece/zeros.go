package piece

import "io"

// Zeros returns size zero bytes, in a reader that ZeroCount recognises, so
// that filler need not be sent, hashed or written.
func Zeros(size int64) io.Reader { return &zeros{size: max(size, 0)} }

// ZeroCount reports whether r is an unread Zeros reader, and its length.
func ZeroCount(r io.Reader) (int64, bool) {
	if z, ok := r.(*zeros); ok && z.read == 0 {
		return z.size, true
	}
	return 0, false
}

type zeros struct{ size, read int64 }

func (z *zeros) Read(p []byte) (int, error) {
	if z.read == z.size {
		return 0, io.EOF
	}
	n := min(int64(len(p)), z.size-z.read)
	clear(p[:n])
	z.read += n
	return int(n), nil
}
