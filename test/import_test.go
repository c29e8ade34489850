//go:build ffi

package test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// inherit seals sectors of these files into the path "disk", and leaves that to a new miner which has never heard of them.
func (c *cluster) inherit(files ...string) (box worker) {
	c.dropMinersPath()
	c.miner.ok("storage", "attach", "--init", "--store", "disk")
	box = c.startWorker("first", c.stamp(sealCircuit))
	for i, name := range files {
		c.miner.ok("sectors", "seal", name, "--wait")
		c.awaitDescriptions("disk", abi.SectorNumber(i+1), 1)
	}
	box.ok("stop")
	c.loseMinersRepo()
	c.startMiner()
	box = c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	box.ok("storage", "attach", "disk")
	return box
}

func TestImportedSectorsAreLikeAnyOther(t *testing.T) {
	c := startCluster(t)
	one, two := c.file("one", 1000), c.file("two", 500)
	c.inherit("one", "two")
	must(t, os.Remove(c.path("disk", "unsealed", sectorName(2))))
	before := c.contentsUnder("disk")

	c.miner.shows("sectors import --dry-run", "Sector 1 can be imported: cache, sealed, unsealed", "Sector 2 can be imported: cache, sealed\n")
	c.miner.refuses("there is no sector 1", "sectors", "status", "1")
	c.miner.shows("sectors import --quick", "Sector 1 is imported", "Sector 2 is imported")
	c.miner.shows("sectors check", "no checksum was recorded")
	c.miner.shows("sectors import", "Sector 1 is imported", "Sector 2 is imported")
	c.miner.shows("sectors import 1", "known already")
	c.expectUnchanged(before)

	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	c.awaitWhole("1-2")
	if checked := c.miner.ok("sectors", "check"); strings.Contains(checked, "no checksum") {
		t.Error(checked)
	}
	c.expectData("1", one)
	c.expectData("2", two)
	c.awaitState(2, api.StateSealed)
	c.miner.ok("storage", "move", "1", "--to", c.pathID("miner"), "--wait")
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed")
	c.awaitDescriptions("miner", 1, 1)
}

func TestAnImportTakesOnlyWhatMatchesItsCommR(t *testing.T) {
	c := startCluster(t)
	names := []string{"good", "spoiled", "swapped", "swapped too", "bare", "garbled", "edited"}
	for _, name := range names {
		c.file(name, 300)
	}
	box := c.inherit(names...)
	box.ok("storage", "attach", "--init", "--store", "--weight", "1000", "new")
	spoil(t, c.path("disk", "sealed", sectorName(2)))
	for _, kind := range []string{"sealed", "cache"} {
		a, b := c.path("disk", kind, sectorName(3)), c.path("disk", kind, sectorName(4))
		must(t, os.Rename(a, a+"~"))
		must(t, os.Rename(b, a))
		must(t, os.Rename(a+"~", b))
	}
	must(t, os.Remove(c.awaitDescriptions("disk", 5, 1)[0]))
	must(t, os.Truncate(c.awaitDescriptions("disk", 6, 1)[0], 50))
	edited := c.awaitDescriptions("disk", 7, 1)[0]
	must(t, os.WriteFile(edited, []byte(strings.Replace(string(readFile(t, edited)), `"Size": 512`, `"Size": 256`, 1)), 0o600))
	before := c.contentsUnder("disk")

	got := c.miner.try("sectors", "import", "1-8", "--quick")
	expectIn(t, got.stdout, "Sector 1 is imported",
		"Sector 2 is not imported: the replica on path "+c.pathID("disk")+" does not match CommR",
		"Sector 3 is not imported: the replica", "Sector 4 is not imported: the replica",
		"Sector 5 is not imported: no description lies beside it", "Sector 6 is not imported: its description cannot be read",
		"Sector 7 is not imported: its description is wrong", "Sector 8 is not imported: no long-term path in reach has a replica")
	if sectors := view[[]api.Sector](c.miner, "sectors", "list"); got.status != 1 || len(sectors) != 1 {
		t.Errorf("got %+v and %+v", got, sectors)
	}

	c.miner.shows("sectors import 2 --lost", "Sector 2 is imported: unsealed", "miner sectors rebuild 2")
	c.miner.ok("sectors", "rebuild", "2", "--wait")
	c.miner.ok("sectors", "check", "2")
	c.expectUnchanged(before)
}

