package piece

import (
	"bytes"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

type sizes = []abi.UnpaddedPieceSize

// The trailers that Lotus writes for a 2 KiB sector.
const (
	emptyTrailer      = "00000000"
	firstHalfTrailer  = "04100103000000"
	secondHalfTrailer = "001001400405000000"
	fullTrailer       = "04100203000000"
)

func mustAdd(t *testing.T, path string, existing sizes, data io.Reader) string {
	t.Helper()
	info, err := Add(path, 2048, existing, 1016, data)
	if err != nil {
		t.Fatal(err)
	}
	return info.PieceCID.String()
}

func halfFull(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "unsealed")
	if got := mustAdd(t, path, nil, ones(1016)); got != halfOnesCID {
		t.Fatalf("got CID %s, want %s", got, halfOnesCID)
	}
	return path
}

// wantFile checks that each half of a sector repeats one byte, and its trailer.
func wantFile(t *testing.T, path string, first, second byte, trailer string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := pad(nil, append(bytes.Repeat([]byte{first}, 1016), bytes.Repeat([]byte{second}, 1016)...))
	if !bytes.Equal(content[:2048], want) {
		t.Errorf("got data %x", content[:2048])
	}
	if got := hex.EncodeToString(content[2048:]); got != trailer {
		t.Errorf("got trailer %s, want %s", got, trailer)
	}
}

func TestAddWritesLotussFormat(t *testing.T) {
	path := halfFull(t)
	wantFile(t, path, 0xff, 0, firstHalfTrailer)
	mustAdd(t, path, sizes{1016}, ones(1016))
	wantFile(t, path, 0xff, 0xff, fullTrailer)
}

func TestFirstPieceStartsANewFile(t *testing.T) {
	path := halfFull(t)
	mustAdd(t, path, sizes{1016}, ones(1016))
	mustAdd(t, path, nil, Zeros(1016))
	wantFile(t, path, 0, 0, firstHalfTrailer)
}

func TestZerosReplaceAnEarlierAttempt(t *testing.T) {
	path := halfFull(t)
	mustAdd(t, path, sizes{1016}, ones(1016))
	if got := mustAdd(t, path, sizes{1016}, Zeros(1016)); got != halfZerosCID {
		t.Errorf("got CID %s, want %s", got, halfZerosCID)
	}
	wantFile(t, path, 0xff, 0, fullTrailer)
}

func TestZerosTakeNoSpace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "unsealed")
	if _, err := Add(path, 32<<30, nil, 127<<28, Zeros(127<<28)); err != nil {
		t.Fatal(err)
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Size < 32<<30 || stat.Blocks*512 > 4<<20 {
		t.Errorf("got %d bytes in %d blocks, error %v", stat.Size, stat.Blocks, err)
	}
}

func TestRefusedPiecesChangeNothing(t *testing.T) {
	path := halfFull(t)
	for _, test := range []struct {
		existing sizes
		size     abi.UnpaddedPieceSize
		data     io.Reader
		want     string
	}{
		{nil, 1000, ones(1000), "not a piece size"},
		{sizes{1000}, 127, ones(127), "an existing piece"},
		{nil, 4064, ones(4064), "does not fit"},
		{sizes{1016, 1016}, 127, ones(127), "does not fit"},
		{sizes{127}, 254, ones(254), "cannot start at offset 128"},
		{sizes{1016, 508}, 508, ones(508), "lacks some of the existing pieces"},
		{sizes{1016}, 1016, ones(1015), "ended after 1015 of the piece's 1016 bytes"},
		{nil, 1016, Zeros(5), "ended after 5"},
	} {
		_, err := Add(path, 2048, test.existing, test.size, test.data)
		wantError(t, err, test.want)
		wantFile(t, path, 0xff, 0, firstHalfTrailer)
	}
}

func TestShortFirstPieceLeavesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "unsealed")
	_, err := Add(path, 2048, nil, 1016, ones(0))
	wantError(t, err, "ended after 0")
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the file is there: %v", err)
	}
}

func TestTrimKeepsOnlyTheRanges(t *testing.T) {
	path := halfFull(t)
	mustAdd(t, path, sizes{1016}, ones(1016))
	wantError(t, Trim(path, 2048, []storiface.Range{{Offset: 2000, Size: 127}}), "outside the sector")
	wantFile(t, path, 0xff, 0xff, fullTrailer)

	// Unordered, overlapping, and not on block boundaries.
	if err := Trim(path, 2048, []storiface.Range{{Offset: 1500, Size: 530}, {Offset: 1020, Size: 600}}); err != nil {
		t.Fatal(err)
	}
	wantFile(t, path, 0, 0xff, secondHalfTrailer)
	if err := Trim(path, 2048, nil); err != nil {
		t.Fatal(err)
	}
	wantFile(t, path, 0, 0, emptyTrailer)
}

func TestHolds(t *testing.T) {
	for _, test := range []struct {
		trailer      string
		offset, size abi.UnpaddedPieceSize
		want         bool
		wantError    string
	}{
		{trailer: "", size: 2032, want: true},
		{trailer: emptyTrailer, size: 127},
		{trailer: firstHalfTrailer, size: 1016, want: true},
		{trailer: firstHalfTrailer, size: 1017},
		{trailer: secondHalfTrailer, offset: 1016, size: 1016, want: true},
		{trailer: secondHalfTrailer, offset: 1015, size: 2},
		{trailer: fullTrailer, offset: 1, size: 1<<64 - 1, wantError: "outside the sector"},
		{trailer: "0000", size: 127, wantError: "it has 2050 bytes"},
		{trailer: "04100209000000", size: 127, wantError: "wrong length"},
		{trailer: "ff01000000", size: 127, wantError: "not the unsealed file"},
	} {
		path := filepath.Join(t.TempDir(), "unsealed")
		trailer, _ := hex.DecodeString(test.trailer)
		if err := os.WriteFile(path, append(make([]byte, 2048), trailer...), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Holds(path, 2048, test.offset, test.size)
		if test.wantError != "" {
			wantError(t, err, test.wantError)
		} else if err != nil || got != test.want {
			t.Errorf("%+v: got %t, %v", test, got, err)
		}
	}
}
