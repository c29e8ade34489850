package piece

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzTrailer(f *testing.F) {
	for _, trailer := range []string{"", "\x00\x00\x00\x00", "\x04\x10\x01\x03\x00\x00\x00", "\x04\x10\x02\x03\x00\x00\x00", "\xff\xff\xff\xff"} {
		f.Add([]byte(trailer))
	}
	name := filepath.Join(f.TempDir(), "unsealed")
	f.Fuzz(func(t *testing.T, trailer []byte) {
		if err := os.WriteFile(name, append(make([]byte, 2048), trailer...), 0o644); err != nil {
			t.Fatal(err)
		}
		whole, err := Holds(name, 2048, 0, 2032)
		if err != nil {
			return
		}
		first, firstErr := Holds(name, 2048, 0, 1016)
		second, secondErr := Holds(name, 2048, 1016, 1016)
		if firstErr != nil || secondErr != nil || whole != (first && second) {
			t.Errorf("the whole is held: %t; its halves: %t, %v and %t, %v", whole, first, firstErr, second, secondErr)
		}
	})
}
