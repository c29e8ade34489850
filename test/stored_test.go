//go:build ffi

package test

import (
	"archive/tar"
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

func (c *cluster) expectData(number string, want []byte, flags ...string) {
	c.t.Helper()
	if got := c.miner.ok(append([]string{"sectors", "read", number}, flags...)...); got != string(want) {
		c.t.Errorf("sector %s gave %d bytes that are not the file's %d", number, len(got), len(want))
	}
}

// awaitFiles is for the end of a task, after which spare copies are deleted in the background.
func (c *cluster) awaitFiles(number abi.SectorNumber, want ...string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && !slices.Equal(c.filesOf(number), want); {
		time.Sleep(heartbeat)
	}
	expectList(c.t, c.filesOf(number), want...)
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestASyntheticSectorIsUnsealedOnAnotherWorker(t *testing.T) {
	c := startCluster(t)
	c.startWorker("sealer", c.stamp(sealCircuit), "--unseal=false")
	c.startWorker("unsealer", "--no-default", "--unseal")
	first, second := c.file("first", 300), c.file("second", 1000)
	c.miner.ok("sectors", "seal", "first", "second", "--synthetic", "--seed", "later", "--wait")
	if layers, _ := filepath.Glob(c.path("sealer", "cache", "*", "*layer*")); len(layers) > 0 {
		t.Errorf("%q wait for the seed", layers)
	}
	c.miner.ok("sectors", "seed", "1", someSeed)
	c.awaitState(1, api.StateSealed)
	replica := readFile(t, c.stored("sealed", 1))

	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	c.awaitFiles(1, "miner/cache", "miner/sealed")
	c.expectData("1", first)
	c.expectData("1", second, "--piece", "1")
	c.miner.shows("sectors unseal 1", "can be read as it is")
	expectAttempts(t, c.awaitState(1, api.StateSealed), "UNS unsealer done")
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed")
	if !bytes.Equal(readFile(t, c.stored("sealed", 1)), replica) {
		t.Error("unsealing changed the replica")
	}

	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	spoil(t, c.stored("sealed", 1))
	if got := c.miner.try("sectors", "read", "1"); got.status != 1 || got.stdout != "" {
		t.Errorf("from a damaged replica: got %+v", got)
	}
}

func TestAnUpdateOutlivesItsKeyAndItsData(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	empty, key, deal := c.awaitState(1, api.StateSealed), readFile(t, c.stored("sealed", 1)), c.file("deal", 1500)

	c.miner.ok("sectors", "update", "1", "deal", "--wait")
	updated := c.awaitState(1, api.StateSealed)
	if updated.SectorKey != empty.CommR || updated.CommR == empty.CommR || len(updated.UpdateProof) != 192 {
		t.Errorf("got %+v from %+v", updated, empty)
	}
	expectAttempts(t, updated, "RU box done", "PR1 box done", "PR2 box done", "FRU box done")
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed", "miner/update", "miner/update-cache")

	c.miner.ok("sectors", "release-key", "1")
	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	c.awaitFiles(1, "miner/cache", "miner/update", "miner/update-cache")
	c.expectData("1", deal)
	c.awaitState(1, api.StateSealed)
	c.miner.ok("sectors", "regen-key", "1", "--wait")
	if !bytes.Equal(readFile(t, c.stored("sealed", 1)), key) {
		t.Error("the key came back different")
	}
	c.miner.ok("sectors", "check", "1")
}

func TestADownloadedSectorCanBeProven(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit), "--sector-download")
	c.startWorker("window", "--windowpost", c.stamp(windowCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	commR, replica := c.awaitState(1, api.StateSealed).CommR, readFile(t, c.stored("sealed", 1))
	var cache bytes.Buffer
	archive := tar.NewWriter(&cache)
	must(t, archive.AddFS(os.DirFS(c.stored("cache", 1))))
	must(t, archive.Close())

	backup := c.listen()
	go http.Serve(backup, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck,gosec // it ends with its listener
		mediaType, content := "application/octet-stream", replica
		if r.URL.Path == "/cache" {
			mediaType, content = "application/x-tar", cache.Bytes()
		}
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write(content)
	}))
	url := "http://" + backup.Addr().String()

	spoil(t, c.stored("sealed", 1))
	c.miner.ok("sectors", "download", "1", "--replace", "--sealed", url+"/sealed", "--wait")
	c.miner.ok("sectors", "download", "2", "--sealed", url+"/sealed", "--cache", url+"/cache", "--comm-r", commR, "--wait")
	expectProven(t, view[api.PoSt](c.miner, "proving", "window"), 1, 2)

	c.miner.ok("sectors", "download", "3", "--sealed", url+"/sealed", "--cache", url+"/cache", "--unsealed", url+"/unsealed", "--comm-r", commR, "--wait")
	c.miner.refuses("cannot be unsealed", "sectors", "release-unsealed", "3")
}

func TestRealProofOfAnUpdate(t *testing.T) {
	c := newCluster(t)
	c.provide(updateCircuit, params.Update)
	c.startMiner()
	c.startWorker("box", c.stamp(sealCircuit))
	deal := c.file("deal", 2000)
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "update", "1", "deal", "--wait")
	sector := c.awaitState(1, api.StateSealed)
	expectAttempts(t, sector, "PR2 box done")
	c.miner.shows("sectors verify 1", "valid", "update")
	c.expectData("1", deal)

	claim := child.Request{
		Task: child.TaskVerifyUpdate, ParamsDir: c.path("insecure-params"), Input: sector.UpdateProof, SectorKey: cid.MustParse(sector.SectorKey),
		Cids: storiface.SectorCids{Sealed: cid.MustParse(sector.CommR), Unsealed: cid.MustParse(sector.CommD)},
	}
	otherKey, garbled := claim, claim
	otherKey.SectorKey, garbled.Input = claim.Cids.Sealed, make([]byte, 192)
	verifier := child.Child{Command: quote(binary("miner")) + " execute", Dir: t.TempDir()}
	for i, want := range []error{nil, child.ErrBadProof, child.ErrBadProof} {
		if _, err := verifier.Run(t.Context(), []child.Request{claim, otherKey, garbled}[i]); !errors.Is(err, want) {
			t.Errorf("claim %d: got %v, want %v", i, err, want)
		}
	}
}
