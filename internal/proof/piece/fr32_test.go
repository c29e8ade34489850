package piece

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func randomBytes(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestPadInsertsTwoZeroBitsAfterEvery254(t *testing.T) {
	plain := randomBytes(10 * plainBlock)
	want := make([]byte, 10*paddedBlock)
	for from := range len(plain) * 8 {
		to := from + from/254*2
		want[to/8] |= plain[from/8] >> (from % 8) & 1 << (to % 8)
	}
	if got := pad(nil, plain); !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func TestUnpadInvertsPad(t *testing.T) {
	plain := randomBytes(20 * plainBlock)
	padded := pad(nil, plain)
	for _, source := range []io.Reader{bytes.NewReader(padded), iotest.OneByteReader(bytes.NewReader(padded))} {
		if err := iotest.TestReader(Unpad(source), plain); err != nil {
			t.Error(err)
		}
	}
}

func TestUnpadRefusesAPartialBlock(t *testing.T) {
	plain, err := io.ReadAll(Unpad(Zeros(200)))
	if len(plain) != plainBlock || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d bytes and error %v", len(plain), err)
	}
}

func TestARangeIsUnpaddedFromItsOwnBlocksAlone(t *testing.T) {
	plain := make([]byte, 5*plainBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(plain)
	padded := pad(nil, plain)
	for offset := int64(0); offset < 3*plainBlock; offset++ {
		for _, length := range []int64{1, 126, 127, 128, 254} {
			from, size := PaddedRange(offset, length)
			got, err := io.ReadAll(UnpadRange(iotest.HalfReader(bytes.NewReader(padded[from:from+size])), offset, length))
			if err != nil || !bytes.Equal(got, plain[offset:offset+length]) || size >= length+3*paddedBlock {
				t.Fatalf("%d bytes at %d: got %d from %d (%v)", length, offset, len(got), size, err)
			}
		}
	}
}
