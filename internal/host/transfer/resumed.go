package transfer

import (
	"errors"
	"io"

	"github.com/zeebo/xxh3"
)

var errOtherStart = errors.New("the copy begins with other bytes than those that have been sent")

// Resumed joins several tries at the same content into one stream.
type Resumed struct {
	To io.Writer
	// Err is To's failure, after which no try can succeed.
	Err error

	sent, position int64
	// Two hosts may pack a cache in different orders, so what a try skips is compared with what was sent.
	sentSum, skippedSum xxh3.Hasher
}

// Rewind begins a try. What earlier ones have written is skipped.
func (r *Resumed) Rewind() {
	r.position = 0
	r.skippedSum.Reset()
}

func (r *Resumed) Write(data []byte) (int, error) {
	skipped := int(min(max(r.sent-r.position, 0), int64(len(data))))
	_, _ = r.skippedSum.Write(data[:skipped]) // a hash takes everything
	if skipped > 0 && r.position+int64(skipped) == r.sent && r.skippedSum.Sum128() != r.sentSum.Sum128() {
		return 0, errOtherStart
	}
	var n int
	if r.Err == nil && skipped < len(data) {
		n, r.Err = r.To.Write(data[skipped:])
		_, _ = r.sentSum.Write(data[skipped:][:n])
	}
	r.sent, r.position = r.sent+int64(n), r.position+int64(skipped+n)
	return skipped + n, r.Err
}
