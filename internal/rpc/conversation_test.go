package rpc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-jsonrpc"
	"github.com/google/uuid"
	"github.com/gorilla/websocket"

	"github.com/sealyard/sealyard/storiface"
)

// waitingWorker's WaitQuiet says when it has begun and when its context has ended.
func waitingWorker() (table *testAPI, events chan string) {
	table, events = sessionWorker(), make(chan string, 2*maxCalls)
	table.WaitQuiet = func(ctx context.Context) error {
		events <- "begun"
		<-ctx.Done()
		events <- "ended"
		return ctx.Err()
	}
	return table, events
}

func TestExpiryEndsAnOpenSocketAndItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, events := waitingWorker()
		expiry := time.Now().Add(time.Hour + time.Second)
		newLAN(t).serve("box:1", NewServer(table, func(context.Context, string) (Role, error) {
			if time.Now().After(expiry) {
				return RoleAnyone, errors.New("the token expired")
			}
			return RoleAdmin, nil
		}, alwaysReady))
		err := dialWorker(t, peerAt("box:1", "token")).WaitQuiet(t.Context())
		if late := time.Since(expiry); !errors.Is(err, ErrUnauthorized) || !strings.Contains(err.Error(), "expired") || late < 0 || late > recheckInterval {
			t.Errorf("got %v, %s after the expiry", err, late)
		}
		<-events
		<-events
	})
}

func rawSocket(t *testing.T, e Peer) *websocket.Conn {
	t.Helper()
	conn, response, err := websocket.DefaultDialer.DialContext(t.Context(), "ws://"+e.Host+Route, e.header())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(conn.Close(), response.Body.Close()) })
	return conn
}

