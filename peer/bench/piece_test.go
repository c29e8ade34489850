package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	pieceRounds = 3
	pieceCap    = 25 * time.Second
)

// A pieceWorker is the only worker of its miner, which streams data to it.
type pieceWorker struct {
	t      *testing.T
	site   *rig.Site
	miner  *lotusminer.Miner
	daemon rig.Daemon
	data   []byte

	sectors    abi.SectorNumber
	pieces     map[abi.PieceInfo]bool
	peakMemory int
}

func measurePieces(t *testing.T, results *table) {
	data := rig.NewSite(t).File("data", int(abi.PaddedPieceSize(largeSector).Unpadded()))
	pieces := map[abi.PieceInfo]bool{}
	start := func(program rig.Program) *pieceWorker {
		site := rig.NewSite(t)
		miner := lotusminer.Start(t, site, largeSector)
		w := &pieceWorker{t: t, site: site, miner: miner, daemon: site.StartWorker(program, "box", miner.Info()), data: data, pieces: pieces}
		_, err := miner.DataCid(site.Context(), 127, bytes.NewReader(data[:127])) // waits out the scheduler's first pause
		rig.Must(t, err)
		return w
	}
	ours, stock := start(rig.Worker), start(rig.LotusWorker)

	times, rounds := inTurns(pieceRounds, capped(pieceCap), ours.addPiece, stock.addPiece, ours.dataCid, stock.dataCid)
	if len(pieces) != 1 {
		t.Fatalf("the same data gave different pieces: %v", pieces)
	}
	for i, task := range []string{"AddPiece", "data-cid"} {
		ratio := times[2*i+1].Seconds() / times[2*i].Seconds()
		results.add(row{task, speed(len(data), times[2*i]), "lotus-worker " + speed(len(data), times[2*i+1]), ratio, "≥ 1", verdictOf(ratio >= 1)})
	}
	const bound = int(largeSector) / 2
	results.add(row{"peak memory, with children", fmt.Sprintf("%d MiB", ours.peakMemory/mib), fmt.Sprintf("lotus-worker %d MiB", stock.peakMemory/mib),
		float64(ours.peakMemory) / float64(stock.peakMemory), fmt.Sprintf("< %d MiB", bound/mib), verdictOf(ours.peakMemory < bound)})
	results.noteRounds(rounds, pieceRounds)
}

func (w *pieceWorker) addPiece() time.Duration {
	w.sectors++
	sector := largeRef(w.sectors)
	defer func() { rig.Must(w.t, w.miner.Remove(w.site.Context(), sector)) }()
	return w.measure(func() (abi.PieceInfo, error) {
		return w.miner.AddPiece(w.site.Context(), sector, nil, abi.UnpaddedPieceSize(len(w.data)), bytes.NewReader(w.data))
	})
}

func (w *pieceWorker) dataCid() time.Duration {
	return w.measure(func() (abi.PieceInfo, error) {
		return w.miner.DataCid(w.site.Context(), abi.UnpaddedPieceSize(len(w.data)), bytes.NewReader(w.data))
	})
}

// measure times a call, and samples the worker's memory meanwhile.
func (w *pieceWorker) measure(call func() (abi.PieceInfo, error)) time.Duration {
	var piece abi.PieceInfo
	var err error
	took := make(chan time.Duration)
	go func() { took <- timed(func() { piece, err = call() }) }()
	for samples := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-samples:
			w.peakMemory = max(w.peakMemory, residentBytes(strconv.Itoa(w.daemon.PID())))
		case duration := <-took:
			rig.Must(w.t, err)
			w.pieces[piece] = true
			return duration
		}
	}
}

// residentBytes sums a process and its descendants. One that has just ended counts for nothing.
func residentBytes(pid string) int {
	var size, resident int
	statm, _ := os.ReadFile(filepath.Join("/proc", pid, "statm"))
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	total := resident * os.Getpagesize()
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task", "*", "children"))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += residentBytes(child)
		}
	}
	return total
}