func TestAnImportLeavesASectorOfTheSameNumberAlone(t *testing.T) {
	c := startCluster(t)
	c.file("theirs", 300)
	box := c.inherit("theirs")
	box.ok("storage", "detach", "--really-do-it", c.path("disk"))
	ours := c.file("ours", 400)
	c.miner.ok("sectors", "seal", "ours", "--number", "1", "--wait")
	box.ok("storage", "attach", "disk")
	before := c.contentsUnder("disk/sealed", "disk/unsealed", "miner/sealed")

	c.miner.shows("sectors import", "nothing to import")
	c.miner.shows("sectors import 1", "known already")
	c.miner.ok("sectors", "check", "1")
	c.expectData("1", ours)
	c.expectUnchanged(before)
}

func TestDescriptionsThatAreMissingOrDamagedAreWrittenAtAStart(t *testing.T) {
	c := unpackReleasedRepos(t)
	c.startMiner()
	description := c.awaitDescriptions("miner", 1, 1)[0]
	c.daemon.stop(syscall.SIGTERM)
	whole := readFile(t, description)
	must(t, os.Truncate(description, 0))
	c.startMiner()
	c.eventually("the description", func() bool { return bytes.Equal(readFile(t, description), whole) })
}

func TestASectorThatWasMovedByHandIsImportedFromItsOldDescription(t *testing.T) {
	c := startCluster(t)
	data := c.file("data", 300)
	box := c.inherit("data")
	must(t, paths.InitPath(c.path("other"), storiface.PathConfig{Weight: 10, CanStore: true}))
	for _, kind := range []string{"sealed", "cache", "unsealed"} {
		must(t, os.Rename(c.path("disk", kind), c.path("other", kind)))
	}
	box.ok("storage", "redeclare", "--all", "--drop-missing")
	c.miner.ok("storage", "attach", "other")
	c.miner.shows("sectors import", "Sector 1 is imported")
	c.expectData("1", data)
}

// pathOfLotus writes the files that lotus-miner has downloaded into a path.
func (p provider) pathOfLotus(dir string, number abi.SectorNumber) {
	must(p.t, paths.InitPath(p.path(dir), storiface.PathConfig{Weight: 10, CanStore: true}))
	for entry, content := range p.lotus.Sector(number).Files {
		name := p.path(dir, "cache", sectorName(number), entry)
		if entry == "sealed" || entry == "unsealed" {
			name = p.path(dir, entry, sectorName(number))
		}
		must(p.t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(p.t, os.WriteFile(name, content, 0o600))
	}
}

func TestASectorAtLotusMinerIsImportedWithOrWithoutItsRecord(t *testing.T) {
	p := startProvider(t)
	box := p.startWorker("box", p.stamp(sealCircuit))
	data := p.file("data", 1000)
	p.miner.ok("sectors", "seal", "data", "--wait")
	p.pathOfLotus("pool", 1)
	p.miner.ok("storage", "attach", "pool")
	p.miner.shows("sectors import", "Sector 1 is imported: cache, sealed, unsealed")
	p.miner.ok("sectors", "check", "1")
	p.expectData("1", data)

	box.ok("stop")
	p.loseMinersRepo()
	must(t, os.RemoveAll(p.path("pool", "descriptions")))
	p.startMiner()
	p.miner.ok("storage", "attach", "pool")
	expectIn(t, p.miner.try("sectors", "import").stdout, "give --from-lotus")
	_, lotusMiner := p.lotus.Serve(t)
	expectIn(t, p.miner.try("sectors", "import", "1-2", "--from-lotus", lotusMiner.String()).stdout,
		"Sector 1 is imported", "Sector 2 is not imported: lotus-miner does not know it")
	p.expectData("1", append(data, make([]byte, 16)...))
	expectIn(t, p.miner.try("storage", "move", "1", "--to", p.pathID("miner"), "--dry-run").stderr, "came from a lotus-miner")

	replica := readFile(t, p.path("pool", "sealed", sectorName(1)))
	p.loseMinersRepo()
	p.startMiner()
	p.startWorker("another")
	p.miner.shows("sectors import 1 --lost --from-lotus "+lotusMiner.String(), "Sector 1 is imported: no files")
	p.miner.ok("sectors", "rebuild", "1", "--file", "data", "--wait")
	p.expectContent(p.stored("sealed", 1), replica)
}
