package units

import (
	"math"
	"testing"
)

func FuzzParseBytes(f *testing.F) {
	for _, seed := range []string{"2048", "56GiB", "'1.5 g'", ".5k"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseBytes(text)
		if err != nil || size > math.MaxInt64/2 { // the largest sizes round up to too large a one
			return
		}
		again, err := ParseBytes(Bytes(size))
		if err != nil || math.Abs(float64(again)-float64(size)) > float64(size)/100 {
			t.Errorf("%d is printed as %s, and read back as %d, %v", size, Bytes(size), again, err)
		}
	})
}
