package lotus

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestC1sOutputIsStreamedOutOfACallback(t *testing.T) {
	for _, size := range []int{0, 1, 100, 8 << 20} {
		want := Commit2Request{Sector: abi.SectorID{Miner: 1000, Number: 7}, ProofType: 8, Commit1Out: make([]byte, size)}
		_, _ = rand.NewChaCha8([32]byte{}).Read(want.Commit1Out)
		body, _ := json.Marshal(want)
		output := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := ReadCommit2Request(bytes.NewReader(body), output)
		runtime.ReadMemStats(&after)
		if err != nil || got.Sector != want.Sector || got.ProofType != want.ProofType || !bytes.Equal(output.Bytes(), want.Commit1Out) {
			t.Errorf("%d bytes: got %+v and %d bytes (%v)", size, got, output.Len(), err)
		}
		if held := after.TotalAlloc - before.TotalAlloc; held > 1<<20 {
			t.Errorf("%d bytes took %d of memory", size, held)
		}
		if _, err := ReadCommit2Request(bytes.NewReader(body[:len(body)-3]), io.Discard); err == nil {
			t.Errorf("%d bytes: a body that was cut passed", size)
		}
	}
}
