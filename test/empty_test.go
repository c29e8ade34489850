//go:build ffi

package test

import (
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/osfile"
)

var emptySize = flag.String("empty-size", "2KiB", "the size of the sectors in the tests of empty ones")

var fetchedMetric = regexp.MustCompile(`sealyard_transfer_bytes_total\{direction="in"\} (\S+)`)

// fetched is the bytes of replies that a worker has had from its peers.
func (c *cluster) fetched(w worker) int64 {
	endpoint, err := repo.Endpoint(w.repo)
	must(c.t, err)
	_, metrics := request(c.t, endpoint, c.token("read"), http.MethodGet, "/debug/metrics", "")
	bytes, err := strconv.ParseFloat(fetchedMetric.FindStringSubmatch(metrics)[1], 64)
	must(c.t, err)
	return int64(bytes)
}

// allocated is the disk's bytes for a box's sealed files and caches. A file with several names counts once.
func (c *cluster) allocated(box string) (bytes int64) {
	seen := map[uint64]bool{}
	for _, fileType := range []string{"sealed", "cache"} {
		must(c.t, filepath.WalkDir(c.path(box, fileType), func(name string, entry fs.DirEntry, err error) error {
			var stat syscall.Stat_t
			if err == nil && entry.Type().IsRegular() && syscall.Stat(name, &stat) == nil && !seen[stat.Ino] {
				seen[stat.Ino], bytes = true, bytes+stat.Blocks*512
			}
			return nil
		}))
	}
	return bytes
}

func (c *cluster) expectSharedTree(box string, count int) {
	c.t.Helper()
	shared, _ := filepath.Glob(c.path(box, "cache", "fetching", sectorfile.EmptyTreePrefix+"*"))
	for number := 1; number <= count; number++ {
		if len(shared) != 1 || !osfile.Same(shared[0], c.path(box, "cache", fmt.Sprint("s-t01000-", number), sectorfile.TreeDName)) {
			c.t.Errorf("on %s, sector %d does not share %q", box, number, shared)
		}
	}
}

// handOver has empty sectors labelled on the box "first" and encoded on "second", each by the programs of a build.
// It calls the hooks when all of the files are on that box, as PC1 has left them.
func (c *cluster) handOver(count int, firstBuild, secondBuild string, onFirst, onSecond func()) {
	flags := []string{"--precommit2=false", "--commit=false"}
	if firstBuild == "" {
		flags = append(flags, native)
	}
	c.useBuild(firstBuild)
	c.startWorker("first", flags...)
	c.pledge(strconv.Itoa(count))
	for number := range abi.SectorNumber(count) {
		c.awaitState(1+number, api.StatePreCommit2)
	}
	onFirst()
	c.t.Logf("after PC1, %d sectors take %d bytes", count, c.allocated("first"))

	gate := newGate(c.t)
	c.useBuild(secondBuild)
	second := c.startWorker("second", "--addpiece=false", "--precommit1=false", "--commit=false", gate.on("PC2"))
	task := gate.next()
	for number := range abi.SectorNumber(count) {
		c.eventually("the files have moved", func() bool {
			return !osfile.Exists(c.path("first", "cache", fmt.Sprint("s-t01000-", 1+number)))
		})
	}
	onSecond()
	c.t.Logf("their move sent %d bytes, and they then take %d", c.fetched(second), c.allocated("second"))
	task.pass()
	for range count - 1 {
		gate.next().pass()
	}
	for number := range abi.SectorNumber(count) {
		expectAttempts(c.t, c.awaitState(1+number, api.StateWaitSeed), "PC1 first done", "PC2 second done")
	}
}

func TestEmptySectorsShareTheirTreeOnEachBox(t *testing.T) {
	const count = 2
	c := startCluster(t, "--sector-size", *emptySize)
	c.handOver(count, "", "", func() { c.expectSharedTree("first", count) }, func() { c.expectSharedTree("second", count) })
	c.eventually("the first box drops its tree", func() bool { return c.allocated("first") == 0 })
}

func TestEmptySectorsPassToAndFromAnEarlierRelease(t *testing.T) {
	earlier := earlierBuild(t)
	t.Run("to", func(t *testing.T) {
		c := startCluster(t, "--sector-size", *emptySize)
		c.handOver(2, "", earlier, func() { c.expectSharedTree("first", 2) }, func() {})
	})
	t.Run("from", func(t *testing.T) {
		c := startCluster(t, "--sector-size", *emptySize)
		c.handOver(2, earlier, "", func() {}, func() { c.expectSharedTree("second", 2) })
	})
}
