package params

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// bellperson's file format. A key is six points and a counted list of G1 points.
// Proving parameters are the key and five more counted lists.
const (
	g1Bytes       = 96
	g2Bytes       = 192
	countBytes    = 4
	keyFixedBytes = 3*g1Bytes + 3*g2Bytes

	// maxKeyBytes is above the largest key, the 2.4 MB of Window PoSt at 32GiB.
	maxKeyBytes = 8 << 20
)

var queryPointBytes = []int64{g1Bytes, g1Bytes, g1Bytes, g1Bytes, g2Bytes}

var (
	errDamagedKey = errors.New("the .vk file is damaged")
	errTruncated  = errors.New("the .params file is cut short")
	errOtherKey   = errors.New("the .params and .vk files are from different sets")
)

func readKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	key, err := io.ReadAll(io.LimitReader(file, maxKeyBytes))
	if err != nil {
		return nil, err
	}
	end, err := skipList(bytes.NewReader(key), keyFixedBytes, g1Bytes)
	if err != nil || end != int64(len(key)) {
		return nil, errDamagedKey
	}
	return key, nil
}

// checkParams makes sure that the file begins with key and is as long as its counts say.
func checkParams(path string, key []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	head := make([]byte, len(key))
	if err := readAt(file, head, 0); err != nil {
		return err
	}
	if !bytes.Equal(head, key) {
		return errOtherKey
	}
	end := int64(len(key))
	for _, pointBytes := range queryPointBytes {
		if end, err = skipList(file, end, pointBytes); err != nil {
			return err
		}
	}
	var last [1]byte
	return readAt(file, last[:], end-1)
}

// skipList returns the end of the counted list that starts at offset.
func skipList(file io.ReaderAt, offset, pointBytes int64) (int64, error) {
	var count [countBytes]byte
	if err := readAt(file, count[:], offset); err != nil {
		return 0, err
	}
	return offset + countBytes + int64(binary.BigEndian.Uint32(count[:]))*pointBytes, nil
}

func readAt(file io.ReaderAt, into []byte, offset int64) error {
	_, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		return errTruncated
	}
	return err
}
