package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/proof/piece"
)

const (
	// maxEarlySenders bounds the senders, who show no token, that wait for their call.
	maxEarlySenders = 1024
	// maxPendingStreams bounds the streams of calls whose data has not begun to come.
	maxPendingStreams = 4096
)

var (
	errNoCall       = errors.New("no call expects this stream")
	errEarlySenders = fmt.Errorf("%d streams wait for their calls already, which is the limit", maxEarlySenders)
)

// streams joins pushed data with the calls that it belongs to. Either may come first.
type streams struct {
	mu      sync.Mutex
	pending map[uuid.UUID]*stream
	// opened is closed and replaced whenever pending grows.
	opened chan struct{}
	early  chan struct{}
}

func newStreams() *streams {
	return &streams{
		pending: map[uuid.UUID]*stream{},
		opened:  make(chan struct{}),
		early:   make(chan struct{}, maxEarlySenders),
	}
}

// A stream is a reader parameter. No data moves before its first Read.
type stream struct {
	*io.PipeReader
	feed *io.PipeWriter
	// wanted is closed by the first Read, and open ends with Close.
	wanted chan struct{}
	want   func()
	open   context.Context
	close  func()
	// fed is closed once a source has been found.
	fed chan struct{}
}

func newStream() *stream {
	s := &stream{wanted: make(chan struct{}), fed: make(chan struct{})}
	s.PipeReader, s.feed = io.Pipe()
	s.open, s.close = context.WithCancel(context.Background())
	s.want = sync.OnceFunc(func() { close(s.wanted) })
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	s.want()
	return s.PipeReader.Read(p)
}

func (s *stream) Close() error {
	s.close()
	return s.PipeReader.Close()
}

// copyFrom feeds the stream. A source that is cut must not look like one that
// has ended, since short input is padded with zeros.
func (s *stream) copyFrom(source io.Reader) {
	_, err := io.Copy(s.feed, source)
	if err != nil {
		err = errors.New("the data stream was cut: " + err.Error())
	}
	s.feed.CloseWithError(err)
}

// whenWanted runs source at the first Read, and fails the stream with its error.
func (s *stream) whenWanted(source func() error) {
	go func() {
		select {
		case <-s.open.Done():
		case <-s.wanted:
			if err := source(); err != nil {
				s.feed.CloseWithError(err)
			}
		}
	}()
}

func (r *streams) open(param []byte) (io.Reader, error) {
	var ref streamRef
	if err := json.Unmarshal(param, &ref); err != nil {
		return nil, err
	}
	switch ref.Type {
	case streamOfZeros:
		count, err := strconv.ParseUint(ref.Info, 10, 63)
		return piece.Zeros(int64(count)), err
	case streamAtURL:
		s := newStream()
		s.whenWanted(func() error { return s.download(ref.Info) })
		return s, nil
	case streamPushed:
		id, err := uuid.Parse(ref.Info)
		if err != nil {
			return nil, err
		}
		return r.expect(id)
	}
	return nil, fmt.Errorf("%q is not a kind of stream", ref.Type)
}

func (s *stream) download(url string) error {
	request, err := http.NewRequestWithContext(s.open, http.MethodGet, url, http.NoBody)
	if err != nil {
		return errors.New("the data's address is not a URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("fetching the data from %s: %s", request.Host, innermost(err).Error())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("fetching the data: %s answered %s", request.Host, response.Status)
	}
	s.copyFrom(response.Body)
	return nil
}

func (r *streams) expect(id uuid.UUID) (io.Reader, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending[id] != nil {
		return nil, fmt.Errorf("stream %s belongs to another call", id)
	}
	if len(r.pending) == maxPendingStreams {
		return nil, fmt.Errorf("%d calls wait for their streams already, which is the limit", maxPendingStreams)
	}
	s := newStream()
	r.pending[id] = s
	close(r.opened)
	r.opened = make(chan struct{})

	context.AfterFunc(s.open, func() { r.take(id) })
	s.whenWanted(func() error {
		select {
		case <-s.fed:
		case <-s.open.Done():
		case <-time.After(streamWait):
			return fmt.Errorf("the data stream did not arrive within %s", streamWait)
		}
		return nil
	})
	return s, nil
}

// take removes a pending stream, and reports whether it was still there.
func (r *streams) take(id uuid.UUID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, ok := r.pending[id]
	delete(r.pending, id)
	return ok
}

func (r *streams) find(id uuid.UUID) (*stream, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[id], r.opened
}

// await returns a stream once its call has come.
func (r *streams) await(ctx context.Context, name string) (uuid.UUID, *stream, error) {
	id, err := uuid.Parse(name)
	if err != nil {
		return id, nil, errNoCall
	}
	s, opened := r.find(id)
	if s != nil {
		return id, s, nil
	}
	select {
	case r.early <- struct{}{}:
		defer func() { <-r.early }()
	default:
		return id, nil, errEarlySenders
	}
	ctx, cancel := context.WithTimeout(ctx, streamWait)
	defer cancel()
	for s == nil {
		select {
		case <-opened:
			s, opened = r.find(id)
		case <-ctx.Done():
			return id, nil, errNoCall
		}
	}
	return id, s, nil
}

func (r *streams) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	id, s, err := r.await(request.Context(), mux.Vars(request)["id"])
	if err == nil {
		Vouch(request.Context())
	}
	switch {
	case errors.Is(err, errEarlySenders):
		WriteError(w, http.StatusTooManyRequests, err)
	case err == nil && request.Method == http.MethodHead:
		select {
		case <-s.wanted:
		case <-s.open.Done():
			w.WriteHeader(http.StatusNoContent)
		case <-request.Context().Done():
		}
	case err == nil && r.take(id):
		close(s.fed)
		s.copyFrom(request.Body)
	default:
		WriteError(w, http.StatusNotFound, errNoCall)
	}
}
