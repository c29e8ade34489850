//go:build ffi

package test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/proof/params"
)

// A circuit has a task, a name for its parameter files, a count of public inputs, and one of partitions.
type circuit struct {
	task, name         string
	inputs, partitions int
}

const baseTree = "-merkletree-poseidon_hasher-8-0-0-"

var (
	sealCircuit    = circuit{"C2", paramsName, 40, 1}
	updateCircuit  = circuit{"PR2", "v28-empty-sector-update" + baseTree + "fb9e095bebdd77511c0269b967b4d87ba8b8a525edaa0e165de23ba454510194", 5, 1}
	windowCircuit  = circuit{"WDP", "v28-proof-of-spacetime-fallback" + baseTree + "0170db1f394b35d995252228ee359194b13199d259380541dc529fb0099096b0", 23, 1}
	winningCircuit = circuit{"WNP", "v28-proof-of-spacetime-fallback" + baseTree + "3ea05428c9d11689f23529cde32fd30aabd50f7d2c93657c1d3650bca3e8ea9e", 133, 1}
)

// The generators of BLS12-381's two groups: x, then y.
const (
	generatorG1 = "17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb" +
		"08b3f481e3aaa0f1a09e30ed741d8ae4fcf5e095d5d00af600db18cb2c04b3edd03cc744a2888ae40caa232946c5e7e1"
	generatorG2 = "13e02b6052719f607dacd3a088274f65596bd0d09920b61ab5da61bbdc7f5049334cf11213945d57e5ac7d055d042b7e" +
		"024aa2b2f08f0a91260805272dc51051c6e47ad4fa403b02b4510b647ae3d1770bac0326a805bbefd48056c8c121bdb8" +
		"0606c4a02ea734cc32acd2b02bc28b99cb3e287e85a763af267492ab572e99ab3f370d275cec1da1aaa9075ff05f79be" +
		"0ce5d527727d6e118cc9cdc6da2e351aadfd9baa8cbdd3a76d429a695160d12c923ac9cc3baca289e193548608b82801"
)

// provide gives the cluster a circuit's real parameters, or skips the test.
func (c *cluster) provide(which circuit, kind params.Circuit) {
	if os.Getenv("SEALYARD_TEST_PROOFS") != "1" {
		c.t.Skip("needs Groth parameters: run `make test-proofs`")
	}
	set := kind.Find(2<<10, params.Proving)
	if set.Problem != "" {
		c.t.Fatal(set.Problem)
	}
	must(c.t, os.MkdirAll(c.path("insecure-params"), 0o700))
	for _, name := range []string{which.name + ".vk", which.name + ".params"} {
		must(c.t, os.Symlink(filepath.Join(set.Dir, name), c.path("insecure-params", name)))
	}
	c.miner.limit = 20 * time.Minute
}

// stamp spares a test the minutes that a SNARK takes. It gives the cluster a key
// under which one fixed proof is valid for anything, and returns the worker's flag
// that answers the circuit's task with that proof. All else is real, the verifier too.
//
// With gamma and delta at infinity, Groth16's check is only e(A, B) = e(alpha, beta).
func (c *cluster) stamp(which circuit) (flag string) {
	g1, _ := hex.DecodeString(generatorG1)
	g2, _ := hex.DecodeString(generatorG2)
	infinity := append([]byte{0x40}, make([]byte, len(g2)-1)...)
	key := slices.Concat(g1, g1, g2, infinity, g1, infinity, []byte{0, 0, byte(which.inputs >> 8), byte(which.inputs)}, bytes.Repeat(g1, which.inputs))
	const emptyQueries = 5 * 4
	path := c.path("insecure-params", which.name)
	must(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(c.t, os.WriteFile(path+".vk", key, 0o600))
	must(c.t, os.WriteFile(path+".params", slices.Concat(key, make([]byte, emptyQueries)), 0o600))

	compressed := func(point []byte) []byte { return append([]byte{point[0] | 0x80}, point[1:len(point)/2]...) }
	result, err := json.Marshal(child.Result{Output: bytes.Repeat(slices.Concat(compressed(g1), compressed(g2), compressed(g1)), which.partitions)})
	must(c.t, err)
	must(c.t, os.WriteFile(c.path("stamp.json"), result, 0o600))
	return fmt.Sprintf(`--executor=%s=cp %s "$(sed 's/.*"ResultPath":"\([^"]*\)".*/\1/')"`, which.task, quote(c.path("stamp.json")))
}
