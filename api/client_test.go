package api

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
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

func verifyTestToken(_ context.Context, token string) ([]Permission, error) {
	return testSecret.Verify(token)
}

// listen serves on loopback until the test ends, and returns the address.
func listen(t *testing.T, server *Server, certificate *Certificate) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(t.Context(), certificate.Secure(listener), time.Minute); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return listener.Addr().String()
}

func serve[Table Miner | Worker](t *testing.T, table *Table, role string) Endpoint {
	t.Helper()
	return EndpointAt(listen(t, NewServer(table, verifyTestToken), nil), tokenFor(t, role))
}

func sessionWorker() *Worker {
	return &Worker{Session: func(context.Context) (uuid.UUID, error) { return testSession, nil }}
}

// streamingMiner takes a stream, and serves each piece's path as its content.
func streamingMiner() *Server {
	table := &Miner{}
	table.ComputeDataCid = func(_ context.Context, _ abi.UnpaddedPieceSize, data io.Reader) (abi.PieceInfo, error) {
		text, err := io.ReadAll(data)
		return abi.PieceInfo{Size: abi.PaddedPieceSize(len(text))}, err
	}
	server := NewServer(table, verifyTestToken)
	server.Handle(PieceRoute, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	return server
}

func TestAStandbyIsAskedWithItsOwnToken(t *testing.T) {
	e := EndpointAt(listen(t, streamingMiner(), nil), "forged")
	e.Standbys = []Endpoint{EndpointAt(listen(t, streamingMiner(), nil), tokenFor(t, "admin"))}
	client, hangUp := DialMiner(e)
	defer hangUp()
	if info, err := client.ComputeDataCid(t.Context(), 127, strings.NewReader("hello")); err != nil || info.Size != 5 {
		t.Errorf("a stream got %v, %v", info, err)
	}
	content, err := e.ReadPiece(t.Context(), 7, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	if text, err := io.ReadAll(content); err != nil || string(text) != "/sectors/7/pieces/2" {
		t.Errorf("a piece read got %q, %v", text, err)
	}
}

func TestAServerIsReadyUnlessItSaysWhyNot(t *testing.T) {
	server := NewServer(sessionWorker(), verifyTestToken)
	for _, want := range []int{http.StatusOK, http.StatusServiceUnavailable} {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/health/readyz", nil))
		if reply.Code != want {
			t.Errorf("got %d, want %d", reply.Code, want)
		}
		server.Ready = func(context.Context) error { return errors.New("not attached") }
	}
}
