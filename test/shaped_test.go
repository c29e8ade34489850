//go:build ffi

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/ipfs/go-cid"
	"golang.org/x/crypto/blake2b"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/storiface"
)

var productionCircuit = circuit{"C2",
	"v28-stacked-proof-of-replication-merkletree-poseidon_hasher-8-8-0-sha256_hasher-82a357d2f2ca81dc61bb45f4a762807aedee1b0a53fd6c4e77b46a01bfef7820", 328, 10}

// trustStampedKey has the cluster run copies of the programs that take its key for the
// official one. At 32GiB they accept no other, and no switch in the product may change that.
func (c *cluster) trustStampedKey() {
	const officialDigest, dir = "0c7b4aac1c40fdb7eb82bc355b41addf", "trusting"
	key, err := os.ReadFile(c.path("insecure-params", productionCircuit.name+".vk"))
	must(c.t, err)
	digest := blake2b.Sum512(key)
	must(c.t, linkPrograms(dir, "false", "")) // the race detector would take minutes over each 32 GiB
	for _, name := range []string{"miner", "worker"} {
		program, err := os.ReadFile(binary(filepath.Join(dir, name)))
		must(c.t, err)
		// No child may be forked while the file is open for writing, or running it would fail.
		syscall.ForkLock.RLock()
		err = os.WriteFile(binary(filepath.Join(dir, name)), bytes.ReplaceAll(program, []byte(officialDigest), fmt.Appendf(nil, "%x", digest[:16])), 0o700)
		syscall.ForkLock.RUnlock()
		must(c.t, err)
	}
	c.useBuild(dir)
}

func (c *cluster) answer(task string, result child.Result) {
	encoded, err := json.Marshal(result)
	must(c.t, err)
	must(c.t, os.WriteFile(c.path(task+".json"), encoded, 0o600))
}

// Sizes, offsets, counts of files and C1's 50 MB are as in production. The files are sparse, and
// PC1, PC2, C1 and C2 are stand-ins. AP, the reservations, finalizing and reading are real.
func TestASectorOfTheProductionShape(t *testing.T) {
	c := newCluster(t)
	c.miner.limit = 10 * time.Minute // 32 GiB of zeros are checksummed several times
	must(t, os.Mkdir(c.path("disk"), 0o700))
	mountTmpfs(t, c.path("disk"), "1t")
	stamp := c.stamp(productionCircuit)
	c.trustStampedKey()
	c.startMiner("--sector-size", "32GiB")
	c.miner.ok("storage", "detach", "--really-do-it", c.path("miner"))

	script, err := filepath.Abs("testdata/shaped.sh")
	must(t, err)
	settings := []string{stamp, "--ignore-resources", "--no-local-storage", "--precommit2=false"}
	for _, task := range []string{"PC1", "PC2", "C1"} {
		settings = append(settings, fmt.Sprintf("--executor=%s=exec sh %s %s", task, quote(script), quote(c.dir)))
	}
	c.answer("PC1", child.Result{Output: []byte("{}")})
	c.answer("C1", child.Result{Output: bytes.Repeat([]byte{1}, 50_000_000)})
	box := c.startWorker("box", settings...)
	box.ok("storage", "attach", "--init", "--seal", "--store", "disk")

	data := c.file("deal", 3<<20)
	c.miner.ok("sectors", "seal", "deal", "--ticket", someTicket, "--seed", someSeed)
	commD := cid.MustParse(c.awaitState(1, api.StatePreCommit2).CommD)
	commR, err := commcid.ReplicaCommitmentV1ToCID(bytes.Repeat([]byte{1}, 32))
	must(t, err)
	c.answer("PC2", child.Result{Cids: storiface.SectorCids{Unsealed: commD, Sealed: commR}})
	box.ok("tasks", "enable", "PC2")

	sector := c.awaitState(1, api.StateSealed)
	expectAttempts(t, sector, "AP box done", "PC1 box done", "PC2 box done", "C1 box done", "C2 box done", "FIN box done")
	expectList(t, c.filesOf(1), "disk/cache", "disk/sealed", "disk/unsealed")
	kept, _ := filepath.Glob(c.path("disk", "cache", "s-t01000-1", "*"))
	if trees, _ := filepath.Glob(c.path("disk", "cache", "s-t01000-1", "*tree-r-last-?.dat")); len(trees) != 8 || len(kept) != 10 {
		t.Errorf("the cache should keep 8 trees, p_aux and t_aux, and has %q", kept)
	}
	if read := c.miner.ok("sectors", "read", "1"); read != string(data) {
		t.Errorf("%d bytes were read back, which differ from the %d that were sealed", len(read), len(data))
	}
}
