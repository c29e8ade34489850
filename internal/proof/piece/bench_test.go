package piece

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

const benchSector = 512 << 20

var benchSize = abi.PaddedPieceSize(benchSector).Unpadded()

// A cycle repeats its bytes for ever, so that a benchmark's input takes no memory.
type cycle []byte

func (c cycle) Read(p []byte) (int, error) { return copy(p, c), nil }

func benchData() io.Reader { return cycle(randomBytes(64 << 10)) }

func BenchmarkCommit(b *testing.B) {
	b.SetBytes(int64(benchSize))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Commit(benchData(), benchSize); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	b.SetBytes(int64(benchSize))
	b.ReportAllocs()
	name := filepath.Join(b.TempDir(), "unsealed")
	for b.Loop() {
		if _, err := Add(name, benchSector, nil, benchSize, benchData()); err != nil {
			b.Fatal(err)
		}
	}
}
