package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

// namedMiner answers calls, streams and piece reads with its name.
func namedMiner(name string) *Server {
	table := &Miner{Version: func(context.Context) (Version, error) { return Version{Agent: name}, nil }}
	table.ComputeDataCid = func(_ context.Context, _ abi.UnpaddedPieceSize, data io.Reader) (abi.PieceInfo, error) {
		text, err := io.ReadAll(data)
		return abi.PieceInfo{Size: abi.PaddedPieceSize(len(text))}, err
	}
	server := NewServer(table, verifyTestToken)
	server.Handle(PieceRoute, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	return server
}

func threeMiners(t *testing.T) Endpoint {
	e, err := ParseEndpoint(tokenFor(t, "admin") + ":http://down:1,http://first:1,http://second:1")
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestClientsLeaveAFrozenMinerForTheStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, e := newLAN(t), threeMiners(t)
		first := network.serve("first:1", namedMiner("first"))
		network.serve("second:1", namedMiner("second"))
		client, hangUp := DialMiner(e)
		defer hangUp()

		for range 2 {
			if version, err := client.Version(t.Context()); err != nil || version.Agent != "first" {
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
		if took := time.Since(frozenAt); err != nil || version.Agent != "second" || took > 13*time.Second {
			t.Errorf("got %v, %v after %s", version, err, took)
		}

		if info, err := client.ComputeDataCid(t.Context(), 127, strings.NewReader("hello")); err != nil || info.Size != 5 {
			t.Errorf("a stream got %v, %v", info, err)
		}
		piece, err := e.ReadPiece(t.Context(), 1, 0)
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
		server := NewServer(&Miner{}, verifyTestToken)
		server.Handle(PieceRoute, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		first, start := newLAN(t).serve("first:1", server), time.Now()
		time.AfterFunc(time.Hour, func() { first.frozen.Store(true) })
		_, err := threeMiners(t).ReadPiece(t.Context(), 1, 0)
		if took := time.Since(start).Truncate(time.Minute); !errors.Is(err, ErrUnreachable) || took != time.Hour {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestFailureOfEveryAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, e := newLAN(t), threeMiners(t)
		if _, err := dialWorker(t, e).Version(t.Context()); !errors.Is(err, ErrUnreachable) || strings.Count(err.Error(), ":1: connection refused") != 3 {
			t.Errorf("with none up: %v", err)
		}
		network.serve("second:1", NewServer(&Miner{}, func(context.Context, string) ([]Permission, error) { return nil, errForged }))
		if _, err := dialWorker(t, e).Version(t.Context()); !errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrUnreachable) {
			t.Errorf("with one that refuses: %v", err)
		}
	})
}
