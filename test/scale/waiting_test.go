//go:build ffi

package scale

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
)

var rounds = flag.Int("rounds", 5, "how many turns each side gets in BenchmarkWaitingPieces and BenchmarkGateway")

// BenchmarkWaitingPieces compares a saturated miner's starts without pieces, with 100,000 that wait, and
// with one more arriving each second, which has the miner pack them all again. Each turn has a new miner.
func BenchmarkWaitingPieces(b *testing.B) {
	program := buildProgram(b, "miner")
	for round := range *rounds {
		for _, load := range []pieceLoad{{"none", 0, 0}, {"waiting", 100_000, 0}, {"arriving", 100_000, 1}} {
			b.Run(fmt.Sprintf("round=%d/pieces=%s", round+1, load.name), func(b *testing.B) { measureStarts(b, program, load) })
		}
	}
}

type pieceLoad struct {
	name               string
	waiting, perSecond int
}

func measureStarts(b *testing.B, program string, load pieceLoad) {
	const workers, sectors, seconds = 100, 20_000, 8
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.Errorf("%s was fetched, although its piece was to wait", r.URL)
	}))
	defer web.Close()
	m := startMiner(b, program, "--sector-size", "8MiB")
	m.addTinyPieces(web.URL+"/first", load.waiting)
	f := m.attachFleet(workers, 1, 0)
	m.pledge(sectors)
	time.Sleep(warmUp)

	began, startsBefore, cpuBefore := time.Now(), f.starts.Load(), m.cpuTime()
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { m.saveProfile("cpu-"+load.name, fmt.Sprint("profile?seconds=", seconds)) })
	ticks := time.Tick(time.Second)
	for second := range seconds {
		m.addTinyPieces(fmt.Sprint(web.URL, "/", second), load.perSecond)
		<-ticks
	}
	starts, cpu := float64(f.starts.Load()-startsBefore), m.cpuTime()-cpuBefore
	b.ReportMetric(starts/time.Since(began).Seconds(), "starts/s")
	b.ReportMetric(milliseconds(cpu)/starts, "cpu-ms/start")
	b.ReportMetric(m.peakMiB(), "peak-MiB")
	b.ReportMetric(0, "ns/op")

	must(b, f.firstFault())
	summary, err := m.PieceSummary(b.Context())
	if must(b, err); summary.States[api.PieceWaiting] != load.waiting+seconds*load.perSecond {
		b.Fatalf("not all pieces wait: %v", summary.States)
	}
	if f.starts.Load() > 3*(sectors-workers) {
		b.Fatal("the queue of sectors ran out")
	}
}

// addTinyPieces adds URLs whose pieces wait for larger ones: the 4,096 that a sector can hold fill only 512 KiB of it.
func (m *miner) addTinyPieces(baseURL string, count int) {
	for first := 0; first < count; first += api.MaxPieceBatch {
		requests := make([]api.PieceRequest, min(api.MaxPieceBatch, count-first))
		for i := range requests {
			requests[i] = api.PieceRequest{URL: fmt.Sprintf("%s/%d.car", baseURL, first+i), Size: 127}
		}
		_, err := m.PieceAdd(m.b.Context(), requests)
		must(m.b, err)
	}
}
