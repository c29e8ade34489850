//go:build ffi

package test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// flipBit changes one bit of a file in place, and leaves every node a valid one.
func flipBit(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	var first [1]byte
	_, err = file.ReadAt(first[:], 0)
	must(t, err)
	_, err = file.WriteAt([]byte{first[0] ^ 1}, 0)
	must(t, err)
}

func TestDamageDuringC2IsNotSealed(t *testing.T) {
	for name, file := range map[string]string{
		"replica": "sealed/s-t01000-1", "unsealed": "unsealed/s-t01000-1",
		"tree-r-last": "cache/s-t01000-1/sc-02-data-tree-r-last.dat", "p_aux": "cache/s-t01000-1/p_aux",
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			box := c.startWorker("box", c.stamp(sealCircuit), "--commit=false")
			c.file("data", 1000)
			c.miner.ok("sectors", "seal", "data")
			c.awaitState(1, api.StateCommit2)
			good := readFile(t, c.path("box", file))
			flipBit(t, c.path("box", file))
			box.ok("tasks", "enable", "C2")

			c.awaitState(1, api.StateSealed)
			if !bytes.Equal(readFile(t, c.path("miner", file)), good) {
				t.Error("the damage was stored")
			}
			c.miner.ok("sectors", "check", "1")
		})
	}
}

// At 2KiB the trial challenges would often meet the flipped bit, and hide whether the checksum does.
func TestDamageToALayerIsFoundByPC2(t *testing.T) {
	c := startCluster(t, "--sector-size", "8MiB")
	c.miner.limit = 3 * patience
	box := c.startWorker("box", "--precommit2=false")
	c.pledge("1")
	c.awaitState(1, api.StatePreCommit2)
	flipBit(t, c.path("box", "cache", "s-t01000-1", "sc-02-data-layer-2.dat"))
	box.ok("tasks", "disable", "PC1")
	box.ok("tasks", "enable", "PC2")

	sector := c.await(1, "the end of PC2", func(s api.Sector) bool { return s.State != api.StatePreCommit2 })
	if sector.State != api.StatePreCommit1 {
		t.Fatalf("the sector went on to %s", sector.State)
	}
	expectIn(t, sector.Attempts[2].Error, "layer-2.dat has changed since PC1 wrote it")
}

func TestTheUnsealedCopyIsNotReleasedWithoutAWholeReplica(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")

	flipBit(t, c.stored("sealed", 1))
	c.miner.refuses("sealed file is damaged", "sectors", "release-unsealed", "1")
	must(t, os.Remove(c.stored("sealed", 1)))
	c.miner.refuses("sealed file is missing", "sectors", "release-unsealed", "1")
	c.expectData("1", data)
}

func TestNoUpdateIsEncodedUnderADamagedKey(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit), "--replica-update=false")
	c.miner.ok("sectors", "pledge", "--wait")
	c.file("deal", 1000)
	flipBit(t, c.stored("sealed", 1))
	c.miner.refuses("sealed file is damaged", "sectors", "update", "1", "deal")

	// Damage after the command is found once RU has read the key.
	flipBit(t, c.stored("sealed", 1))
	c.miner.ok("sectors", "update", "1", "deal")
	flipBit(t, c.stored("sealed", 1))
	box.ok("tasks", "enable", "RU")
	expectIn(t, c.awaitEnding().Error, "differs from the one that was stored")
}

func TestABoxThatSpoilsItsReplicasIsSetAside(t *testing.T) {
	c := startCluster(t)
	good := c.startWorker("good", "--precommit2=false")
	c.startWorker("bad", "--no-default", "--precommit2", executor(t, "PC2", "spoil.sh", ""))
	c.pledge("3")
	for number := range abi.SectorNumber(3) {
		c.awaitState(number+1, api.StateWaitSeed)
	}
	good.ok("tasks", "enable", "PC2")
	for number := range abi.SectorNumber(3) {
		c.miner.ok("sectors", "seed", (number + 1).String(), someSeed)
		expectAttempts(t, c.awaitState(number+1, api.StateCommit2), "PC2 bad done", "PC2 good done")
	}
	standings, err := c.api.WorkerStandings(t.Context())
	must(t, err)
	if len(standings) != 1 || standings[0].Worker != "bad" || !strings.Contains(standings[0].SetAside[0].Reason, "damaged") {
		t.Errorf("got the standings %+v", standings)
	}
}

func TestAnUploadThatIsDamagedOnItsWayIsRefused(t *testing.T) {
	c := startCluster(t)
	faulty := c.link(c.endpoint.Host(), func(r *http.Request) {
		if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/rpc/streams/") {
			body, _ := io.ReadAll(r.Body) // a cut shows as a short upload
			r.Body = io.NopCloser(bytes.NewReader(slices.Concat([]byte{body[0] ^ 1}, body[1:])))
		}
	})
	c.file("data", 1000)
	c.miner.with("MINER_API_INFO="+api.EndpointAt(faulty.Addr().String(), c.endpoint.Token).String()).
		refuses("another checksum", "sectors", "seal", "data")
	if sectors := view[[]api.Sector](c.miner, "sectors", "list"); len(sectors) > 0 {
		t.Errorf("got %+v", sectors)
	}
}
