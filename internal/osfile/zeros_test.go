package osfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestStartsWithZeros(t *testing.T) {
	const length = 3 * zerosReadSize
	for name, c := range map[string]struct {
		offset  int64
		written []byte
		want    bool
	}{
		"an empty file":              {0, nil, true},
		"zeros that end early":       {0, make([]byte, zerosReadSize+1), true},
		"a hole and a trailer":       {length, []byte{1}, true},
		"zeros and a trailer":        {0, append(make([]byte, length), 1), true},
		"data at the start":          {0, []byte{1}, false},
		"data at the end of a hole":  {length - 1, []byte{1}, false},
		"data at the end of zeros":   {0, append(make([]byte, length-1), 1), false},
		"data that ends a short one": {0, []byte{0, 0, 1}, false},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "file"))
		if err == nil {
			_, err = file.WriteAt(c.written, c.offset)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := StartsWithZeros(t.Context(), file, length); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
		_ = file.Close()
	}
}
