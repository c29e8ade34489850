package api

import (
	"context"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

func benchWorker(b *testing.B) Endpoint {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	table := sessionWorker()
	table.SealCommit2 = func(context.Context, storiface.SectorRef, []byte) (storiface.CallID, error) {
		return storiface.CallID{ID: testSession}, nil
	}
	table.ServeKeyed()
	// Both daemons remember a token, so its signature is not part of a call's cost.
	admit := func(context.Context, string) ([]Permission, error) { return lotusLadder, nil }
	go func() { _ = NewServer(table, admit).Serve(b.Context(), listener, time.Minute) }()
	return EndpointAt(listener.Addr().String(), "token")
}

// The benchmarks count the client and the server together.
func BenchmarkRoundTrip(b *testing.B) {
	for name, size := range map[string]int{"small": 32, "50MB": 50_000_000} {
		b.Run(name, func(b *testing.B) {
			client, hangUp := DialWorker(benchWorker(b))
			defer hangUp()
			sector, input := storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 1}}, make([]byte, size)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := client.SealCommit2(b.Context(), sector, input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	e := benchWorker(b)
	var clients []*Worker
	before := inUse()
	for b.Loop() {
		client, hangUp := DialWorker(e)
		b.Cleanup(hangUp)
		if _, err := client.Session(b.Context()); err != nil {
			b.Fatal(err)
		}
		clients = append(clients, client)
	}
	b.ReportMetric((inUse()-before)/float64(len(clients)), "B/connection")
	runtime.KeepAlive(clients)
}

// A miner sends C1's output to a worker of ours in this way.
func BenchmarkKeyedCommit2(b *testing.B) {
	client, hangUp := DialWorker(benchWorker(b))
	defer hangUp()
	keyed, input := client.Keyed(testSession), make([]byte, 50_000_000)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := keyed.SealCommit2(b.Context(), storiface.SectorRef{}, input); err != nil {
			b.Fatal(err)
		}
	}
}
