package emptytree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// byDefinition hashes every pair of nodes.
func byDefinition(size int) []byte {
	tree := make([]byte, size)
	for pair := 0; len(tree) < 2*size-nodeSize; pair += 2 * nodeSize {
		parent := sha256.Sum256(tree[pair:][:2*nodeSize])
		parent[nodeSize-1] &= 0x3f
		tree = append(tree, parent[:]...)
	}
	return tree
}

// A path has empty sectors of one size.
type path struct {
	*testing.T
	tree   Tree
	want   []byte
	shared string
}

func newPath(t *testing.T, size int) path {
	return path{t, Of(abi.SectorSize(size)), byDefinition(size), filepath.Join(t.TempDir(), "shared")}
}

func treeIn(cache string) string { return filepath.Join(cache, sectorfile.TreeDName) }

func (p path) newCache() string {
	cache := p.TempDir()
	must(p.T, p.tree.Place(p.Context(), cache, p.shared))
	return cache
}

// wantWhole requires a cache to have only the tree, read-only and with so many names.
func (p path) wantWhole(cache string, links int) {
	p.Helper()
	content, err := os.ReadFile(treeIn(cache))
	must(p.T, err)
	info, err := os.Stat(treeIn(cache))
	must(p.T, err)
	entries, _ := os.ReadDir(cache)
	if whole := bytes.Equal(content, p.want); !whole || Links(info) != links || info.Mode()&0o222 != 0 || len(entries) != 1 {
		p.Errorf("whole is %t, with %d links for %d and mode %s, among %v", whole, Links(info), links, info.Mode(), entries)
	}
}

// damages change a file in place, as a disk would.
var damages = map[string]func(file *os.File, size int64) error{
	"a leaf":      func(file *os.File, size int64) error { return overwrite(file, size/2-1) },
	"a parent":    func(file *os.File, size int64) error { return overwrite(file, size/2+nodeSize) },
	"the root":    func(file *os.File, size int64) error { return overwrite(file, size-1) },
	"cut short":   func(file *os.File, size int64) error { return file.Truncate(size - nodeSize) },
	"made longer": func(file *os.File, size int64) error { return file.Truncate(size + nodeSize) },
}

func overwrite(file *os.File, offset int64) error {
	_, err := file.WriteAt([]byte{0xff}, offset)
	return err
}

func (p path) damage(how string) {
	must(p.T, os.Chmod(p.shared, 0o644))
	file, err := os.OpenFile(p.shared, os.O_WRONLY, 0)
	must(p.T, err)
	must(p.T, errors.Join(damages[how](file, p.tree.Size()), file.Close(), os.Chmod(p.shared, 0o444)))
}

func TestTheRootIsTheCommDOfZerosAtEverySize(t *testing.T) {
	for _, size := range []abi.SectorSize{2 << 10, 8 << 20, 512 << 20, 32 << 30, 64 << 30} {
		want, err := commcid.CIDToDataCommitmentV1(zerocomm.ZeroPieceCommitment(abi.PaddedPieceSize(size).Unpadded()))
		must(t, err)
		tree, last := Of(size), make([]byte, nodeSize)
		tree.Fill(last, tree.Size()-nodeSize)
		if root := tree.Root(); !bytes.Equal(root[:], want) || !bytes.Equal(last, want) {
			t.Errorf("%s: the root is %x, and the file ends in %x, for %x", size.ShortString(), root, last, want)
		}
	}
}

func TestCachesShareOneTreeAndOutliveEachOther(t *testing.T) {
	for _, size := range []int{2 << 10, 8 << 20} {
		p := newPath(t, size)
		first, second := p.newCache(), p.newCache()
		must(t, p.tree.Place(t.Context(), second, p.shared)) // as a PC1 does that starts again
		p.wantWhole(second, 3)
		must(t, errors.Join(os.RemoveAll(first), os.Remove(p.shared)))
		p.wantWhole(second, 1)
	}
}

func TestCachesThatBeginTogetherEndWithOneTree(t *testing.T) {
	p := newPath(t, 8<<20)
	caches := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}
	var tasks errgroup.Group
	for _, cache := range caches {
		tasks.Go(func() error { return p.tree.Place(t.Context(), cache, p.shared) })
	}
	must(t, tasks.Wait())
	for _, cache := range caches {
		p.wantWhole(cache, len(caches)+1)
	}
}

func TestACacheHasItsOwnTreeWhereLinksFail(t *testing.T) {
	p := newPath(t, 2<<10)
	for _, p.shared = range []string{"", filepath.Join(t.TempDir(), "missing", "shared")} {
		p.wantWhole(p.newCache(), 1)
	}

	elsewhere, err := os.MkdirTemp("/dev/shm", "sealyard-test")
	if err != nil {
		t.Skip("needs a second file system:", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(elsewhere) })
	p.shared = filepath.Join(elsewhere, "shared")
	must(t, os.WriteFile(p.shared, p.want, 0o444))
	if os.Link(p.shared, filepath.Join(t.TempDir(), "link")) == nil {
		t.Skip("needs a second file system")
	}
	p.wantWhole(p.newCache(), 1)
}

func TestADamagedTreeIsMadeAgain(t *testing.T) {
	for how := range damages {
		t.Run(how, func(t *testing.T) {
			p := newPath(t, 2<<10)
			earlier := p.newCache()
			p.damage(how)
			p.wantWhole(p.newCache(), 2)
			for _, want := range []bool{true, false} {
				if mended, err := p.tree.Mend(t.Context(), earlier, p.shared); mended != want || err != nil {
					t.Errorf("mended is %t: %v", mended, err)
				}
				p.wantWhole(earlier, 3)
			}
		})
	}
}

func TestMendLeavesATreeThatIsNotShared(t *testing.T) {
	p, cache := newPath(t, 2<<10), t.TempDir()
	must(t, os.WriteFile(treeIn(cache), []byte("data"), 0o644))
	mended, err := p.tree.Mend(t.Context(), cache, p.shared)
	if content, _ := os.ReadFile(treeIn(cache)); mended || err != nil || string(content) != "data" {
		t.Errorf("mended is %t, and the tree has %d bytes: %v", mended, len(content), err)
	}
}

func TestACancelledTaskDoesNotTakeTheTreeForDamaged(t *testing.T) {
	p := newPath(t, 2<<10)
	cache := p.newCache()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.tree.Place(ctx, t.TempDir(), p.shared); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	p.wantWhole(cache, 2)
}
