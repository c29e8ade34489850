package paths

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
	"github.com/sealyard/sealyard/storiface"
)

const (
	treeD = sectorfile.TreeDName
	// The tree of a 2 KiB sector is one block.
	treeBytes = 2*2048 - 32
	// aroundTree is what is sent of the entries that withEmptyCache puts before and after the tree.
	aroundTree = 4 * framedBlock
)

// withEmptyCache runs a test for the cache of an empty sector, which shares its tree on path a.
func withEmptyCache(t *testing.T, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(realStart))
		p := &pair{cluster: newCluster(t), file: sectorfile.ID{Sector: sector, Type: cache}, content: map[string][]byte{}}
		p.from, p.to = p.open("a", t.TempDir()), p.open("b", t.TempDir())
		p.link.to = p.from.Handler()
		p.set("sc-02-data-layer-1.dat", randomBytes(2*blockSize))
		p.set("sc-02-data-tree-r-last.dat", randomBytes(2*blockSize))
		p.content[treeD] = readFile(t, p.share("a", p.file.In(p.dirs["a"])))
		must(t, p.api.StorageDeclareSector(t.Context(), "a", sector, cache, true))
		test(t, p)
	})
}

func (c *cluster) sharedTree(id storiface.PathID) string {
	return sectorfile.EmptyTreeIn(c.dirs[id], 2048)
}

// share gives a directory a path's shared tree, and returns its name there.
func (c *cluster) share(id storiface.PathID, dir string) string {
	must(c.T, os.MkdirAll(filepath.Dir(c.sharedTree(id)), 0o755))
	must(c.T, os.MkdirAll(dir, 0o755))
	must(c.T, emptytree.Of(2048).Place(c.Context(), dir, c.sharedTree(id)))
	return filepath.Join(dir, treeD)
}

// neighbour is another empty sector on a path.
func (c *cluster) neighbour(id storiface.PathID, number int) (tree string) {
	return c.share(id, filepath.Join(c.dirs[id], "cache", fmt.Sprint("s-t01000-", number)))
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	must(t, err)
	return content
}

// replaceTree gives the source a tree of its own.
func (p *pair) replaceTree(content []byte) {
	must(p.T, os.Remove(filepath.Join(p.file.In(p.dirs["a"]), treeD)))
	p.set(treeD, content)
}

func (p *pair) arrivedShared() bool {
	return osfile.Same(filepath.Join(p.file.In(p.dirs["b"]), treeD), p.sharedTree("b"))
}

func TestAnEmptyTreeIsSharedAndNotSent(t *testing.T) {
	for name, prepare := range map[string]func(*pair){
		"from the native engine": func(*pair) {},
		"from the library":       func(p *pair) { p.replaceTree(p.content[treeD]) },
		"to a path that has one": func(p *pair) { p.neighbour("b", 3) },
	} {
		t.Run(name, func(t *testing.T) {
			withEmptyCache(t, func(t *testing.T, p *pair) {
				stays := p.neighbour("a", 2)
				prepare(p)
				before, err := p.to.peers.Checksum(t.Context(), "a", sector, cache)
				must(t, err)
				p.wantMoved()
				equal(t, aroundTree, p.carried)
				equal(t, true, p.arrivedShared())
				equal(t, p.content[treeD], readFile(t, stays))
				after, err := transfer.LocalChecksum(t.Context(), p.file, p.file.In(p.dirs["b"]))
				must(t, err)
				equal(t, before, after)
			})
		})
	}
}

func TestATreeWithAnotherRootIsSent(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		p.replaceTree(append(p.content[treeD][:treeBytes-32:treeBytes-32], randomBytes(32)...))
		p.wantMoved()
		equal(t, aroundTree+treeBytes+digestSize, p.carried)
		equal(t, true, absent(p.sharedTree("b")))
	})
}

