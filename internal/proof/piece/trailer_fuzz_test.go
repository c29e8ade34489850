package piece

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// A file whose trailer is accepted must be able to take a piece.
func FuzzTrailer(f *testing.F) {
	const sector = 2 << 10
	f.Add([]byte{})
	f.Add([]byte{0x04, 0x10, 0x02})
	path := filepath.Join(f.TempDir(), "unsealed")
	f.Fuzz(func(t *testing.T, runs []byte) {
		content := binary.LittleEndian.AppendUint32(append(make([]byte, sector), runs...), uint32(len(runs)))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := openUnsealed(path, sector, os.O_RDWR)
		if err != nil {
			return
		}
		defer file.Close()
		if err := file.markPresent(span{128, 128}); err != nil {
			t.Fatal(err)
		}
		if held, err := Holds(path, sector, 127, 127); !held || err != nil {
			t.Errorf("got %t, %v", held, err)
		}
	})
}
