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
)

// writeBlock appends a block. Zeros become a hole in an unsealed file and in tree-d.
// In any other file they get their room, since the proofs library may write there.
func writeBlock(file sectorfile.ID, out *os.File, offset int64, block []byte) error {
	end := offset + int64(len(block))
	if osfile.AllZeros(block) {
		if file.Type == storiface.FTUnsealed || filepath.Base(out.Name()) == sectorfile.TreeDName {
			return out.Truncate(end)
		}
		return sectorfile.ReserveZeros(out, offset, int64(len(block)))
	}
	_, err := out.WriteAt(block, offset)
	if err == nil && end%writeBackSize == 0 {
		_ = unix.SyncFileRange(int(out.Fd()), end-writeBackSize, writeBackSize, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	}
	return err
}

// WriteNew refuses a name that exists.
func WriteNew(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = copyInBulk(file, content)
	return oneline.Join(err, file.Close())
}

// copyInBulk hides the shortcuts by which io.CopyBuffer would fall back to 32 KiB at a time.
func copyInBulk(to io.Writer, from io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBufferSize))
}
