package transfer

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
)

// sendLimit is how long a client may take nothing. It is generous, because the
// client may be a person paging through a piece.
const sendLimit = 15 * time.Minute

// A sender writes a response that cannot be taken for whole unless it is.
type sender struct {
	http.ResponseWriter
	// hash is nil unless the client asked for a checksum.
	hash *xxh3.Hasher
	// promised is the length of the body, or -1 if it is unknown.
	promised, sent int64
}

// newPlainSender is for a body that has its own checksums.
func newPlainSender(w http.ResponseWriter, mediaType string) *sender {
	w.Header().Set("Content-Type", mediaType)
	return &sender{ResponseWriter: w, promised: -1}
}

func newSender(w http.ResponseWriter, r *http.Request, mediaType string) *sender {
	s := newPlainSender(w, mediaType)
	if r.Header.Get(checksumField) != "" {
		s.hash = xxh3.New()
	}
	return s
}

func (s *sender) WriteHeader(status int) {
	if length, err := strconv.ParseInt(s.Header().Get("Content-Length"), 10, 64); err == nil {
		s.promised = length
	}
	if s.hash != nil {
		// Only a chunked body can have a trailer.
		s.Header().Del("Content-Length")
		s.Header().Set("Trailer", checksumField)
	}
	s.ResponseWriter.WriteHeader(status)
}

func (s *sender) Write(data []byte) (int, error) {
	s.setDeadline(time.Now().Add(sendLimit))
	n, err := s.ResponseWriter.Write(data)
	s.sent += int64(n)
	if s.hash != nil {
		_, _ = s.hash.Write(data[:n]) // a hash takes everything
	}
	return n, err
}

// ReadFrom has http.ServeContent send large chunks.
func (s *sender) ReadFrom(content io.Reader) (int64, error) { return copyInBulk(s, content) }

func (s *sender) setDeadline(deadline time.Time) {
	// Behind a wrapper that hides the connection, TCP's own timeouts remain.
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(deadline)
}

// finish ends the response, or breaks the connection if the body is not whole:
// the status has gone out, and an archive may end after any entry.
func (s *sender) finish(err error) {
	if err == nil && s.sent < s.promised {
		err = fmt.Errorf("sent %d of %d bytes", s.sent, s.promised)
	}
	if err != nil {
		log.Warnw("a transfer to a peer was cut", "error", err)
		panic(http.ErrAbortHandler)
	}
	s.setDeadline(time.Time{})
	if s.hash != nil {
		s.Header().Set(checksumField, checksum(s.hash))
	}
}
