//go:build ffi

package ffi

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkSumLayer gives the processor's share of comparing a layer, which here is in memory.
func BenchmarkSumLayer(b *testing.B) {
	const size = 512 << 20
	layer := filepath.Join(b.TempDir(), "layer")
	if err := os.WriteFile(layer, bytes.Repeat([]byte{1}, size), 0o600); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(size)
	for b.Loop() {
		if _, err := sumLayer(layer); err != nil {
			b.Fatal(err)
		}
	}
}
