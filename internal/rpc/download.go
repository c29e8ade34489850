package rpc

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// Get streams a route's content from whichever peer answers. A daemon may take
// hours to produce it, so a socket beside the request tells a slow one from a dead one.
func Get(ctx context.Context, peers []Peer, path string) (io.ReadCloser, error) {
	c := newConnection(ctx, peers)
	s, err := c.socket(ctx)
	var body io.ReadCloser
	if err == nil {
		body, err = s.get(path)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return download{body, c}, nil
}

func (s *socket) get(path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(s.open, http.MethodGet, s.peer.url(path), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = s.peer.header()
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
	beside *connection
}

func (d download) Close() error {
	defer d.beside.close()
	return d.ReadCloser.Close()
}
