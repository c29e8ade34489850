//go:build ffi

package ffi

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/piece"
)

func TestPiecesMatchTheLibrarys(t *testing.T) {
	const sector = 8 << 20
	dir := t.TempDir()
	ours := filepath.Join(dir, "ours")
	theirs, err := os.Create(filepath.Join(dir, "theirs"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = theirs.Close() }()

	random := rand.NewChaCha8([32]byte{})
	var existing []abi.UnpaddedPieceSize
	var plain []byte
	for _, size := range []abi.UnpaddedPieceSize{127 << 14, 127 << 10, 254, 127, 127} {
		data := make([]byte, size)
		_, _ = random.Read(data)
		_, _, want, err := ffi.WriteWithAlignment(abi.RegisteredSealProof_StackedDrg8MiBV1_1, fileOf(t, data), size, theirs, existing)
		if err != nil {
			t.Fatal(err)
		}
		got, err := piece.Add(ours, sector, existing, size, bytes.NewReader(data))
		if err != nil || got.PieceCID != want {
			t.Fatalf("%d bytes: got %v, %v; want %s", size, got, err, want)
		}
		existing, plain = append(existing, size), append(plain, data...)
	}

	want, _ := os.ReadFile(theirs.Name())
	if got, err := os.ReadFile(ours); err != nil || !bytes.HasPrefix(got, want) {
		t.Errorf("our padded data differs from the library's (error %v)", err)
	}
	if got, err := io.ReadAll(piece.Unpad(bytes.NewReader(want))); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("the library's data does not unpad to the original (error %v)", err)
	}
}

func fileOf(t *testing.T, data []byte) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "piece")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}
