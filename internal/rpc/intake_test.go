package rpc

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// commitTaking is a worker whose SealCommit2 runs a function.
func commitTaking(run func()) *testAPI {
	table := sessionWorker()
	table.SealCommit2 = func(context.Context, storiface.SectorRef, []byte) (storiface.CallID, error) {
		run()
		return storiface.CallID{}, nil
	}
	return table
}

// commitText is a call of exactly the given size.
func commitText(size int) string {
	call := callText(7, "SealCommit2", `{},""`)
	return strings.Replace(call, `{},`, `{},`+strings.Repeat(" ", size-len(call)), 1)
}

func post(server *Server, role, call string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodPost, Route, strings.NewReader(call)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+tokenFor(role))
	server.ServeHTTP(reply, request)
	return reply
}

func TestARoleCanBeHeldToSmallCalls(t *testing.T) {
	server := testServer(commitTaking(func() {}))
	server.AllowOnlySmallCalls("dispatch")
	listener := httptest.NewServer(server)
	defer listener.Close()
	for _, c := range []struct {
		role string
		size int
		want string
	}{{"dispatch", 64 << 10, `"result"`}, {"dispatch", 64<<10 + 1, "limit of 64 KiB"}, {"admin", 64<<10 + 1, `"result"`}} {
		if reply := post(server, c.role, commitText(c.size)); !strings.Contains(reply.Body.String(), c.want) {
			t.Errorf("%+v: POST got %.200s", c, reply.Body)
		}
		conn := rawSocket(t, peerAt(listener.Listener.Addr().String(), tokenFor(c.role)))
		sendText(t, conn, commitText(c.size))
		expectReply(t, conn, 7, c.want)
	}
}

// go-jsonrpc would copy the rest several times.
func TestOnlyAListOfParametersMayBeLarge(t *testing.T) {
	server, padding := testServer(commitTaking(func() {})), strings.Repeat("A", mediumMessage)
	for name, call := range map[string]string{
		"a batch":          "[" + commitText(mediumMessage) + "]",
		"named parameters": `{"jsonrpc":"2.0","id":1,"method":"Filecoin.Session","params":{"a":"` + padding + `"}}`,
		"another member":   `{"jsonrpc":"2.0","id":1,"method":"Filecoin.Session","params":[],"meta":{"a":"` + padding + `"}}`,
		"a malformed call": callText(1, "Session", `"`+padding),
	} {
		if reply := post(server, "admin", call); !strings.Contains(reply.Body.String(), "limit of 4") {
			t.Errorf("%s: got %.200s", name, reply.Body)
		}
	}
}

func TestLargerCallsTakeTurns(t *testing.T) {
	for size, turns := range map[int]int32{smallMessage: maxMediumCalls, mediumMessage: maxLargeCalls} {
		synctest.Test(t, func(t *testing.T) {
			var begun atomic.Int32
			finish := make(chan struct{})
			newLAN(t).serve("box:1", testServer(commitTaking(func() { begun.Add(1); <-finish })))
			var callers sync.WaitGroup
			for range turns + 1 {
				client := dialWorker(t, peerAt("box:1", tokenFor("admin")))
				callers.Go(func() {
					if _, err := client.SealCommit2(t.Context(), storiface.SectorRef{}, make([]byte, size)); err != nil {
						t.Errorf("a call of %d bytes: %v", size, err)
					}
				})
			}
			// That is far longer than a client bears with a silent server.
			time.Sleep(10 * time.Minute)
			if begun.Load() != turns {
				t.Errorf("%d calls of %d bytes run at once, want %d", begun.Load(), size, turns)
			}
			if _, err := dialWorker(t, peerAt("box:1", tokenFor("admin"))).Session(t.Context()); err != nil {
				t.Errorf("a small call meanwhile: %v", err)
			}
			close(finish)
			if callers.Wait(); begun.Load() != turns+1 {
				t.Errorf("%d calls ran, want %d", begun.Load(), turns+1)
			}
		})
	}
}

// beginPost sends a large call, but for its last bytes.
func beginPost(t *testing.T, left int) (conn net.Conn, rest string) {
	t.Helper()
	call := commitText(2*mediumMessage + left)
	conn, err := dialTCP(t.Context(), "tcp", "box:1")
	if err == nil {
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", Route, tokenFor("admin"), len(call), call[:len(call)-left])
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn, call[len(call)-left:]
}

func TestAStalledSenderLosesItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newLAN(t).serve("box:1", testServer(commitTaking(func() {})))
		start := time.Now()
		stalled, _ := beginPost(t, 1)
		trickling, rest := beginPost(t, paceBytes)
		go func() {
			for err := error(nil); err == nil; rest = rest[1:] {
				select {
				case <-time.After(time.Second):
					_, err = io.WriteString(trickling, rest[:1])
				case <-t.Context().Done():
					return
				}
			}
		}()
		_, err := dialWorker(t, peerAt("box:1", tokenFor("admin"))).SealCommit2(t.Context(), storiface.SectorRef{}, make([]byte, mediumMessage))
		if waited := time.Since(start); err != nil || waited != paceTime {
			t.Errorf("the next call got %v after %s, want its turn after %s", err, waited, paceTime)
		}
		for _, conn := range []net.Conn{stalled, trickling} {
			if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "400 Bad Request") {
				t.Errorf("got %q", reply)
			}
		}
	})
}

func TestASlowSenderKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newLAN(t).serve("box:1", testServer(commitTaking(func() {})))
		conn, rest := beginPost(t, 10*paceBytes)
		for ; rest != ""; rest = rest[paceBytes/4:] {
			time.Sleep(paceTime / 6)
			if _, err := io.WriteString(conn, rest[:paceBytes/4]); err != nil {
				t.Fatal(err)
			}
		}
		if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), `"result"`) {
			t.Errorf("got %q", reply)
		}
	})
}
