package interop

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/filecoin-project/lotus/storage/sealer/ffiwrapper"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

var verifier = ffiwrapper.ProofVerifier

func expectVerdict(t *testing.T, what string, want bool) func(bool, error) {
	return func(valid bool, err error) {
		t.Helper()
		if valid != want {
			t.Errorf("Lotus's verifier says %t of %s: %v", valid, what, err)
		}
	}
}

// One test has both miners, so that each of the two large SNARKs is computed once.
func TestRealProofsOfASealAndItsUpdate(t *testing.T) {
	site, once := newSiteWithParams(t), rig.ComputeOnce(t, "C2", "PR2")
	s := proveForLotus(t, site, once)
	second := rig.NewSite(t)
	second.UseParams()
	proveWithAStockWorker(t, second, once, s)
}

func proveForLotus(t *testing.T, site *rig.Site, once []string) *sector {
	s, _ := underLotus(t, site, once...)
	s.addZeros()
	s.runPreCommit1()
	s.runPreCommit2()
	snark, err := s.miner.SealCommit2(t.Context(), s.ref, s.runCommit1())
	rig.Must(t, err)
	seal := proof.SealVerifyInfo{
		SealProof: sealProof, SectorID: s.ref.ID, Randomness: ticket, InteractiveRandomness: seed,
		SealedCID: s.cids.Sealed, UnsealedCID: s.cids.Unsealed, Proof: snark,
	}
	expectVerdict(t, "the seal", true)(verifier.VerifySeal(seal))
	seal.Number++
	expectVerdict(t, "the seal of another sector", false)(verifier.VerifySeal(seal))
	s.finalize()

	vanilla := s.update()
	updateSnark, err := s.miner.ProveReplicaUpdate2(t.Context(), s.ref, s.cids.Sealed, s.updated.NewSealed, s.updated.NewUnsealed, vanilla)
	rig.Must(t, err)
	update := proof.ReplicaUpdateInfo{
		UpdateProofType: updateProof, OldSealedSectorCID: s.cids.Sealed,
		NewSealedSectorCID: s.updated.NewSealed, NewUnsealedSectorCID: s.updated.NewUnsealed, Proof: updateSnark,
	}
	expectVerdict(t, "the update", true)(verifier.VerifyReplicaUpdate(update))
	update.NewUnsealedSectorCID = s.cids.Unsealed
	expectVerdict(t, "an update to other data", false)(verifier.VerifyReplicaUpdate(update))
	return s
}

// proveWithAStockWorker makes the same sector on our miner, with lotus-worker
// doing all but the SNARKs. Those verify only if it comes to the same commitments.
func proveWithAStockWorker(t *testing.T, site *rig.Site, once []string, same *sector) {
	miner := site.StartMiner()
	stock := site.StartWorker(rig.LotusWorker, "stock", miner.Info("worker"))
	site.StartWorker(rig.Worker, "ours", miner.Info("worker"), append(once, "--no-default", "--commit", "--prove-replica-update2")...)
	data := site.File("data", halfSector)

	miner.Run("sectors", "pledge", "--ticket", fmt.Sprintf("%x", ticket), "--seed", fmt.Sprintf("%x", seed), "--wait")
	miner.Run("sectors", "update", "1", "data", "--wait")
	miner.Run("sectors", "release-unsealed", "1", "--wait")
	rig.Eventually(t, "the stock worker's copies and the unsealed file are gone", func() bool {
		return slices.Equal(site.FilesOf(1), []string{"miner/cache", "miner/sealed", "miner/update", "miner/update-cache"})
	})
	if read := miner.Run("sectors", "read", "1"); read != string(data) {
		t.Errorf("unsealed %d bytes that are not the original ones", len(read))
	}

	sealed := miner.AwaitState(1, api.StateSealed)
	if want := same.updated.NewSealed.String(); sealed.CommR != want {
		t.Errorf("CommR is %s, and was %s under Lotus", sealed.CommR, want)
	}
	for _, attempt := range sealed.Attempts {
		byStock := slices.Contains([]string{"AP", "PC1", "PC2", "C1", "FIN", "RU", "UNS"}, attempt.Task)
		if attempt.Outcome != api.OutcomeDone || byStock && attempt.Worker != "stock" {
			t.Errorf("unexpected attempt: %+v", attempt)
		}
	}
	miner.Run("sectors", "check")
	moveByHandTo(t, site, miner, stock)
}

// moveByHandTo takes the first sector to a worker that it has been on, where its files look like that worker's leftovers.
func moveByHandTo(t *testing.T, site *rig.Site, miner *rig.MinerDaemon, worker rig.Daemon) {
	kinds, name := []string{"cache", "sealed", "unsealed", "update", "update-cache"}, fmt.Sprintf("s-t0%d-1", rig.Actor)
	var before, after []string
	for _, kind := range kinds {
		before, after = append(before, miner.Name+"/"+kind), append(after, worker.Name+"/"+kind)
	}
	rig.Eventually(t, "only the miner has the sector", func() bool { return slices.Equal(site.FilesOf(1), before) })
	for _, kind := range kinds {
		rig.Must(t, os.Rename(site.Path(miner.Name, kind, name), site.Path(worker.Name, kind, name)))
	}
	worker.Run("storage", "redeclare", "--all")
	miner.Run("storage", "redeclare", "--all")
	rig.Eventually(t, "the sector is whole where it lies", func() bool {
		_, err := miner.Try("sectors", "check", "1")
		return err == nil
	})
	expectList(t, site.FilesOf(1), after...)
}

