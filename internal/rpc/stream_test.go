package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// streamWorker answers DataCid at once and leaves the stream to the test, as a real call does.
func streamWorker(t *testing.T) (Peer, <-chan io.Reader) {
	streams := make(chan io.Reader, 1)
	return serve(t, &testAPI{DataCid: func(_ context.Context, _ abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
		if stream, ok := data.(io.Closer); ok {
			t.Cleanup(func() { _ = stream.Close() })
		}
		streams <- data
		return storiface.CallID{}, nil
	}}, "dispatch"), streams
}

func sendStream(t *testing.T, data io.Reader) io.Reader {
	t.Helper()
	e, streams := streamWorker(t)
	if _, err := dialWorker(t, e).DataCid(t.Context(), 127, data); err != nil {
		t.Fatal(err)
	}
	return <-streams
}

func TestAStreamOutlivesItsCall(t *testing.T) {
	want := bytes.Repeat([]byte("piece"), 1<<20)
	if got, err := io.ReadAll(sendStream(t, bytes.NewReader(want))); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestZerosAreNotSent(t *testing.T) {
	if count, ok := piece.ZeroCount(sendStream(t, piece.Zeros(1<<35))); !ok || count != 1<<35 {
		t.Errorf("got %d, %v", count, ok)
	}
}

func TestACutStreamIsNotAShortOne(t *testing.T) {
	_, err := io.ReadAll(sendStream(t, io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), iotest.ErrReader(errors.New("bad disk")))))
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func callWithStream(t *testing.T, peer Peer, ref streamRef) {
	t.Helper()
	var client struct {
		DataCid func(context.Context, int, streamRef) (storiface.CallID, error)
	}
	defer Dial(&client, []Peer{peer})()
	if _, err := client.DataCid(t.Context(), 127, ref); err != nil {
		t.Fatal(err)
	}
}

func TestStreamAtURL(t *testing.T) {
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer source.Close()
	e, streams := streamWorker(t)
	callWithStream(t, e, streamRef{streamAtURL, source.URL})
	if got, err := io.ReadAll(<-streams); err != nil || string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestASenderFollowsAStreamThatIsHandedOn(t *testing.T) {
	e, streams := streamWorker(t)
	id := uuid.NewString()
	callWithStream(t, e, streamRef{streamPushed, id})
	relay := httptest.NewServer(http.RedirectHandler(e.url(pushRoute+id), http.StatusFound))
	defer relay.Close()

	offered := make(chan error, 1)
	go func() { offered <- offer(t.Context(), relay.URL, strings.NewReader("hello")) }()
	if got, err := io.ReadAll(<-streams); errors.Join(err, <-offered) != nil || string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStreamAndCallWaitOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		streams := newStreams()
		lonely, err := streams.expect(uuid.New())
		if err != nil {
			t.Fatal(err)
		}
		defer lonely.(io.Closer).Close()
		if _, err := io.ReadAll(lonely); err == nil {
			t.Error("a call without a sender read an empty stream")
		}

		response := httptest.NewRecorder()
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("unasked"))
		streams.ServeHTTP(response, mux.SetURLVars(request, map[string]string{"id": uuid.NewString()}))
		if response.Code != http.StatusNotFound {
			t.Errorf("a sender without a call got %d", response.Code)
		}
	})
}
