package api

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
)

var (
	testSecret  = Secret(make([]byte, 32))
	testSession = uuid.MustParse("0e2f5b89-07df-4a8d-bffc-66c35c589bac")
)

func tokenFor(t *testing.T, role string) string {
	t.Helper()
	permissions, err := Permissions(role)
	if role == string(RoleDispatch) {
		permissions, err = []Permission{Permission(role)}, nil
	}
	if err != nil {
		t.Fatal(err)
	}
	token, err := testSecret.Sign(permissions)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func serveAt[Table Miner | Worker](t *testing.T, address string, table *Table) (hostPort string, stop func()) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	server := NewServer(table, func(_ context.Context, token string) ([]Permission, error) { return testSecret.Verify(token) })
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(ctx, listener, time.Minute); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func serve[Table Miner | Worker](t *testing.T, table *Table, role string) Endpoint {
	t.Helper()
	address, _ := serveAt(t, "127.0.0.1:0", table)
	return EndpointAt(address, tokenFor(t, role))
}

func dialWorker(t *testing.T, e Endpoint) *Worker {
	client, hangUp := DialWorker(e)
	t.Cleanup(hangUp)
	return client
}

func sessionWorker() *Worker {
	return &Worker{Session: func(context.Context) (uuid.UUID, error) { return testSession, nil }}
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
	table.WaitQuiet = func(context.Context) error {
		entered <- struct{}{}
		<-t.Context().Done()
		return nil
	}
	address, stop := serveAt(t, "127.0.0.1:0", table)
	client := dialWorker(t, EndpointAt(address, tokenFor(t, "admin")))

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
	e := serve(t, &Worker{Shutdown: func(context.Context) error { return errors.New("not now") }}, "admin")
	if err := dialWorker(t, e).Shutdown(t.Context()); err == nil || err.Error() != "not now" {
		t.Errorf("a handler's error came back as %v", err)
	}
	if _, err := dialWorker(t, e).Report(t.Context()); !errors.Is(err, ErrUnsupported) {
		t.Errorf("a missing method gave %v", err)
	}
	e.Token += "x"
	if err := dialWorker(t, e).Shutdown(t.Context()); !errors.Is(err, ErrUnauthorized) || strings.Contains(err.Error(), e.Token) {
		t.Errorf("a wrong token gave %v", err)
	}
}
