package piece

import (
	"math"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestSizeFor(t *testing.T) {
	for length, want := range map[int64]abi.PaddedPieceSize{
		0: 128, 1: 128, 127: 128, 128: 256, 254: 256, 255: 512, 2032: 2048, 2033: 4096, 127 << 28: 32 << 30,
	} {
		if got := SizeFor(length); got != want {
			t.Errorf("SizeFor(%d) = %d, want %d", length, got, want)
		}
	}
}

func TestLayout(t *testing.T) {
	for _, test := range []struct {
		lengths []int64
		want    []Slot
	}{
		{nil, []Slot{{0, 2048, Filler}}},
		{[]int64{2032}, []Slot{{0, 2048, 0}}},
		{[]int64{5, 300}, []Slot{{0, 128, 0}, {128, 128, Filler}, {256, 256, Filler}, {512, 512, 1}, {1024, 1024, Filler}}},
	} {
		got, err := Layout(2048, test.lengths)
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("Layout(%v): %v\n%s", test.lengths, err, diff)
		}
	}
}

func TestLayoutSaysWhatWouldFit(t *testing.T) {
	for want, lengths := range map[string][]int64{
		"the file is empty": {0},
		"it has 2033 bytes, and a sector of 2 KiB holds at most 2032": {2033},
		"file 2 of 2 is too large":                                    {1, math.MaxInt64},
		"leave room for 1016":                                         {1, 1017},
		"the files before it fill the ":                               {1, 600, 1},
	} {
		_, err := Layout(2048, lengths)
		wantError(t, err, want)
	}
}

func TestLayoutCoversTheSectorWithAlignedPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const sector = 1 << 20
		lengths := rapid.SliceOfN(rapid.Int64Range(1, 50_000), 0, 8).Draw(t, "lengths")
		slots, err := Layout(sector, lengths)
		if err != nil {
			t.Fatal(err)
		}
		var end abi.PaddedPieceSize
		files := 0
		for _, slot := range slots {
			if slot.Offset != end || slot.Size.Validate() != nil || slot.Offset%slot.Size != 0 {
				t.Fatalf("slot %+v follows offset %d", slot, end)
			}
			end += slot.Size
			if slot.File == files && slot.Size == SizeFor(lengths[files]) {
				files++
			}
		}
		if end != sector || files != len(lengths) {
			t.Fatalf("%v covers %d bytes and %d files", slots, end, files)
		}
	})
}
