package piece

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	commp "github.com/filecoin-project/go-fil-commp-hashhash"
	"github.com/filecoin-project/go-state-types/abi"
	"go.uber.org/goleak"
)

// These were computed by Lotus.
const (
	helloCID     = "baga6ea4seaqfj7zrbb6q2hxmujslf6yo7ticj5tvto2wa23rhmw27cllg57dcfq"
	halfOnesCID  = "baga6ea4seaqhhrcgfdoiraoobqgpgfisio5ezuyh7ntwuci6hpk6jfbbfjtlgmy"
	halfZerosCID = "baga6ea4seaqb66wjlfkrbye6uqoemcyxmqylwmrm235uclwfpsyx3ge2imidoly"
	allZerosCID  = "baga6ea4seaqpy7usqklokfx2vxuynmupslkeutzexe2uqurdg5vhtebhxqmpqmy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ones(length int) io.Reader { return bytes.NewReader(bytes.Repeat([]byte{0xff}, length)) }

func TestCommitMatchesLotus(t *testing.T) {
	for name, test := range map[string]struct {
		data io.Reader
		size abi.UnpaddedPieceSize
		want string
	}{
		"short":          {strings.NewReader("hello"), 127, helloCID},
		"exact":          {ones(1016), 1016, halfOnesCID},
		"long":           {ones(5000), 1016, halfOnesCID},
		"empty":          {strings.NewReader(""), 1016, halfZerosCID},
		"streamed zeros": {bytes.NewReader(make([]byte, 300)), 2032, allZerosCID},
		"counted zeros":  {Zeros(2032), 2032, allZerosCID},
	} {
		got, err := Commit(test.data, test.size)
		if err != nil || got.PieceCID.String() != test.want || got.Size != test.size.Padded() {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, test.want)
		}
	}
}

func TestCommitMatchesTheReferenceAcrossChunks(t *testing.T) {
	const chunk, size = blocksPerChunk * plainBlock, 8 * blocksPerChunk * plainBlock
	data := randomBytes(3*chunk + 1)
	for _, length := range []int{chunk - 1, chunk, 2*chunk + 1, 3*chunk + 1} {
		var reference commp.Calc
		_, _ = reference.Write(data[:length])
		want, hashed, err := reference.Digest()
		if err == nil {
			want, err = commp.PadCommP(want, hashed, uint64(abi.UnpaddedPieceSize(size).Padded()))
		}
		if err != nil {
			t.Fatal(err)
		}
		got, err := Commit(iotest.DataErrReader(bytes.NewReader(data[:length])), size)
		if err != nil || !bytes.HasSuffix(got.PieceCID.Bytes(), want) {
			t.Errorf("%d bytes: got %v, %v; want the root %x", length, got, err, want)
		}
	}
}

func TestCommitRefusesBadSizes(t *testing.T) {
	for size, want := range map[abi.UnpaddedPieceSize]string{0: "not a piece size", 1024: "not a piece size", 127 << 30: "64 GiB"} {
		_, err := Commit(ones(1), size)
		wantError(t, err, want)
	}
}

func TestCommitReportsABrokenStream(t *testing.T) {
	broken := io.ErrUnexpectedEOF // as from a cut connection
	for _, length := range []int{0, 3, 100_000} {
		if _, err := Commit(io.MultiReader(ones(length), iotest.ErrReader(broken)), 127<<10); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: got %v", length, err)
		}
	}
}

func TestZerosAreCountedUntilRead(t *testing.T) {
	zeros := Zeros(300)
	if count, ok := ZeroCount(zeros); !ok || count != 300 {
		t.Errorf("unread: got %d, %t", count, ok)
	}
	if err := iotest.TestReader(zeros, make([]byte, 300)); err != nil {
		t.Error(err)
	}
	if _, ok := ZeroCount(zeros); ok {
		t.Error("zeros that were read are still counted")
	}
}