func callText(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"Filecoin.%s","params":[%s]}`, id, method, params)
}

func sendText(t *testing.T, conn *websocket.Conn, text string) {
	t.Helper()
	if err := conn.WriteMessage(websocket.TextMessage, []byte(text)); err != nil {
		t.Fatal(err)
	}
}

func expectReply(t *testing.T, conn *websocket.Conn, id int, want string) {
	t.Helper()
	_, reply, err := conn.ReadMessage()
	if err != nil || string(idOf(reply)) != fmt.Sprint(id) || !strings.Contains(string(reply), want) {
		t.Errorf("got %.200s, %v; want ID %d and %q", reply, err, id, want)
	}
}

func TestACallOverALimitIsRefusedAlone(t *testing.T) {
	table, _ := waitingWorker()
	e := serve(t, table, "admin")
	for _, c := range []struct{ token, call, want string }{
		{"", callText(7, "Version", `"`+strings.Repeat("x", 4*maxAnonymousMessage)+`"`), "limit of 16 KiB"},
		{e.Token, callText(7, "Session", strings.Repeat("[", 100)+strings.Repeat("]", 100)), "limit of 64 levels"},
		{e.Token, callText(7, "Session", strings.Repeat("0,", maxValues)+"0"), "limit of 1048576 values"},
		{e.Token, callText(7, strings.Repeat("x", 300), ""), "limit of 256 bytes"},
	} {
		caller := peerAt(e.Host, c.token)
		conn := rawSocket(t, caller)
		sendText(t, conn, c.call)
		expectReply(t, conn, 7, c.want)
		sendText(t, conn, callText(8, "NoSuchMethod", ""))
		expectReply(t, conn, 8, "not found")

		request, reply := httptest.NewRequest(http.MethodPost, Route, strings.NewReader(c.call)), httptest.NewRecorder()
		request.Header = caller.header()
		testServer(table).ServeHTTP(reply, request)
		if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), c.want) {
			t.Errorf("POST got %d %.200s, want %q", reply.Code, reply.Body, c.want)
		}
	}
}

func TestMalformedCallsRunNothing(t *testing.T) {
	for call, want := range map[string]string{
		callText(1, "Session", "1,"):                                       "-32700",
		callText(1, "Session", "")[:40]:                                    "-32700",
		`{"jsonrpc":"2.0","id":1,"method":"Filecoin.Session","params":{}}`: "not a list",
		callText(1, "Session", strings.Repeat("[", 20_000)):                "limit of 64 levels",
	} {
		request, reply := httptest.NewRequest(http.MethodPost, Route, strings.NewReader(call)), httptest.NewRecorder()
		request.Header = Header(tokenFor("admin"))
		testServer(sessionWorker()).ServeHTTP(reply, request)
		if !strings.Contains(reply.Body.String(), want) {
			t.Errorf("%.80s got %.200s, want %q", call, reply.Body, want)
		}
	}
}

func TestCallsOnOneSocketAreBounded(t *testing.T) {
	table, events := waitingWorker()
	conn := rawSocket(t, serve(t, table, "admin"))
	for id := range maxCalls + 1 {
		sendText(t, conn, callText(id, "WaitQuiet", ""))
	}
	expectReply(t, conn, maxCalls, "which is the limit")
	sendText(t, conn, `{"jsonrpc":"2.0","method":"xrpc.cancel","params":[5]}`)
	expectReply(t, conn, 5, "context canceled")
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}
	for range 2 * maxCalls { // every call ends with its socket
		<-events
	}
}

func TestSocketsWithoutATokenAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newLAN(t).serve("box:1", testServer(sessionWorker()))
		call := func(token string) error {
			_, err := dialWorker(t, peerAt("box:1", token)).Session(t.Context())
			return err
		}
		for range maxAnonymousSockets {
			_ = call("")
		}
		if err := call(""); err == nil || !strings.Contains(err.Error(), "which is the limit") {
			t.Errorf("one too many got %v", err)
		}
		if err := call(tokenFor("admin")); err != nil {
			t.Errorf("an admin got %v", err)
		}
		time.Sleep(anonymousLifetime + time.Second)
		if err := call(""); err == nil || !strings.Contains(err.Error(), "missing permission") {
			t.Errorf("a later one got %v", err)
		}
	})
}

func TestTheOutputOfA32GiBCommit1Passes(t *testing.T) {
	const size = 50_000_000
	client := dialWorker(t, serve(t, &testAPI{SealCommit2: func(_ context.Context, _ storiface.SectorRef, commit1 []byte) (storiface.CallID, error) {
		if len(commit1) != size {
			t.Errorf("got %d bytes", len(commit1))
		}
		return storiface.CallID{}, nil
	}}, "dispatch"))
	if _, err := client.SealCommit2(t.Context(), storiface.SectorRef{}, make([]byte, size)); err != nil {
		t.Error(err)
	}
}

func TestStockClientsAreServed(t *testing.T) {
	for _, scheme := range []string{"ws", "http"} {
		table, events := waitingWorker()
		e := serve(t, table, "admin")
		var client struct {
			Session   func(context.Context) (uuid.UUID, error)
			WaitQuiet func(context.Context) error
		}
		hangUp, err := jsonrpc.NewClient(t.Context(), scheme+"://"+e.Host+Route, "Filecoin", &client, e.header())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(hangUp)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-events; cancel() }()
		if err := client.WaitQuiet(ctx); err == nil || <-events != "ended" {
			t.Errorf("%s: a cancelled call got %v", scheme, err)
		}
		if session, err := client.Session(t.Context()); err != nil || session != testSession {
			t.Errorf("%s: got %v, %v", scheme, session, err)
		}
	}
}

type stockWorker struct{ *testAPI }

func (w stockWorker) Session(ctx context.Context) (uuid.UUID, error) { return w.testAPI.Session(ctx) }
func (w stockWorker) WaitQuiet(ctx context.Context) error            { return w.testAPI.WaitQuiet(ctx) }

func TestAStockServerIsCalled(t *testing.T) {
	table, events := waitingWorker()
	methods := jsonrpc.NewServer()
	methods.Register("Filecoin", stockWorker{table})
	server := httptest.NewServer(methods)
	defer server.Close()
	client := dialWorker(t, Peer{URL: server.URL})

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-events; cancel() }()
	if err := client.WaitQuiet(ctx); !errors.Is(err, context.Canceled) || <-events != "ended" {
		t.Errorf("a cancelled call got %v", err)
	}
	if _, err := client.Report(t.Context()); !errors.Is(err, ErrUnsupported) {
		t.Errorf("an extension got %v", err)
	}
	if session, err := client.Session(t.Context()); err != nil || session != testSession {
		t.Errorf("got %v, %v", session, err)
	}
}
