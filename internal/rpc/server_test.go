package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
)

func TestHealthAndOrigins(t *testing.T) {
	server := NewServer(sessionWorker(), verifyTestToken, func(context.Context) error { return errors.New("not attached") })
	for _, c := range []struct {
		path, origin string
		status       int
		text         string
	}{
		{"/health/livez", "", http.StatusOK, "ok"},
		{"/health/readyz", "", http.StatusServiceUnavailable, "not attached"},
		{"/debug/pprof/goroutine?debug=1", "", http.StatusOK, "goroutine profile"},
		{Route, "http://box:1", http.StatusOK, testSession.String()},
		{Route, "http://box:2", http.StatusForbidden, "another origin"},
		{Route, "null", http.StatusForbidden, "another origin"},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, "http://box:1"+c.path, strings.NewReader(callText(1, "Session", ""))), httptest.NewRecorder()
		request.Header = http.Header{"Origin": {c.origin}, "Authorization": {"bearer " + tokenFor("admin")}}
		server.ServeHTTP(reply, request)
		if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.text) {
			t.Errorf("%+v: got %d %.200s", c, reply.Code, reply.Body)
		}
	}
}

func TestOneStrangerTooManyClosesTheOldest(t *testing.T) {
	strangers := newStrangers(2)
	var peers []net.Conn
	for i := range 4 {
		peer, conn := net.Pipe()
		peers = append(peers, peer)
		if ctx := strangers.add(t.Context(), conn); i == 0 {
			Vouch(ctx)
		}
	}
	if _, err := peers[1].Read(nil); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger got %v", err)
	}
	for _, i := range []int{0, 2, 3} {
		if err := peers[i].SetDeadline(time.Time{}); err != nil {
			t.Errorf("connection %d: %v", i, err)
		}
	}
}

func TestPendingStreamsAreBounded(t *testing.T) {
	streams := newStreams()
	for i := range maxPendingStreams + 1 {
		stream, err := streams.expect(uuid.New())
		if (err != nil) != (i == maxPendingStreams) {
			t.Fatalf("stream %d: %v", i, err)
		}
		if err == nil {
			t.Cleanup(func() { _ = stream.(io.Closer).Close() })
		}
	}
	for range maxEarlySenders {
		streams.early <- struct{}{}
	}
	if _, _, err := streams.await(t.Context(), uuid.NewString()); !errors.Is(err, errEarlySenders) {
		t.Errorf("one early sender too many got %v", err)
	}
}

func TestAStreamsErrorKeepsItsURLSecret(t *testing.T) {
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer source.Close()
	for _, url := range []string{source.URL + "/?token=s3cret", "http://\x00/?token=s3cret"} {
		if err := newStream().download(url); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestServeWaitsForItsHandlersButNotForEver(t *testing.T) {
	for _, windingUp := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			server := testServer(&testAPI{WaitQuiet: func(ctx context.Context) error {
				stop()
				<-ctx.Done()
				time.Sleep(windingUp)
				return nil
			}})
			listener, client, start := newLAN(t).listen("box:1"), dialWorker(t, peerAt("box:1", tokenFor("admin"))), time.Now()
			go func() { _ = client.WaitQuiet(t.Context()) }()
			err := server.Serve(ctx, listener, time.Minute)
			if took, want := time.Since(start), min(windingUp, stopGrace); err != nil || took != want {
				t.Errorf("got %v after %s, want nil after %s", err, took, want)
			}
			time.Sleep(windingUp)
		})
	}
}

func TestATokenAboveItsLimitIsRefusedByName(t *testing.T) {
	server := NewServer(sessionWorker(), verifyTestToken, func(context.Context) error { return nil })
	for length, wantLimit := range map[int]bool{4096: false, 4097: true} {
		request, reply := httptest.NewRequest(http.MethodPost, Route, strings.NewReader(callText(1, "Session", ""))), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+strings.Repeat("x", length))
		server.ServeHTTP(reply, request)
		if reply.Code != http.StatusUnauthorized || strings.Contains(reply.Body.String(), "limit of 4 KiB") != wantLimit {
			t.Errorf("%d bytes: got %d %.200s", length, reply.Code, reply.Body)
		}
	}
}

func TestHeadersAreLimitedInSizeAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newLAN(t).serve("box:1", testServer(&testAPI{}))
		send := func(padding int, end string) string {
			conn, err := dialTCP(t.Context(), "tcp", "box:1")
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			go func() {
				_, _ = io.WriteString(conn, "GET /health/livez HTTP/1.0\r\nPadding: "+strings.Repeat("x", padding)+end)
			}()
			reply, _ := io.ReadAll(conn)
			return string(reply)
		}
		// The HTTP server refuses once it has read 4 KiB beyond the limit.
		for padding, want := range map[int]string{32 << 10: " 200 ", 36 << 10: " 431 "} {
			if got := send(padding, "\r\n\r\n"); !strings.Contains(got, want) {
				t.Errorf("%d bytes: got %.40q, want%s", padding, got, want)
			}
		}
		start := time.Now()
		if got := send(1, "\r\n"); got != "" || time.Since(start) != time.Minute {
			t.Errorf("headers without an end got %.40q after %s", got, time.Since(start))
		}
	})
}
