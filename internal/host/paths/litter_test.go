package paths

import (
	"archive/tar"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// These are what released versions stored for a cache whose p_aux holds "x", alone and beside a .DS_Store that holds "finder".
const (
	cleanCacheSum    = "5955efd309db2bbc00ab96610ebb7a29"
	litteredCacheSum = "67a3b6f44d33ae6ed7815b4328360ea7"
)

func (c *cluster) cacheOn(id storiface.PathID) string {
	return sectorfile.ID{Sector: sector, Type: cache}.In(c.dirs[id])
}

func (c *cluster) litter(id storiface.PathID) {
	for _, name := range []string{".DS_Store", "._p_aux", "Thumbs.db", ".nfs000000000001", "@eaDir/p_aux/SYNOINDEX", "lost+found/#12", "notes.txt"} {
		write(c.T, filepath.Join(c.cacheOn(id), name), "finder")
	}
	must(c.T, os.Symlink("nowhere", filepath.Join(c.cacheOn(id), "link")))
	must(c.T, unix.Mkfifo(filepath.Join(c.cacheOn(id), "pipe"), 0o644))
}

func TestWhatIsNotTheSectorsDoesNotCountInItsCache(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"))
	c.put("a", cache, "x", true)
	c.litter("a")

	sum, err := c.peers().Checksum(ctx, "a", sector, cache)
	must(t, err)
	equal(t, cleanCacheSum, sum)
	sum, err = transfer.LocalChecksum(ctx, sectorfile.ID{Sector: sector, Type: cache}, c.cacheOn("a"))
	must(t, err)
	equal(t, cleanCacheSum, sum)
	size, err := c.peers().Size(ctx, "a", sector, cache)
	must(t, err)
	equal(t, 1, size)
	finalized, err := c.peers().IsFinalized(ctx, "a", sector)
	must(t, err)
	equal(t, true, finalized)
	must(t, h.hold(t, Needs{Move: cache}).Commit(ctx))

	_, body := h.ask(t, http.MethodGet, "/cache/s-t01000-1", "")
	var sentToStock []string
	archive := tar.NewReader(strings.NewReader(body))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		sentToStock = append(sentToStock, header.Name)
	}
	equal(t, []string{"p_aux"}, sentToStock)
}

func TestAChecksumThatIncludedLitterStaysValid(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	h := c.host(sealing("b"), storing("store"))
	c.put("a", cache, "x", true)
	c.litter("a")
	must(t, h.move(t, cache))
	must(t, h.store(t, cache))
	sumLike := func(stored string) string {
		sum, err := c.peers().ChecksumLike(t.Context(), "store", sector, cache, stored)
		must(t, err)
		return sum
	}
	equal(t, litteredCacheSum, sumLike(litteredCacheSum))
	equal(t, cleanCacheSum, sumLike(cleanCacheSum))
	equal(t, cleanCacheSum, sumLike(""))

	write(t, filepath.Join(c.cacheOn("store"), "p_aux"), "y")
	equal(t, false, sumLike(litteredCacheSum) == litteredCacheSum || sumLike(cleanCacheSum) == cleanCacheSum)
}

func TestADownloadLeavesOutAnArchivesLitter(t *testing.T) {
	c := newCluster(t)
	archive := tarOf(t, "._p_aux", ".DS_Store", "@eaDir/p_aux/SYNOINDEX", "p_aux", "Thumbs.db")
	must(t, c.host(storing("a")).Download(t.Context(), uuid.New(), ref, storiface.PathStorage, locations{cache: serve(t, archiveMediaType, content(archive))}))
	c.wantDisk("a/cache/s-t01000-1/p_aux=x")
}
