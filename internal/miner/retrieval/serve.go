package retrieval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	// bufferSize stays in a core's cache from the read, through the unpadding, to the write.
	bufferSize = 256 << 10
	// stallLimit is how long a client may take for one buffer before it loses its place among the readers.
	stallLimit = 5 * time.Minute
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// serve leaves ranges and conditions to net/http. The length is announced, so a client can tell a stream that was cut.
func serve(w http.ResponseWriter, r *http.Request, found content) {
	defer found.close()
	w.Header().Set("Content-Type", "application/octet-stream")
	from := &cursor{ctx: r.Context(), content: found}
	defer func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) }() // for the connection's next request
	refuseEmptySuffixes(r.Header, found.length)
	http.ServeContent(rangeWriter{w}, r, "", time.Time{}, from)
}

var emptySuffix = regexp.MustCompile(`^\s*-\s*[+-]?0+\s*$`)

// refuseEmptySuffixes turns the range "-0" into one past the end. It is unsatisfiable too, but net/http would serve it as empty.
func refuseEmptySuffixes(header http.Header, length int64) {
	list, ok := strings.CutPrefix(header.Get("Range"), "bytes=")
	if !ok {
		return
	}
	ranges := strings.Split(list, ",")
	for i := range ranges {
		if emptySuffix.MatchString(ranges[i]) {
			ranges[i] = fmt.Sprintf("%d-", length)
		}
	}
	header.Set("Range", "bytes="+strings.Join(ranges, ","))
}

// A cursor is content as http.ServeContent wants it. Each Read opens just its own
// bytes, which suits the parts of a request for several ranges. See rangeWriter for all others.
type cursor struct {
	ctx context.Context
	content
	offset int64
}

func (c *cursor) Seek(offset int64, whence int) (int64, error) {
	c.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: c.offset, io.SeekEnd: c.length}[whence]
	return c.offset, nil
}

func (c *cursor) Read(buffer []byte) (int, error) {
	buffer = buffer[:min(int64(len(buffer)), max(0, c.length-c.offset))]
	if len(buffer) == 0 {
		return 0, io.EOF
	}
	part, err := c.open(c.ctx, c.offset, int64(len(buffer)))
	if err != nil {
		return 0, err
	}
	defer part.Close()
	n, err := io.ReadFull(part, buffer)
	c.offset += int64(n)
	return n, err
}

// A rangeWriter learns from ServeContent's copy how many bytes are wanted, and so opens them as one stream.
type rangeWriter struct{ http.ResponseWriter }

func (w rangeWriter) ReadFrom(source io.Reader) (n int64, err error) {
	if limited, ok := source.(*io.LimitedReader); ok {
		if from, ok := limited.R.(*cursor); ok {
			var part io.ReadCloser
			if part, err = from.open(from.ctx, from.offset, limited.N); err != nil {
				log.Warnw("a piece was not sent", "error", err)
				return 0, err
			}
			defer part.Close()
			source = part
		}
	}
	return w.copyFrom(source)
}

func (w rangeWriter) copyFrom(source io.Reader) (sent int64, _ error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	control := http.NewResponseController(w.ResponseWriter)
	for {
		n, readErr := source.Read(buffer[:])
		_ = control.SetWriteDeadline(time.Now().Add(stallLimit)) // a test's recorder has none
		n, err := w.Write(buffer[:n])
		switch sent += int64(n); {
		case err != nil || errors.Is(readErr, io.EOF):
			return sent, err
		case readErr != nil:
			log.Warnw("a piece was not sent whole", "error", readErr)
			return sent, readErr
		}
	}
}
