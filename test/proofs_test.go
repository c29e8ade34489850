//go:build ffi

package test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/proof/params"
)

// paramsName is what the proofs library calls its files for 2KiB sectors.
const paramsName = "v28-stacked-proof-of-replication-merkletree-poseidon_hasher-8-0-0-sha256_hasher-" +
	"032d3138d22506ec0082ed72b2dcba18df18477904e35bafee82b3793b06832f"

// writeParams writes a set that is whole in form and can prove nothing. Sets with the same fill match.
func writeParams(t *testing.T, dir string, fill byte) {
	const pointBytes, listBytes = 864, 4
	key := append(bytes.Repeat([]byte{fill}, pointBytes), make([]byte, listBytes)...)
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, paramsName+".vk"), key, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, paramsName+".params"), append(key, make([]byte, 5*listBytes)...), 0o600))
}

func TestC2WaitsUntilBothSidesHaveTheSameParameters(t *testing.T) {
	c := startCluster(t)
	gate, ofWorker := newGate(t), c.path("worker-params")
	c.startWorker("box", gate.on("C2"), "SEALYARD_INSECURE_PARAMS="+ofWorker)
	c.miner.ok("sectors", "pledge")

	c.awaitReason(1, api.StateCommit2, "miner params")
	writeParams(t, c.path("insecure-params"), 'a')
	c.awaitReason(1, api.StateCommit2, "worker params")
	writeParams(t, ofWorker, 'b')
	c.awaitReason(1, api.StateCommit2, "differ")
	gate.expectArrivals(0)

	writeParams(t, ofWorker, 'a')
	if got := gate.next().getenv("FIL_PROOFS_PARAMETER_CACHE"); got != ofWorker {
		t.Errorf("C2 was given the parameters in %s", got)
	}
	c.awaitWorkers("insecure", "1 C2")
}

func TestRealProofs(t *testing.T) {
	if os.Getenv("SEALYARD_TEST_PROOFS") != "1" {
		t.Skip("needs Groth parameters: run `make test-proofs`")
	}
	set := params.Find(2<<10, params.Proving)
	if set.Problem != "" {
		t.Fatal(set.Problem)
	}
	c := newCluster(t)
	c.miner = c.miner.with("FIL_PROOFS_PARAMETER_CACHE=" + set.Dir)
	c.miner.limit = 20 * time.Minute
	c.startMiner()
	// The first sector gets a real C2, and the others the result in this file.
	canned := c.path("canned.json")
	c.startPair(`--executor=C2=[ "$SEALYARD_SECTOR" != 1 ] || exec "$SEALYARD_EXECUTOR_DEFAULT" execute; ` +
		`cp ` + quote(canned) + ` "$(sed 's/.*"ResultPath":"\([^"]*\)".*/\1/')"`)

	c.miner.ok("sectors", "pledge", "--ticket", someTicket, "--seed", someSeed, "--wait")
	sealed := view[api.Sector](c.miner, "sectors", "status", "1")
	if sealed.State != api.StateSealed || len(sealed.Proof) != 192 || sealed.InsecureParams != set.Insecure {
		t.Fatalf("got %+v", sealed)
	}
	expectAttempts(t, sealed, "PC1 box-a done", "C2 box-b done")
	c.miner.shows("sectors verify 1", "valid")
	if set.Insecure {
		c.miner.shows("sectors status 1", "INSECURE")
	}
	expectList(t, c.filesOf(1), "miner/cache", "miner/sealed")
	if layers, _ := filepath.Glob(c.path("miner", "cache", "*", "*layer*")); len(layers) > 0 {
		t.Errorf("the long-term path has the layers %q", layers)
	}

	flipped := slices.Clone(sealed.Proof)
	flipped[100] ^= 1
	for what, proof := range map[string][]byte{"another sector's": sealed.Proof, "a damaged": flipped, "a short": sealed.Proof[:100]} {
		result, err := json.Marshal(child.Result{Output: proof})
		must(t, err)
		must(t, os.WriteFile(canned, result, 0o600))
		got := c.miner.try("sectors", "pledge", "--ticket", someTicket, "--seed", someSeed, "--wait")
		sectors := view[[]api.Sector](c.miner, "sectors", "list")
		if last := sectors[len(sectors)-1]; got.status != 1 || last.State != api.StateFailed || last.Proof != nil {
			t.Errorf("with %s proof: got %+v and %+v", what, got, last)
		} else {
			expectIn(t, last.Error, "proof")
		}
	}
}
