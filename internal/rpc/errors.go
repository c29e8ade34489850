package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// The errors that a client's calls wrap. Any other is the handler's own.
var (
	// ErrUnreachable means that no reply came. The call may have been carried out.
	ErrUnreachable = errors.New("no answer")
	// ErrUnauthorized means that the token was refused.
	ErrUnauthorized = errors.New("the token was refused")
	// ErrUnsupported means that the peer lacks the method, as a stock peer lacks our extensions.
	ErrUnsupported = errors.New("the peer does not have this method")
)

// A ReplyError is a handler's own error, as its caller gets it.
type ReplyError struct{ Message string }

func (e *ReplyError) Error() string { return e.Message }

// JSON-RPC's error codes.
const (
	codeInvalidRequest = -32600
	codeUnknownMethod  = -32601
	codeInvalidParams  = -32602
)

type httpError struct {
	Error string
}

// WriteError refuses an HTTP request in the form that clients read.
func WriteError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(httpError{Error: err.Error()}) // the caller may have gone
}

// refusal closes a response that is not a success, and returns its reason.
func (p Peer) refusal(response *http.Response) error {
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status will do without it
	reason := httpError{Error: p.Host + " answered " + response.Status}
	_ = json.Unmarshal(text, &reason)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w by %s: %s", ErrUnauthorized, p.Host, reason.Error)
	case bytes.Contains(text, []byte("HTTP request to an HTTPS server")): // net/http's words
		return errors.New("it serves TLS only: end its address with /tls/http, as `miner auth api-info` does")
	}
	return &ReplyError{reason.Error}
}

func (p Peer) unreachable(err error) error {
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, p.Host, innermost(err))
}

// innermost drops the layers that repeat an address, which may hold a secret.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
