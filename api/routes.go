package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/filecoin-project/go-state-types/abi"
)

// PieceRoute is where the miner serves a piece's original bytes, as a gorilla/mux pattern.
const PieceRoute = "/sectors/{number:[0-9]+}/pieces/{index:[0-9]+}"

// ReadPiece streams one of a sector's files from the miner. The first has index 0.
func (e Endpoint) ReadPiece(ctx context.Context, number abi.SectorNumber, index int) (io.ReadCloser, error) {
	return e.Get(ctx, fmt.Sprintf("/sectors/%d/pieces/%d", number, index))
}

// Get streams a route's content from whichever address answers. A daemon may take
// hours to produce it, so a socket beside the request tells a slow one from a dead one.
func (e Endpoint) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	s, err := dialAny(ctx, e)
	if err != nil {
		return nil, err
	}
	body, err := s.get(path)
	if err != nil {
		s.end(err)
		return nil, err
	}
	return download{body, s}, nil
}

func (s *socket) get(path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(s.open, http.MethodGet, s.peer.URL(path), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = s.peer.Header()
	response, err := direct.Do(request)
	switch {
	case errors.Is(err, ErrUnreachable) || errors.Is(err, ErrUnauthorized):
		return nil, s.failure()
	case err != nil:
		return nil, s.peer.unreachable(err)
	case response.StatusCode != http.StatusOK:
		return nil, s.peer.refusal(response)
	}
	return response.Body, nil
}

type download struct {
	io.ReadCloser
	beside *socket
}

func (d download) Close() error {
	defer d.beside.end(nil)
	return d.ReadCloser.Close()
}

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
func (e Endpoint) refusal(response *http.Response) error {
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status will do without it
	reason := httpError{Error: e.Host() + " answered " + response.Status}
	_ = json.Unmarshal(text, &reason)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w by %s: %s", ErrUnauthorized, e.Host(), reason.Error)
	case bytes.Contains(text, []byte("HTTP request to an HTTPS server")): // net/http's words
		return errors.New("it serves TLS only: end its address with /tls/http, as `miner auth api-info` does")
	}
	return errors.New(reason.Error)
}

func (e Endpoint) unreachable(err error) error {
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, e.Host(), innermost(err))
}

// innermost drops the layers that repeat an address, which may hold a secret.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
