package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/sealyard/sealyard/storiface"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// A testAPI is a table with one method of each kind.
type testAPI struct {
	Version     func(context.Context) (string, error) `roles:"anyone"`
	Session     func(context.Context) (uuid.UUID, error)
	WaitQuiet   func(context.Context) error
	Shutdown    func(context.Context) error
	Report      func(context.Context) (string, error)
	SealCommit2 func(context.Context, storiface.SectorRef, []byte) (storiface.CallID, error)      `roles:"dispatch"`
	DataCid     func(context.Context, abi.UnpaddedPieceSize, io.Reader) (storiface.CallID, error) `roles:"dispatch"`
	CountBytes  func(context.Context, io.Reader) (int, error)
}

var (
	testSession = uuid.MustParse("0e2f5b89-07df-4a8d-bffc-66c35c589bac")
	errForged   = errors.New("the token is forged")
)

func tokenFor(role string) string { return "token-of-" + role }

func verifyTestToken(_ context.Context, token string) (Role, error) {
	for _, role := range []Role{RoleAdmin, "dispatch"} {
		if token == tokenFor(string(role)) {
			return role, nil
		}
	}
	return RoleAnyone, errForged
}

func alwaysReady(context.Context) error { return nil }

func testServer(table *testAPI) *Server { return NewServer(table, verifyTestToken, alwaysReady) }

func peerAt(host, token string) Peer { return Peer{URL: "http://" + host, Host: host, Token: token} }

func serveAt(t *testing.T, address string, table *testAPI) (hostPort string, stop func()) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := testServer(table).Serve(ctx, listener, time.Minute); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func serve(t *testing.T, table *testAPI, role string) Peer {
	t.Helper()
	address, _ := serveAt(t, "127.0.0.1:0", table)
	return peerAt(address, tokenFor(role))
}

func dialWorker(t *testing.T, peers ...Peer) *testAPI {
	client := new(testAPI)
	t.Cleanup(Dial(client, peers))
	return client
}

func sessionWorker() *testAPI {
	return &testAPI{Session: func(context.Context) (uuid.UUID, error) { return testSession, nil }}
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	table := sessionWorker()
	table.WaitQuiet = func(context.Context) error {
		cancel()
		<-t.Context().Done() // deaf to the cancellation, as a hung peer is
		return nil
	}
	client := dialWorker(t, serve(t, table, "admin"))
	if err := client.WaitQuiet(ctx); !errors.Is(err, ErrUnreachable) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if session, err := client.Session(t.Context()); err != nil || session != testSession {
		t.Errorf("the next call got %v, %v", session, err)
	}
}

func TestClientOutlastsARestartAndRepeatsNothing(t *testing.T) {
	entered := make(chan struct{}, 2)
	table := sessionWorker()
	table.WaitQuiet = func(ctx context.Context) error {
		entered <- struct{}{}
		<-ctx.Done()
		return nil
	}
	address, stop := serveAt(t, "127.0.0.1:0", table)
	client := dialWorker(t, peerAt(address, tokenFor("admin")))

	go func() { <-entered; stop() }()
	if err := client.WaitQuiet(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Fatalf("a call that was cut off got %v", err)
	}
	stop()
	if _, err := client.Session(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Fatalf("a call while it was down got %v", err)
	}
	serveAt(t, address, table)
	if _, err := client.Session(t.Context()); err != nil || len(entered) != 0 {
		t.Errorf("after the restart: %v, with %d calls repeated", err, len(entered))
	}
}

func TestClientTellsFailuresApart(t *testing.T) {
	e := serve(t, &testAPI{Shutdown: func(context.Context) error { return errors.New("not now") }}, "admin")
	if err := dialWorker(t, e).Shutdown(t.Context()); !errors.As(err, new(*ReplyError)) || err.Error() != "not now" {
		t.Errorf("a handler's error came back as %#v", err)
	}
	if _, err := dialWorker(t, e).Report(t.Context()); !errors.Is(err, ErrUnsupported) {
		t.Errorf("a missing method gave %v", err)
	}
	e.Token += "x"
	if err := dialWorker(t, e).Shutdown(t.Context()); !errors.Is(err, ErrUnauthorized) || strings.Contains(err.Error(), e.Token) {
		t.Errorf("a wrong token gave %v", err)
	}
}

func TestHangingUpEndsCallsAndRefusesMore(t *testing.T) {
	table, events := waitingWorker()
	client := new(testAPI)
	hangUp := Dial(client, []Peer{serve(t, table, "admin")})
	go func() { <-events; hangUp() }()
	if err := client.WaitQuiet(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Errorf("the call in flight got %v", err)
	}
	hangUp()
	if _, err := client.Session(t.Context()); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a later call got %v", err)
	}
}

func TestHangingUpWaitsForTheDial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const windingUp = time.Second
		newLAN(t)
		dialTCP = func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			time.Sleep(windingUp)
			return nil, ctx.Err()
		}
		client := new(testAPI)
		hangUp := Dial(client, threeMiners())
		go func() { _, _ = client.Session(t.Context()) }()
		synctest.Wait()
		start := time.Now()
		hangUp()
		if took := time.Since(start); took < windingUp {
			t.Errorf("it returned after %s", took)
		}
	})
}
