package transfer

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/api"
)

const (
	// StallLimit is how long a peer may send nothing. It allows for a loaded disk,
	// and for deleting half a terabyte.
	StallLimit = 2 * time.Minute
	// A client asks for a checksum with this header, and gets it in a trailer of
	// the same name. A stock peer neither asks nor answers.
	checksumField = "Sealyard-Xxh3"
	maxErrorText  = 512
)

var (
	errStalled     = fmt.Errorf("the peer sent nothing for %s", StallLimit)
	errWrongRange  = errors.New("answered with the range")
	errNoSuchRange = fmt.Errorf("%w 416: the file lacks that range", ErrRefused)
	errChecksum    = errors.New("the checksum does not match: the data was damaged on its way")
)

// A peerFault is a failure of the peer or of the network, which may pass.
type peerFault struct{ error }

func (f peerFault) Unwrap() error { return f.error }

func isPeerFault(err error) bool { return errors.As(err, new(peerFault)) }

// A reply is the body of a response. It gives up on a peer that stalls, and
// returns io.EOF only after the whole body, with the right checksum if it has one.
type reply struct {
	response *http.Response
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	received *atomic.Int64
	// hash is nil unless the peer has promised a checksum.
	hash *xxh3.Hasher
	// packed is set for a packed stream of blocks.
	packed bool
}

// request returns a successful reply. byteRange is empty, or such as "0-99".
func (p Peers) request(ctx context.Context, method, url, byteRange string) (*reply, error) {
	return p.send(ctx, method, url, byteRange, nil, nil)
}

// send is request with a body. extend, unless nil, runs while the peer has not answered, and may put the watchdog off.
func (p Peers) send(ctx context.Context, method, url, byteRange string, body io.Reader, extend func(context.Context, *time.Timer)) (*reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	header := p.Header
	if p.HeaderFor != nil {
		header = p.HeaderFor(request.URL.Host)
	}
	maps.Copy(request.Header, header)
	request.Header.Set(checksumField, "1")
	if byteRange != "" {
		request.Header.Set("Range", "bytes="+byteRange)
	}

	r := &reply{ctx: ctx, cancel: cancel, received: p.Received, watchdog: time.AfterFunc(StallLimit, func() { cancel(errStalled) })}
	unanswered, answered := context.WithCancel(ctx)
	var extending sync.WaitGroup
	if extend != nil {
		extending.Go(func() { extend(unanswered, r.watchdog) })
	}
	r.response, err = cmp.Or(p.Transport, api.Transport()).RoundTrip(request)
	answered()
	extending.Wait()
	r.watchdog.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, fmt.Errorf("%s: %w", request.URL.Host, peerFault{cmp.Or(context.Cause(ctx), err)})
	}
	if _, promised := r.response.Trailer[checksumField]; promised {
		r.hash = xxh3.New()
	}
	if err := r.checkStatus(byteRange); err != nil {
		_ = r.Close() // the status is the failure
		return nil, fmt.Errorf("%s: %w", request.URL.Host, err)
	}
	return r, nil
}

func (r *reply) checkStatus(byteRange string) error {
	status := r.response.StatusCode
	switch sent := r.response.Header.Get("Content-Range"); {
	case r.response.Header.Get(AbsentField) != "":
		return ErrAbsent
	case status == http.StatusRequestedRangeNotSatisfiable:
		return peerFault{errNoSuchRange}
	case status >= http.StatusMultipleChoices:
		text, _ := io.ReadAll(io.LimitReader(r, maxErrorText)) // the status says enough without it
		return peerFault{fmt.Errorf("%w %d %s: %q", ErrRefused, status, http.StatusText(status), strings.TrimSpace(string(text)))}
	case byteRange == "" && status != http.StatusOK:
		return fmt.Errorf("answered %d %s instead of 200", status, http.StatusText(status))
	case byteRange != "" && !strings.HasPrefix(sent, "bytes "+byteRange+"/"):
		return fmt.Errorf("%w %q instead of bytes %s", errWrongRange, sent, byteRange)
	}
	return nil
}

// Read times only the peer, not a caller who is slow to come back.
func (r *reply) Read(buffer []byte) (int, error) {
	r.watchdog.Reset(StallLimit)
	n, err := r.response.Body.Read(buffer)
	r.watchdog.Stop()
	if r.received != nil {
		r.received.Add(int64(n))
	}
	if r.hash != nil {
		_, _ = r.hash.Write(buffer[:n]) // a hash takes everything
	}
	switch {
	case err == nil:
	case !errors.Is(err, io.EOF):
		err = peerFault{cmp.Or(context.Cause(r.ctx), err)}
	case r.hash != nil && r.response.Trailer.Get(checksumField) != checksum(r.hash):
		err = peerFault{errChecksum}
	}
	return n, err
}

func (r *reply) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.response.Header.Get("Content-Type")) // a bad one matches nothing
	return mediaType
}

func (r *reply) Close() error {
	defer r.cancel(nil)
	return r.response.Body.Close()
}

// ReadAtMost reads to the end, and fails if that is more than limit bytes away.
func ReadAtMost(from io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func checksum(hash *xxh3.Hasher) string {
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}
