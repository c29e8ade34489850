package sdr

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"go.uber.org/goleak"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

const (
	tiny  = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	small = abi.RegisteredSealProof_StackedDrg8MiBV1_1
)

var (
	testSector = abi.SectorID{Miner: 1000, Number: 1}
	testTicket = bytes.Repeat([]byte{1}, 32)
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

func digest(t testing.TB, path ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(readFile(t, path...)))
}

// counted is padded data whose node i is the hash of i.
func counted(nodes int) (data []byte) {
	for i := range uint64(nodes) {
		node := trimmedHash(binary.LittleEndian.AppendUint64(nil, i))
		data = append(data, node[:]...)
	}
	return data
}

// These digests are of files that the proofs library wrote.
func TestTheLibrarysBytes(t *testing.T) {
	for _, c := range []struct {
		proof          abi.RegisteredSealProof
		data           []byte
		replica, treeD string
		layers         []string
	}{
		{
			tiny, nil,
			"3e75e87332cd5d60132c1f9f9a8362e2e4cf190b46f4fd636fd8864b842d170b", "c052e3d081bdc66ad47aa2072b3cae0bd5a0bdccb0fa517d5e43102fd726d78a",
			[]string{"15a4a233f44c593466911846dfa69b7bdd7d241cdefe743452bfd77c78eee385", "187696ab8c544edce720fb7e79f948abda4747a8cb4629ac11be0bcfcd2d3cf0"},
		},
		{
			small, counted(1 << 18),
			"e3f670daf0851d522aac351e957a1d6d52c355cca68de42ee722014752998129", "fc9043446cb2117e9b61ca6acc7cdd0fdb2daf25a4563b596c2a203a8d9dd3b3",
			[]string{"07727d4808cae902422fcbc128c8daacca36aa3427b077668fafd68c6214c6aa", "5b16be47062f2bfeebd41d9fc62c18e15bead3068714c6e4675817ddec344632"},
		},
	} {
		dir, graphs := t.TempDir(), parents.Dir(t.TempDir())
		size, _ := c.proof.SectorSize()
		unsealed, sealed := filepath.Join(dir, "unsealed"), filepath.Join(dir, "sealed")
		must(t, os.WriteFile(unsealed, c.data, 0o644))
		root, err := WriteTreeD(t.Context(), size, unsealed, sealed, dir, "")
		must(t, err)
		if got := digest(t, dir, TreeDName); got != c.treeD {
			t.Errorf("%s: tree-d has the digest %s", size.ShortString(), got)
		}
		replica := ReplicaIDOf(c.proof, testSector, testTicket, root)
		if got := hex.EncodeToString(replica[:]); got != c.replica {
			t.Errorf("%s: the replica ID is %s", size.ShortString(), got)
		}
		for _, passes := range Passes() {
			cache := t.TempDir()
			_, err := Engine{Passes: passes, Parents: graphs}.Label(t.Context(), c.proof, replica, cache)
			must(t, err)
			if got := []string{digest(t, cache, LayerName(1)), digest(t, cache, LayerName(2))}; !slices.Equal(got, c.layers) {
				t.Errorf("%s in %d passes: the layers have the digests %s", size.ShortString(), passes, got)
			}
			if entries, _ := os.ReadDir(cache); len(entries) != 2 {
				t.Errorf("the cache has more than its layers: %v", entries)
			}
		}
	}
}

func TestUpstreamsElevenLayers(t *testing.T) {
	for nodes, want := range knownAnswers {
		for _, passes := range Passes() {
			for name, k := range map[string]kernel{"best": bestKernel(), "portable": portableKernel} {
				dir := t.TempDir()
				engine := Engine{Passes: passes, Parents: parents.Dir(t.TempDir())}
				l := engine.newLabeller(parents.NewGraph(uint64(nodes), knownPoRepID), knownLayers, knownReplica, dir)
				l.kernel = k
				_, err := l.label(t.Context())
				must(t, err)
				if got := hex.EncodeToString(readFile(t, dir, LayerName(knownLayers))[(nodes-1)*labelSize:]); got != want {
					t.Errorf("%d nodes, %d passes, the %s kernel: got %s", nodes, passes, name, got)
				}
			}
		}
	}
}

func TestWhatIsNotCoveredIsRefused(t *testing.T) {
	for proof, passes := range map[abi.RegisteredSealProof]int{abi.RegisteredSealProof_StackedDrg2KiBV1: 1, 20: 1, tiny: 8} {
		if _, err := (Engine{Passes: passes}).Label(t.Context(), proof, ReplicaID{}, t.TempDir()); err == nil {
			t.Errorf("proof type %d in %d passes was labelled", proof, passes)
		}
	}
}
