package transfer

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
	"github.com/sealyard/sealyard/storiface"
)

// An empty sector's tree-d is not fetched, since the receiver knows what it must hold. The
// tree's last block has the root, so that block's digest tells it from any other tree.
// Every release serves digests, and the sender need know nothing of this.

// A gap is the blocks of a source's entry that a copier leaves out.
type gap struct{ first, blocks int64 }

// findEmptyTree returns the gap for an empty sector's tree-d, or the zero gap if the source has none.
func (c *copier) findEmptyTree(ctx context.Context, s Source, m manifest) (gap, error) {
	index := slices.Index(m.Entries, entry{sectorfile.TreeDName, c.emptyTree.Size()})
	if s.file.Type != storiface.FTCache || index < 0 {
		return gap{}, nil
	}
	tree := gap{manifest{Entries: m.Entries[:index]}.blocks(), m.Entries[index].blocks()}
	digests, err := c.stream(ctx, s, SendDigests, m, tree.first+tree.blocks-1, tree.first+tree.blocks)
	if err != nil {
		return gap{}, err
	}
	defer digests.Close()
	var theirs digest
	if err := digests.readFull(theirs[:]); err != nil {
		return gap{}, err
	}
	offset := (tree.blocks - 1) * blockSize
	last := make([]byte, c.emptyTree.Size()-offset)
	c.emptyTree.Fill(last, offset)
	if theirs != digestOf(last) {
		return gap{}, nil
	}
	return tree, nil
}

// wanted is a source's manifest without the gap's entry. The copier numbers blocks by it.
func (c *copier) wanted(m manifest) manifest {
	if c.gap.blocks > 0 {
		m.Entries = slices.DeleteFunc(slices.Clone(m.Entries), func(e entry) bool { return e.Name == sectorfile.TreeDName })
	}
	return m
}

// streamAroundGap asks for the wanted blocks from first up to end: those before the gap, and then those after it.
func (c *copier) streamAroundGap(ctx context.Context, s Source, send string, m manifest, first, end int64, use func(stream *reply, first, end int64) error) error {
	for _, run := range []struct{ first, end, skipped int64 }{
		{first, min(end, c.gap.first), 0},
		{max(first, c.gap.first), end, c.gap.blocks},
	} {
		if run.first >= run.end {
			continue
		}
		stream, err := c.stream(ctx, s, send, m, run.first+run.skipped, run.end+run.skipped)
		if err != nil {
			return err
		}
		err = use(stream, run.first, run.end)
		_ = stream.Close() // use has checked what it has read
		if err != nil {
			return err
		}
	}
	return nil
}

// unlinkSharedTree takes from a partial copy the one file that must not be truncated or written to.
func unlinkSharedTree(target string) error {
	name := filepath.Join(target, sectorfile.TreeDName)
	if info, err := os.Lstat(name); err == nil && emptytree.IsShared(info) {
		return os.Remove(name)
	}
	return nil
}
