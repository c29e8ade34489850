package rpc

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// namedMiner answers calls, streams and piece reads with its name.
func namedMiner(name string) *Server {
	table := &testAPI{Version: func(context.Context) (string, error) { return name, nil }}
	table.CountBytes = func(_ context.Context, data io.Reader) (int, error) {
		text, err := io.ReadAll(data)
		return len(text), err
	}
	server := testServer(table)
	server.Handle("/piece", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	return server
}

func threeMiners() []Peer {
	token := tokenFor("admin")
	return []Peer{peerAt("down:1", token), peerAt("first:1", token), peerAt("second:1", token)}
}

func TestClientsLeaveAFrozenMinerForTheStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, peers := newLAN(t), threeMiners()
		first := network.serve("first:1", namedMiner("first"))
		network.serve("second:1", namedMiner("second"))
		client := dialWorker(t, peers...)

		for range 2 {
			if version, err := client.Version(t.Context()); err != nil || version != "first" {
				t.Fatalf("got %v, %v", version, err)
			}
			time.Sleep(time.Hour) // idleness is not silence
		}
		first.frozen.Store(true)
		frozenAt := time.Now()
		if _, err := client.Version(t.Context()); !errors.Is(err, ErrUnreachable) {
			t.Errorf("the call that met the frozen miner got %v", err)
		}
		version, err := client.Version(t.Context())
		if took := time.Since(frozenAt); err != nil || version != "second" || took > 13*time.Second {
			t.Errorf("got %v, %v after %s", version, err, took)
		}

		if size, err := client.CountBytes(t.Context(), strings.NewReader("hello")); err != nil || size != 5 {
			t.Errorf("a stream got %v, %v", size, err)
		}
		piece, err := Get(t.Context(), peers, "/piece")
		if err != nil {
			t.Fatal(err)
		}
		defer piece.Close()
		if text, err := io.ReadAll(piece); err != nil || string(text) != "second" {
			t.Errorf("a piece read got %q, %v", text, err)
		}
	})
}

func TestAReadWaitsForASlowMinerButNotAFrozenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testServer(&testAPI{})
		server.Handle("/piece", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		first, start := newLAN(t).serve("first:1", server), time.Now()
		time.AfterFunc(time.Hour, func() { first.frozen.Store(true) })
		_, err := Get(t.Context(), threeMiners(), "/piece")
		if took := time.Since(start).Truncate(time.Minute); !errors.Is(err, ErrUnreachable) || took != time.Hour {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestFailureOfEveryAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, peers := newLAN(t), threeMiners()
		if _, err := dialWorker(t, peers...).Version(t.Context()); !errors.Is(err, ErrUnreachable) || strings.Count(err.Error(), ":1: connection refused") != 3 {
			t.Errorf("with none up: %v", err)
		}
		network.serve("second:1", NewServer(&testAPI{}, func(context.Context, string) (Role, error) { return RoleAnyone, errForged }, alwaysReady))
		if _, err := dialWorker(t, peers...).Version(t.Context()); !errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrUnreachable) {
			t.Errorf("with one that refuses: %v", err)
		}
	})
}