func TestATransferResumesOnEitherSideOfTheTree(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		p.faults = []fault{cutAt(framedBlock + 100), cutAt(framedBlock), cutAt(framedBlock + 100)}
		p.wantMoved()
		equal(t, aroundTree+200, p.carried)
	})
	withEmptyCache(t, func(t *testing.T, p *pair) {
		p.failAfterTheTree()
		p.wantMoved()
		equal(t, framedBlock, p.carried)
		equal(t, true, p.arrivedShared())
	})
}

func (p *pair) failAfterTheTree() {
	p.faults = []fault{cutAt(2 * framedBlock), cutAt(framedBlock).then(func() { p.down = true })}
	wantError(p.T, p.move(), "the link is down")
	p.down, p.carried = false, 0
}

func TestAPartialCopyNeverWritesToTheSharedTree(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		whole, other := p.content[treeD], p.neighbour("b", 2)
		p.failAfterTheTree()
		p.share("b", p.staged()) // as a host leaves it that dies just before the rename
		p.replaceTree(randomBytes(treeBytes))
		p.wantMoved()
		equal(t, whole, readFile(t, other))
	})
}

func TestOtherSectorsDoNotChangeACachesVersion(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		before := p.manifest(p.from, "a").Version
		changed := func() syscall.Timespec {
			info, err := os.Stat(p.sharedTree("a"))
			must(t, err)
			return info.Sys().(*syscall.Stat_t).Ctim
		}
		// The kernel's clock is coarse, so this goes on until the tree's time of change has moved.
		for began := changed(); changed() == began; {
			must(t, os.Remove(p.neighbour("a", 2)))
		}
		must(t, os.Remove(p.sharedTree("a")))
		equal(t, before, p.manifest(p.from, "a").Version)
	})
}

func TestAWrongAnswerAboutTheTreeKeepsTheSource(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		honest := p.link.to
		p.link.to = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("send") == transfer.SendDigests {
				_, _ = io.WriteString(w, "short")
				return
			}
			honest.ServeHTTP(w, r)
		})
		wantError(t, p.move(), "unexpected EOF")
		p.wantCopies(cache, "a*")
	})
}

func TestAStockPeerGetsTheRealTree(t *testing.T) {
	withEmptyCache(t, func(t *testing.T, p *pair) {
		w := httptest.NewRecorder()
		p.from.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, p.file.URL("/remote"), nil))
		got, archive := map[string][]byte{}, tar.NewReader(w.Body)
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			got[header.Name], _ = io.ReadAll(archive)
		}
		equal(t, len(p.content), len(got))
		for name, want := range p.content {
			equal(t, true, bytes.Equal(want, got[name]))
		}
	})
}

func TestASharedTreeCountsOnceAndGoesWithItsLastSector(t *testing.T) {
	c := newCluster(t)
	h := c.host(capped(sealing("a"), mib))
	for _, tree := range []string{c.neighbour("a", 2), c.neighbour("a", 3)} {
		must(t, h.ReportHealth(t.Context()))
		equal(t, treeBytes, c.stat("a").Used)
		equal(t, 0, diskUsage(filepath.Dir(tree))) // which is what the trash would promise
		must(t, os.RemoveAll(filepath.Dir(tree)))
	}
	must(t, h.ReportHealth(t.Context()))
	c.wantDisk()
}

func TestFetchedZerosHaveRoomUnlessNothingWillWriteThere(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	content := strings.Repeat("\x00", 2*blockSize) + string(randomBytes(blockSize)) + strings.Repeat("\x00", blockSize)
	c.put("a", sealed|cache, content, true)
	write(t, filepath.Join(c.dirs["a"], "cache", "s-t01000-1", treeD), content)
	must(t, b.Fetch(t.Context(), uuid.New(), ref8MiB, sealed|cache, storiface.PathSealing, storiface.AcquireMove))
	for name, blocks := range map[string]int64{"sealed/s-t01000-1": 4, "cache/s-t01000-1/" + treeD: 1} {
		name = filepath.Join(c.dirs["b"], name)
		equal(t, blocks, diskUsage(name)/blockSize)
		equal(t, true, string(readFile(t, name)) == content)
	}
}
