package interop

import (
	"bytes"
	"os"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

const nativeEngine = "--pc1-engine=native"

func (s *sector) treeOn(box string) string {
	return s.site.Path(box, "cache", storiface.SectorName(s.ref.ID), "sc-02-data-tree-d.dat")
}

// sharingSectors are empty ones that have had PC1 on a box, and share its tree-d.
func sharingSectors(t *testing.T, site *rig.Site, miner *lotusminer.Miner, box string) (sectors [3]*sector) {
	var first os.FileInfo
	for i := range sectors {
		s := newSector(t, site, miner, abi.SectorNumber(1+i))
		s.addZeros()
		s.runPreCommit1()
		tree, err := os.Stat(s.treeOn(box))
		rig.Must(t, err)
		if i == 0 {
			first = tree
		} else if !os.SameFile(first, tree) {
			t.Fatal("the sectors do not share a tree")
		}
		sectors[i] = s
	}
	return sectors
}

func TestAStockWorkerOnThePathLeavesASharedTreeWhole(t *testing.T) {
	site := newSite(t)
	miner := lotusminer.Start(t, site, sectorSize)
	ours := site.StartWorker(rig.Worker, "box", miner.Info(), nativeEngine)
	sectors := sharingSectors(t, site, miner, "box")
	sealed, redone, waiting := sectors[0], sectors[1], sectors[2]
	want, err := os.ReadFile(waiting.treeOn("box"))
	rig.Must(t, err)
	ours.Stop()

	site.RunWorker(rig.LotusWorker, ours.Name, ours.Address, miner.Info())
	sealed.runPreCommit2()
	sealed.runCommit1()
	sealed.finalize()
	rig.Must(t, miner.ReleaseUnsealed(site.Context(), redone.ref, nil))
	redone.addData()
	redone.seal()
	if got, err := os.ReadFile(waiting.treeOn("box")); !bytes.Equal(got, want) {
		t.Errorf("another sector's tree has changed: %v", err)
	}
	waiting.runPreCommit2()
	waiting.runCommit1()
}

func TestAnEmptySectorChangesHandsAfterPreCommit1(t *testing.T) {
	for name, direction := range directions {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			miner := lotusminer.Start(t, site, sectorSize)
			flags := []string{"--precommit2=false"}
			if direction.from == rig.Worker {
				flags = append(flags, nativeEngine)
			}
			site.StartWorker(direction.from, "first", miner.Info(), flags...)
			site.StartWorker(direction.to, "second", miner.Info(), "--addpiece=false", "--precommit1=false")
			s := newSector(t, site, miner, 1)
			s.addZeros()
			s.runPreCommit1()
			want, err := os.ReadFile(s.treeOn("first"))
			rig.Must(t, err)
			s.runPreCommit2()
			if got, err := os.ReadFile(s.treeOn("second")); !bytes.Equal(got, want) {
				t.Errorf("the tree has arrived changed: %v", err)
			}
			s.runCommit1()
		})
	}
}
