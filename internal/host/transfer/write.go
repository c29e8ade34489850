package transfer

import (
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	copyBufferSize = 1 << 20
	// writeBackSize is how much is written before the disk is told to start on it.
	// The final sync then has little left to do.
	writeBackSize = 16 << 20
	// Pages are let go once they lie releaseAfter behind the file's end. Those that the disk
	// has not taken by then are tried again until they lie releaseUntil behind it.
	releaseAfter, releaseUntil = 2 * writeBackSize, 16 * writeBackSize
)

// writeBehind follows a write of the bytes from start up to end. It has the disk start on what has gathered, and takes
// what the disk has by now out of the page cache. So a transfer reuses a few pages, instead of taking 32 GiB
// from the box's other work. Both are hints. Neither waits for the disk, since a wait would
// take a write's error away from the final sync, which alone says that the file is safe.
func writeBehind(out *os.File, start, end int64) {
	if end -= end % writeBackSize; end <= start {
		return
	}
	_ = unix.SyncFileRange(int(out.Fd()), end-writeBackSize, writeBackSize, unix.SYNC_FILE_RANGE_WRITE)
	if from, to := max(0, end-releaseUntil), end-releaseAfter; from < to {
		_ = unix.Fadvise(int(out.Fd()), from, to-from, unix.FADV_DONTNEED)
	}
}

// writeBlock appends a block. Zeros become a hole in an unsealed file and in tree-d.
// In any other file they get their room, since the proofs library may write there.
func writeBlock(file sectorfile.ID, out *os.File, offset int64, block []byte) error {
	end := offset + int64(len(block))
	defer writeBehind(out, offset, end)
	if osfile.AllZeros(block) {
		if file.Type == storiface.FTUnsealed || filepath.Base(out.Name()) == sectorfile.TreeDName {
			return out.Truncate(end)
		}
		return sectorfile.ReserveZeros(out, offset, int64(len(block)))
	}
	_, err := out.WriteAt(block, offset)
	return err
}

// WriteNew refuses a name that exists.
func WriteNew(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = copyInBulk(&appender{file: file}, content)
	return oneline.Join(err, file.Close())
}

// An appender writes a new file from its start, with writeBehind.
type appender struct {
	file    *os.File
	written int64
}

func (a *appender) Write(data []byte) (int, error) {
	n, err := a.file.Write(data)
	writeBehind(a.file, a.written, a.written+int64(n))
	a.written += int64(n)
	return n, err
}

// copyInBulk hides the shortcuts by which io.CopyBuffer would fall back to 32 KiB at a time.
func copyInBulk(to io.Writer, from io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBufferSize))
}
