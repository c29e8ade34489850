//go:build ffi

package child

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	plain2KiB     = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	synthetic2KiB = abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep
)

// sharing is an empty sector after a native PC1, on the path that has this shared tree.
func sharing(t *testing.T, proof abi.RegisteredSealProof, shared string) *sealing {
	s := filled(t, proof, true)
	s.Passes, s.EmptyTree = 1, shared
	s.Input = s.do(storiface.TTPreCommit1).Output
	if !osfile.Same(s.treeD(), shared) {
		t.Fatal("the sector has a tree of its own")
	}
	return s
}

func (s *sealing) treeD() string { return filepath.Join(s.Cache, sectorfile.TreeDName) }

func TestNoTaskOfOneSectorChangesTheSharedTree(t *testing.T) {
	privateParentCache(t)
	shared := filepath.Join(t.TempDir(), "shared")
	other := sharing(t, plain2KiB, shared)
	want := contents(t, other.treeD())
	// To root it is writable anyway.
	must(t, os.Chmod(shared, 0o644))
	for _, proof := range []abi.RegisteredSealProof{plain2KiB, synthetic2KiB} {
		s := sharing(t, proof, shared)
		s.do(storiface.TTPreCommit2)
		s.Cids = s.do(storiface.TTPreCommit2).Cids
		s.do(storiface.TTCommit1)
		s.do(storiface.TTFinalize)
		wantCache(t, s.Cache)
	}
	for _, passes := range []int{0, 1} {
		s := sharing(t, plain2KiB, shared)
		s.Passes = passes
		s.add(strings.NewReader(dealData)).preCommit()
	}
	wantSame(t, contents(t, other.treeD()), want)
}

func TestADamagedSharedTreeCostsNoPreCommit1(t *testing.T) {
	privateParentCache(t)
	const name, leafBytes = "cache/" + sectorfile.TreeDName, 2 << 10
	for how, damage := range map[string]harm{
		"leaves":  flipped(name, 0, everyNode, 1),
		"parents": flipped(name, leafBytes, everyNode, 1),
		"root":    flipped(name, 2*leafBytes-33, once, 0x80),
		"size":    cut(name),
	} {
		t.Run(how, func(t *testing.T) {
			shared := filepath.Join(t.TempDir(), "shared")
			waiting := sharing(t, plain2KiB, shared)
			waiting.Cids = waiting.do(storiface.TTPreCommit2).Cids
			proof := waiting.do(storiface.TTCommit1).Output
			plain, synthetic := sharing(t, plain2KiB, shared), sharing(t, synthetic2KiB, shared)
			must(t, os.Chmod(shared, 0o644))
			damage.to(waiting)
			must(t, os.Chmod(shared, 0o444))

			if plain.do(storiface.TTPreCommit2).Cids != waiting.Cids {
				t.Error("PC2 gave another CommR")
			}
			synthetic.Cids = synthetic.do(storiface.TTPreCommit2).Cids
			synthetic.do(storiface.TTCommit1)
			if string(waiting.do(storiface.TTCommit1).Output) != string(proof) {
				t.Error("C1 gave another proof")
			}
			if !osfile.Same(waiting.treeD(), plain.treeD()) {
				t.Error("the sectors no longer share a tree")
			}
		})
	}
}

func TestAnEmptySectorsOtherDamageIsStillNamed(t *testing.T) {
	privateParentCache(t)
	s := sharing(t, plain2KiB, filepath.Join(t.TempDir(), "shared"))
	_, layerErr := flipped("cache/sc-02-data-layer-1.dat", 0, once, 1).to(s).try(storiface.TTPreCommit2)
	_, dataErr := flipped("unsealed", 5, once, 1).to(s).try(storiface.TTPreCommit1)
	if Damaged(layerErr) != storiface.FTCache || Damaged(dataErr) != storiface.FTUnsealed {
		t.Errorf("got %v", errors.Join(layerErr, dataErr))
	}
}
