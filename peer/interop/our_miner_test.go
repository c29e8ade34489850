package interop

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// submit gives our miner its first sector, which will wait for its seed, and returns the data.
func submit(site *rig.Site, miner *rig.MinerDaemon) []byte {
	data := site.File("data", halfSector)
	miner.Run("sectors", "seal", "data", "--ticket", fmt.Sprintf("%x", ticket), "--seed", "later")
	return data
}

// commit1 gives the first sector its seed. With no worker for C2, it stops after C1.
func commit1(miner *rig.MinerDaemon) api.Sector {
	miner.Run("sectors", "seed", "1", fmt.Sprintf("%x", seed))
	return miner.AwaitState(1, api.StateCommit2)
}

// expectAttempts compares all of a sector's attempts, each written as "PC1 stock done".
// A task that ran more than once in a row, as AP does for each piece, is written once.
func expectAttempts(t *testing.T, sector api.Sector, want ...string) {
	t.Helper()
	var got []string
	for _, attempt := range sector.Attempts {
		got = append(got, fmt.Sprintf("%s %s %s", attempt.Task, attempt.Worker, attempt.Outcome))
	}
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got the attempts %q, want %q\n%+v", got, want, sector.Attempts)
	}
}

func TestAStockWorkerSealsForOurMiner(t *testing.T) {
	site := newSite(t)
	miner := site.StartMiner()
	site.StartWorker(rig.LotusWorker, "stock", miner.Info("worker"))
	data := submit(site, miner)
	miner.AwaitState(1, api.StateWaitSeed)
	expectAttempts(t, commit1(miner), "AP stock done", "PC1 stock done", "PC2 stock done", "C1 stock done")

	if read := miner.Run("sectors", "read", "1"); !bytes.Equal([]byte(read), data) {
		t.Errorf("read %d bytes that are not the original ones", len(read))
	}
	expectText(t, miner.Run("sealing", "data-cid", "data"), lotusPiece(t, data).PieceCID.String())
	miner.Run("sectors", "remove", "1")
	rig.Eventually(t, "the stock worker has deleted the sector", func() bool { return len(site.FilesOf(1)) == 0 })
}

func TestAStockWorkerOutlivesARestartOfOurMiner(t *testing.T) {
	site := newSite(t)
	miner := site.StartMiner()
	site.StartWorker(rig.LotusWorker, "stock", miner.Info("worker"))
	submit(site, miner)
	miner.AwaitState(1, api.StateWaitSeed)
	miner.Restart()
	expectAttempts(t, commit1(miner), "AP stock done", "PC1 stock done", "PC2 stock done", "C1 stock done")
}

func TestAMixedFleetSealsForOurMiner(t *testing.T) {
	for name, direction := range directions {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			miner := site.StartMiner()
			site.StartWorker(direction.from, "first", miner.Info("worker"), "--no-default", "--addpiece", "--precommit1")
			site.StartWorker(direction.to, "second", miner.Info("worker"), "--no-default", "--precommit2")
			submit(site, miner)
			miner.AwaitState(1, api.StateWaitSeed)
			expectAttempts(t, commit1(miner), "AP first done", "PC1 first done", "PC2 second done", "C1 second done")
			expectList(t, site.FilesOf(1), "first/unsealed", "second/cache", "second/sealed")
		})
	}
}

// After PC2, a small sector's cache has a file whose name Lotus refuses to unpack.
func TestAStockWorkerIsNotSentACacheThatItCannotUnpack(t *testing.T) {
	site := newSite(t)
	miner := site.StartMiner()
	site.StartWorker(rig.Worker, "ours", miner.Info("worker"), "--commit=false")
	submit(site, miner)
	miner.AwaitState(1, api.StateWaitSeed)

	stock := site.StartWorker(rig.LotusWorker, "stock", miner.Info("worker"))
	miner.Start("drain", "sealing", "drain", "ours").AwaitLog("sector 1") // its sectors now go wherever they can
	expectAttempts(t, commit1(miner), "AP ours done", "PC1 ours done", "PC2 ours done", "C1 ours done")

	askToFetchCache(t, site, miner, stock)
	stock.AwaitLog("sc-02-data-tree-c.dat")
	if files := site.FilesOf(1); slices.Contains(files, "stock/cache") {
		t.Errorf("lotus-worker could fetch the cache after all: %q", files)
	}
}

func askToFetchCache(t *testing.T, site *rig.Site, miner *rig.MinerDaemon, worker rig.Daemon) {
	t.Helper()
	remote := lotusminer.DialWorker(t, worker, miner.Header())
	ref := storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: 1}, ProofType: sealProof}
	_, err := remote.Fetch(site.Context(), ref, storiface.FTCache, storiface.PathSealing, storiface.AcquireCopy)
	rig.Must(t, err)
	rig.Must(t, remote.WaitQuiet(site.Context()))
}
