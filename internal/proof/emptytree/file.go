package emptytree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/osfile"
)

// chunkSize is how much of a tree is written or compared at a time.
const chunkSize = 4 << 20

// write makes a durable, read-only tree under a name, in place of whatever had it. The leaves
// stay a hole, which needs no room later: nothing writes to a tree-d that exists.
func (t Tree) write(ctx context.Context, name string) error {
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	err = t.eachChunkAboveLeaves(ctx, func(chunk []byte, offset int64) error {
		_, err := file.WriteAt(chunk, offset)
		return err
	})
	if err == nil {
		err = file.Sync()
	}
	uncache(file, 0, 0)
	return errors.Join(err, file.Close())
}

var errDiffers = errors.New("it is not the tree of an empty sector")

// compare returns nil only if the file has every byte of the tree.
func (t Tree) compare(ctx context.Context, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != t.Size() {
		return errDiffers
	}
	switch zeros, err := osfile.StartsWithZeros(ctx, file, t.leafBytes); {
	case err != nil:
		return err
	case !zeros:
		return errDiffers
	}
	buffer := make([]byte, min(chunkSize, t.leafBytes))
	return t.eachChunkAboveLeaves(ctx, func(want []byte, offset int64) error {
		found := buffer[:len(want)]
		if _, err := file.ReadAt(found, offset); err != nil {
			return err
		}
		uncache(file, offset, int64(len(found)))
		if !bytes.Equal(found, want) {
			return errDiffers
		}
		return nil
	})
}

func (t Tree) eachChunkAboveLeaves(ctx context.Context, visit func(chunk []byte, offset int64) error) error {
	buffer := make([]byte, min(chunkSize, t.leafBytes))
	for offset := t.leafBytes; offset < t.Size(); offset += chunkSize {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		chunk := buffer[:min(chunkSize, t.Size()-offset)]
		t.Fill(chunk, offset)
		if err := visit(chunk, offset); err != nil {
			return err
		}
	}
	return nil
}

// uncache leaves the page cache to PC1's graph, and has the next comparison read the disk. It is only a hint.
func uncache(file *os.File, offset, length int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, length, unix.FADV_DONTNEED)
}
