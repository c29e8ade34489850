package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 15 * time.Second
	// stallLimit is how long a connection may be silent before another is tried.
	stallLimit = time.Minute
)

var (
	errChanged = lastingError{errors.New("the file changed while it was fetched")}
	errCut     = errors.New("the server cut the connection")
	errStalled = errors.New("the server stopped sending")
)

// A Reader gives a piece at its full size, with zeros after its file. It connects at the first Read, and goes
// on where it was after a cut. One goroutine may read, while another calls Close or Failure.
type Reader struct {
	from storiface.PieceSource
	size int64

	open    context.Context
	close   context.CancelFunc
	failure atomic.Pointer[storiface.CallError]

	current *connection
	offset  int64
	// version is the server's name for the file's content, if it has one, and sum covers the bytes so far.
	version string
	sum     xxh3.Hasher
	// whyRestarted is the cause and the remedy, if the latest reply began at the start of a file that was read in part.
	whyRestarted string
}

// Open makes no request yet.
func Open(from storiface.PieceSource, size abi.UnpaddedPieceSize) (*Reader, error) {
	if from.Length <= 0 || from.Length > int64(size) {
		return nil, fmt.Errorf("a piece of %d bytes cannot hold a file of %d", size, from.Length)
	}
	r := &Reader{from: from, size: int64(size)}
	r.open, r.close = context.WithCancel(context.Background())
	return r, Check(from.URL, from.Headers)
}

// Close ends a Read that waits.
func (r *Reader) Close() error {
	r.close()
	return nil
}

// Failure is nil unless the source has failed. It is then a *storiface.CallError with BadSource set.
func (r *Reader) Failure() error {
	if failure := r.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

func (r *Reader) Read(buffer []byte) (n int, err error) {
	switch {
	case len(buffer) == 0 || r.Failure() != nil:
		return 0, r.Failure()
	case r.offset == r.size:
		return 0, io.EOF
	case r.offset >= r.from.Length:
		n = int(min(int64(len(buffer)), r.size-r.offset))
		clear(buffer[:n])
	default:
		n, err = r.readPatiently(buffer[:min(int64(len(buffer)), r.from.Length-r.offset)])
	}
	if err != nil && r.open.Err() == nil {
		r.failure.Store(&storiface.CallError{BadSource: true, Message: "fetching it: " + err.Error()})
	}
	r.offset += int64(n)
	return n, err
}

func (r *Reader) readPatiently(buffer []byte) (int, error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		n, err := r.readOnce(buffer)
		if err == nil {
			_, _ = r.sum.Write(buffer[:n]) // a hash takes everything
			return n, nil
		}
		r.hangUp()
		switch {
		case IsLasting(err):
			return 0, err
		case time.Since(began) >= r.from.Patience:
			return 0, r.explainStandstill(err)
		case !timing.Pause(r.open, pause):
			return 0, r.open.Err()
		}
	}
}

func (r *Reader) explainStandstill(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errCut
	}
	err := fmt.Errorf("no progress for %s, at %d of %d bytes: %w", units.Duration(r.from.Patience), r.offset, r.from.Length, cause)
	if r.whyRestarted != "" {
		return fmt.Errorf("%w; each try starts from the beginning, since %s", err, r.whyRestarted)
	}
	return err
}

// readOnce returns bytes or an error, and never both.
func (r *Reader) readOnce(buffer []byte) (int, error) {
	if r.current == nil {
		if err := r.connect(); err != nil {
			return 0, err
		}
	}
	n, err := io.ReadAtLeast(r.current, buffer, 1)
	switch {
	case errors.Is(err, io.EOF):
		return 0, r.wrongLength(r.offset)
	case err != nil || r.offset+int64(n) < r.from.Length:
		return n, err
	}
	defer r.hangUp()
	if extra, _ := io.CopyN(io.Discard, r.current, 1); extra > 0 {
		return 0, lastingError{fmt.Errorf("the file has more than the stated %d bytes", r.from.Length)}
	}
	return n, nil
}

func (r *Reader) wrongLength(actual int64) error {
	return lastingError{fmt.Errorf("the file has %d bytes, not the stated %d", actual, r.from.Length)}
}

// connect asks for the rest only if a change of the file would be noticed. Otherwise,
// or if the server sends all of it anyway, the start is read again and compared.
func (r *Reader) connect() error {
	header := http.Header{}
	if r.offset > 0 && (r.version != "" || r.from.Checked) {
		header.Set("Range", fmt.Sprintf("bytes=%d-", r.offset))
	}
	r.current = newConnection(r.open, min(stallLimit, cmp.Or(r.from.Patience, stallLimit)))
	r.whyRestarted = ""
	response, err := r.current.get(r.from, header)
	if err != nil {
		return err
	}
	if length := lengthOf(response); length >= 0 && length != r.from.Length {
		return r.wrongLength(length)
	}
	version := transfer.Validator(response)
	if response.StatusCode == http.StatusOK {
		switch {
		case header.Get("Range") != "":
			r.whyRestarted = "the server ignores Range: download the file, and add that"
		case r.offset > 0:
			r.whyRestarted = "the server has no steady ETag or Last-Modified to show that the file is the same: state the piece's CID, or download the file and add that"
		}
		r.version = version
		return r.skipWhatWasRead()
	}
	switch sent := response.Header.Get("Content-Range"); {
	case !strings.HasPrefix(sent, fmt.Sprintf("bytes %d-%d/", r.offset, r.from.Length-1)):
		return lastingError{fmt.Errorf("asked for the bytes from %d on, the server sent %.64q", r.offset, sent)}
	case version != r.version && !r.from.Checked:
		r.version = "" // so the next try starts from the beginning
		return errors.New("the server has another version of the file")
	}
	return nil
}

func (r *Reader) skipWhatWasRead() error {
	var again xxh3.Hasher
	if _, err := io.CopyN(&again, r.current, r.offset); err != nil {
		return err
	}
	if again.Sum128() != r.sum.Sum128() {
		return errChanged
	}
	return nil
}

func (r *Reader) hangUp() {
	if r.current != nil {
		r.current.end(nil)
		r.current = nil
	}
}

// A connection is one request, which is given up if its server is silent for too long.
type connection struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	silence time.Duration
	body    io.Reader
}

func newConnection(ctx context.Context, silence time.Duration) *connection {
	c := &connection{silence: silence}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c
}

func (c *connection) watch() (stop func() bool) {
	return time.AfterFunc(c.silence, func() { c.end(errStalled) }).Stop
}

func (c *connection) get(from storiface.PieceSource, header http.Header) (*http.Response, error) {
	defer c.watch()()
	response, err := get(c.ctx, from, header)
	if err != nil {
		return nil, err
	}
	c.body = response.Body
	context.AfterFunc(c.ctx, func() { _ = response.Body.Close() })
	return response, nil
}

func (c *connection) Read(buffer []byte) (int, error) {
	defer c.watch()()
	return c.body.Read(buffer)
}
