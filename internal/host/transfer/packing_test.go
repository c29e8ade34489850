package transfer

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.sent.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

func TestBlocksOfOneNodeAreNotSentUnlessAHostIsOlder(t *testing.T) {
	arbitrary := make([]byte, blockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(arbitrary)
	nearlyZeros := append(make([]byte, blockSize-1), 1)
	content := slices.Concat(make([]byte, 2*blockSize), arbitrary, bytes.Repeat(arbitrary[:nodeSize], blockSize/nodeSize), nearlyZeros, make([]byte, 1000))
	file, source := sectorfile.ID{Sector: sector, Type: sealed}, filepath.Join(t.TempDir(), "source")
	equal(t, nil, os.WriteFile(source, content, 0o644))

	for older, wholeBlocks := range map[bool]int64{false: 2, true: 5} {
		var sent atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if older && r.URL.Query().Get("send") == SendManifest {
				m, _ := manifestOf(file, source)
				w.Header().Set("Content-Type", manifestMediaType)
				_ = json.NewEncoder(w).Encode(m)
				return
			}
			equal(t, nil, ServeCopy(countingWriter{w, &sent}, r, file, source))
		}))
		c := copier{target: filepath.Join(t.TempDir(), "copy"), limit: int64(len(content))}
		equal(t, nil, c.run(t.Context(), []Source{{file, "a", server.URL}}))
		server.Close()
		copied, _ := os.ReadFile(c.target)
		equal(t, true, bytes.Equal(copied, content))
		equal(t, wholeBlocks, sent.Load()/blockSize)
	}
}
