package osfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const zerosReadSize = 1 << 20

// AllZeros compares each byte with the next, which is many times faster than a loop.
func AllZeros(data []byte) bool {
	return len(data) == 0 || data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}

// StartsWithZeros reports whether the first length bytes of a file are zeros. Bytes past its
// end count as zeros. It reads no hole that the file system knows of, and moves the file's offset.
func StartsWithZeros(ctx context.Context, file *os.File, length int64) (bool, error) {
	buffer := make([]byte, min(length, zerosReadSize))
	for offset := int64(0); ctx.Err() == nil; {
		data, err := file.Seek(offset, unix.SEEK_DATA)
		if err == nil {
			offset = max(offset, data)
		}
		if offset >= length || errors.Is(err, unix.ENXIO) {
			return true, nil
		}
		read, err := file.ReadAt(buffer[:min(zerosReadSize, length-offset)], offset)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return false, err
		case !AllZeros(buffer[:read]):
			return false, nil
		case err != nil:
			return true, nil
		}
		offset += int64(read)
	}
	return false, context.Cause(ctx)
}
