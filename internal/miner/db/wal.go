package db

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// SQLite applies a write-ahead log to whichever file has the database's name. If
// an old copy is put back after a crash, the result has the newest revision, from
// the log, and old pages wherever the log has none. If the file is empty, SQLite
// deletes the log. So the two files are compared before SQLite sees them.
//
// The stamp is a counter in the first page, which rises by one with each revision.
// A log begins only once the file has all earlier pages, so the first stamp in the
// log is at most one above the file's. See https://www.sqlite.org/fileformat.html.

// WALSuffix makes the name of a SQLite file's write-ahead log.
const WALSuffix = "-wal"

// ErrStrayWAL means that a SQLite file is not the one that its write-ahead log continues.
var ErrStrayWAL = errors.New("its write-ahead log continues a later file than the one that is there")

const (
	stampOffset = 60 // of user_version

	walHeaderSize   = 32
	frameHeaderSize = 24
	// walMagic has one added if the checksums are big-endian.
	walMagic                 = 0x377f0682
	minPageSize, maxPageSize = 512, 64 << 10
)

func raiseStamp(ctx context.Context, tx *sql.Tx) error {
	var stamp int32
	if err := tx.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&stamp); err != nil {
		return err
	}
	// A pragma takes no arguments, and the writer would keep each text that is given to Exec.
	if err := tx.QueryRowContext(ctx, fmt.Sprintf(`PRAGMA user_version = %d`, stamp+1)).Scan(); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return nil
}

// checkWAL must not be called while this process has the database open, since closing a file drops SQLite's locks on it.
func checkWAL(path string) error {
	wal, err := os.Open(path + WALSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer wal.Close()
	inLog, hasFrames := firstStamp(bufio.NewReader(wal))
	if !hasFrames {
		return nil
	}
	inFile, err := readStamp(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || (err == nil && inLog > inFile+1) {
		return ErrStrayWAL
	}
	return err
}

func readStamp(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var stamp [4]byte
	_, err = file.ReadAt(stamp[:], stampOffset)
	return binary.BigEndian.Uint32(stamp[:]), err
}

// firstStamp returns zero for a log that has no stamp. Like SQLite, it takes the first bad checksum for the log's end.
func firstStamp(wal io.Reader) (stamp uint32, hasFrames bool) {
	header := make([]byte, walHeaderSize)
	if _, err := io.ReadFull(wal, header); err != nil {
		return 0, false
	}
	magic, pageSize := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[8:])
	if magic&^1 != walMagic || pageSize < minPageSize || pageSize > maxPageSize {
		return 0, false
	}
	sum := walChecksum{order: binary.LittleEndian}
	if magic&1 == 1 {
		sum.order = binary.BigEndian
	}
	sum.add(header[:24])

	frame := make([]byte, frameHeaderSize+pageSize)
	for ; ; hasFrames = true {
		if _, err := io.ReadFull(wal, frame); err != nil {
			return 0, hasFrames
		}
		pageNumber, page := binary.BigEndian.Uint32(frame), frame[frameHeaderSize:]
		sum.add(frame[:8])
		sum.add(page)
		if !sum.equals(frame[16:]) {
			return 0, hasFrames
		}
		if pageNumber == 1 {
			return binary.BigEndian.Uint32(page[stampOffset:]), true
		}
	}
}

// A walChecksum runs over a log's header and then over each frame.
type walChecksum struct {
	order         binary.ByteOrder
	first, second uint32
}

func (c *walChecksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		c.first += c.order.Uint32(data) + c.second
		c.second += c.order.Uint32(data[4:]) + c.first
	}
}

func (c *walChecksum) equals(stored []byte) bool {
	return c.first == binary.BigEndian.Uint32(stored) && c.second == binary.BigEndian.Uint32(stored[4:])
}
