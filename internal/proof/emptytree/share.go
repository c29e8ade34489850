package emptytree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

var log = logging.Logger("storage")

// Place gives a cache the tree, in place of any tree-d that it has. That is the tree
// under the shared name if it is whole, or else a new one, which then takes the shared
// name. Without a shared name, or where links fail, the tree is the cache's own.
//
// Place takes no lock, which a frozen task could keep. Tasks that begin together may each
// write a tree, and all but the first to finish then give theirs up.
func (t Tree) Place(ctx context.Context, cache, shared string) error {
	name := filepath.Join(cache, sectorfile.TreeDName)
	if t.adopt(ctx, name, shared) {
		return nil
	}
	if err := t.write(ctx, name); err != nil {
		return err
	}
	if err := os.Link(name, shared); errors.Is(err, fs.ErrExist) {
		t.adopt(ctx, name, shared)
	}
	return nil
}

// adopt makes name a link to the shared tree, once all of that has been compared. If it
// cannot, it leaves name as it is. A damaged tree loses the shared name.
func (t Tree) adopt(ctx context.Context, name, shared string) bool {
	file, err := os.Open(shared)
	if err != nil {
		return false
	}
	defer file.Close()
	if err := t.compare(ctx, file); err != nil {
		if ctx.Err() == nil {
			log.Warnw("the tree-d that empty sectors share is damaged, and is made again", "file", shared, "error", err)
			_ = os.Remove(shared) // if it stays, each sector gets a tree of its own
		}
		return false
	}
	link := name + ".link"
	_ = os.Remove(link) // a crash may have left it
	defer func() { _ = os.Remove(link) }()
	// The shared name may have gone to another file during the comparison.
	return os.Link(shared, link) == nil && isNameOf(link, file) && os.Rename(link, name) == nil
}

func isNameOf(name string, file *os.File) bool {
	named, namedErr := os.Lstat(name)
	open, openErr := file.Stat()
	return namedErr == nil && openErr == nil && os.SameFile(named, open)
}

// Mend replaces a cache's tree-d if that is shared and damaged, and reports whether it
// did. It leaves any other tree-d alone, whose leaves may be a copy of somebody's data.
func (t Tree) Mend(ctx context.Context, cache, shared string) (bool, error) {
	dir, err := os.Open(cache)
	if err != nil {
		return false, nil // whoever needs the cache says what is wrong with it
	}
	defer dir.Close()
	// A task that was given up must not reach a later cache of the same name.
	pinned := fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	if !t.isSharedAndDamaged(ctx, filepath.Join(pinned, sectorfile.TreeDName)) {
		return false, nil
	}
	log.Warnw("an empty sector's tree-d is damaged, and is made again", "cache", cache)
	if err := t.Place(ctx, pinned, shared); err != nil {
		return false, fmt.Errorf("replacing the damaged tree-d in %s: %w", cache, err)
	}
	return true, nil
}

func (t Tree) isSharedAndDamaged(ctx context.Context, name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && IsShared(info) && t.compare(ctx, file) != nil && ctx.Err() == nil
}
