package parents

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"runtime"
)

// chunkNodes makes a chunk of 896 KiB.
const chunkNodes = 1 << 14

// Generate writes the graph's file, and returns its digest. Chunks are computed
// on all cores, and written in order.
func (g Graph) Generate(file io.Writer) (digest string, err error) {
	e := g.expander()
	chunks := make(chan chan []byte, runtime.GOMAXPROCS(0))
	failed := make(chan struct{})
	defer close(failed)
	go func() {
		defer close(chunks)
		for first := uint64(0); first < g.nodes; first += chunkNodes {
			chunk := make(chan []byte, 1)
			select {
			case chunks <- chunk:
				go func() { chunk <- e.entries(first, min(first+chunkNodes, g.nodes)) }()
			case <-failed:
				return
			}
		}
	}()

	hash := sha256.New()
	out := io.MultiWriter(file, hash)
	for chunk := range chunks {
		if _, err := out.Write(<-chunk); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