func TestRealProofByOurMinerOfASectorThatLotusSealed(t *testing.T) {
	for name, startProver := range map[string]func(*testing.T, *rig.Site, *rig.MinerDaemon){
		"on our worker": func(_ *testing.T, site *rig.Site, miner *rig.MinerDaemon) {
			site.StartWorker(rig.Worker, "window", miner.Info("worker"), "--windowpost")
		},
		"on a stock worker": startStockProver,
	} {
		t.Run(name, func(t *testing.T) {
			site := newSiteWithParams(t)
			s := sealedByLotus(t, site)
			s.miner.Stop()
			miner := site.StartMiner()
			miner.Run("storage", "attach", site.Path(lotusminer.Name))
			startProver(t, site, miner)

			var post api.PoSt
			miner.JSON(&post, "proving", "window", "--randomness", fmt.Sprintf("%x", seed))
			expectVerdict(t, "the Window PoSt", true)(verifier.VerifyWindowPoSt(site.Context(), proof.WindowPoStVerifyInfo{
				Randomness: slices.Clone(seed), Proofs: []proof.PoStProof{{PoStProof: post.ProofType, ProofBytes: post.Proof}}, Prover: rig.Actor,
				ChallengedSectors: []proof.SectorInfo{{SealProof: sealProof, SectorNumber: s.ref.ID.Number, SealedCID: s.cids.Sealed}},
			}))
		})
	}
}

// startStockProver changes the tasks of a running lotus-worker, since with
// --windowpost it would replace the development parameters by downloads.
func startStockProver(t *testing.T, site *rig.Site, miner *rig.MinerDaemon) {
	daemon := site.StartWorker(rig.LotusWorker, "window", miner.Info("worker"), "--no-default", site.CopyParams("*-proof-of-spacetime-*"))
	worker, ctx := lotusminer.DialWorker(t, daemon, miner.Header()), site.Context()
	sealing, err := worker.TaskTypes(ctx)
	rig.Must(t, err)
	for task := range sealing {
		rig.Must(t, worker.TaskDisable(ctx, task))
	}
	rig.Must(t, worker.TaskEnable(ctx, sealtasks.TTGenerateWindowPoSt))
	rig.Eventually(t, "our miner lists the PoSt worker", func() bool {
		return strings.Contains(miner.Run("proving", "workers", "--json"), string(sealtasks.TTGenerateWindowPoSt))
	})
}

// The sectors lie on Lotus's miner, and our PoSt workers read their challenges from it.
func TestRealProofsOfSpacetimeSatisfyLotus(t *testing.T) {
	site := newSiteWithParams(t)
	miner := lotusminer.Start(t, site, sectorSize)
	site.StartWorker(rig.Worker, "sealing", miner.Info())
	site.StartWorker(rig.Worker, "window", miner.Info(), "--windowpost")
	site.StartWorker(rig.Worker, "winning", miner.Info(), "--winningpost")
	// Without such workers, the manager would prove by itself.
	for _, task := range []sealtasks.TaskType{sealtasks.TTGenerateWindowPoSt, sealtasks.TTGenerateWinningPoSt} {
		if !slices.ContainsFunc(slices.Collect(maps.Values(miner.WorkerStats(site.Context()))), func(w storiface.WorkerStats) bool {
			return w.Enabled && slices.Contains(w.Tasks, task)
		}) {
			t.Fatalf("Lotus has no worker for %s", task.Short())
		}
	}

	// Three sectors make two partitions, and the last is an updated one.
	var proving []proof.ExtendedSectorInfo
	var public []proof.SectorInfo
	for number := abi.SectorNumber(1); number <= 3; number++ {
		s := newSector(t, site, miner, number)
		s.addZeros()
		s.seal()
		var key *cid.Cid
		if number == 3 {
			s.update()
			s.finalizeUpdate()
			key = &s.cids.Sealed
		}
		proving = append(proving, proof.ExtendedSectorInfo{SealProof: sealProof, SectorNumber: number, SectorKey: key, SealedCID: s.current().Sealed})
		public = append(public, proof.SectorInfo{SealProof: sealProof, SectorNumber: number, SealedCID: s.current().Sealed})
	}
	randomness := func() abi.PoStRandomness { return bytes.Repeat([]byte{0xfe}, 32) } // Lotus masks it in place

	window, skipped, err := miner.GenerateWindowPoSt(site.Context(), rig.Actor, windowProof, proving, randomness())
	if err != nil || len(skipped) > 0 {
		t.Fatalf("the Window PoSt skipped %v: %v", skipped, err)
	}
	expectVerdict(t, "the Window PoSt", true)(verifier.VerifyWindowPoSt(site.Context(),
		proof.WindowPoStVerifyInfo{Randomness: randomness(), Proofs: window, ChallengedSectors: public, Prover: rig.Actor}))

	winning, err := miner.GenerateWinningPoSt(site.Context(), rig.Actor, proving[2:], randomness())
	rig.Must(t, err)
	expectVerdict(t, "the Winning PoSt", true)(verifier.VerifyWinningPoSt(site.Context(),
		proof.WinningPoStVerifyInfo{Randomness: randomness(), Proofs: winning, ChallengedSectors: public[2:], Prover: rig.Actor}))

	lost := abi.SectorID{Miner: rig.Actor, Number: 2}
	rig.Must(t, os.Remove(site.Path(lotusminer.Name, "sealed", storiface.SectorName(lost))))
	_, skipped, err = miner.GenerateWindowPoSt(site.Context(), rig.Actor, windowProof, proving[:2], randomness())
	if !slices.Equal(skipped, []abi.SectorID{lost}) {
		t.Errorf("with a sector's file gone, the Window PoSt skipped %v: %v", skipped, err)
	}
}
