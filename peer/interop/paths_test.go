package interop

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/filecoin-project/lotus/storage/paths"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// sealedByLotus leaves a sector with its data in a path that only Lotus's code has touched.
func sealedByLotus(t *testing.T, site *rig.Site) *sector {
	t.Helper()
	miner := lotusminer.Start(t, site, sectorSize)
	stock := site.StartWorker(rig.LotusWorker, "stock", miner.Info())
	s := newSector(t, site, miner, 7)
	s.addData()
	s.runPreCommit1()
	s.runPreCommit2()
	s.finalize(storiface.Range{Size: halfSector})
	stock.Kill()
	return s
}

func TestOurWorkerServesAPathThatLotusWrote(t *testing.T) {
	site := newSite(t)
	s := sealedByLotus(t, site)
	rig.Must(t, s.miner.DetachLocalStorage(site.Context(), site.Path(lotusminer.Name)))
	if s.fault() == "" {
		t.Fatal("the sector is provable with its path detached")
	}

	site.StartWorker(rig.Worker, "ours", s.miner.Info()).Run("storage", "attach", site.Path(lotusminer.Name))
	s.expectProvable()
	s.expectData(false)
}

func TestOurMinerServesAPathThatLotusWrote(t *testing.T) {
	site := newSite(t)
	s := sealedByLotus(t, site)
	challenge := s.challenge()
	want, err := s.miner.Remote.GenerateSingleVanillaProof(site.Context(), rig.Actor, challenge, windowProof)
	rig.Must(t, err)
	s.miner.Stop()

	miner := site.StartMiner()
	miner.Run("storage", "attach", site.Path(lotusminer.Name))
	expectText(t, miner.Run("storage", "find", "7"), pathID(t, site, lotusminer.Name), "sealed", "cache", "unsealed")
	if got := vanillaProof(t, miner, challenge); !bytes.Equal(got, want) {
		t.Errorf("our proof of the sector is %.60q, and Lotus's %.60q", got, want)
	}
	if _, err := miner.Try("sectors", "pledge", "--number", "7"); err == nil {
		t.Error("our miner would seal over Lotus's sector")
	}
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed", "lotus-miner/unsealed")
}

// vanillaProof asks our miner as a PoSt worker of either kind does.
func vanillaProof(t *testing.T, miner *rig.MinerDaemon, challenge storiface.PostSectorChallenge) []byte {
	t.Helper()
	body, err := json.Marshal(paths.SingleVanillaParams{Miner: rig.Actor, Sector: challenge, ProofType: windowProof})
	rig.Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+miner.Address+"/remote/vanilla/single", bytes.NewReader(body))
	rig.Must(t, err)
	request.Header = miner.Header()
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	proof, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return proof
}

func TestLotusServesAPathThatOurWorkerWrote(t *testing.T) {
	site := newSite(t)
	s, ours := underLotus(t, site)
	rig.Must(t, s.miner.DetachLocalStorage(site.Context(), site.Path(lotusminer.Name)))
	ours.Run("storage", "attach", "--init", "--store", site.Path("archive"))
	s.addData()
	s.runPreCommit1()
	s.runPreCommit2()
	s.finalize(storiface.Range{Size: halfSector})
	s.expectFiles("archive/cache", "archive/sealed", "archive/unsealed")
	ours.Stop()

	s.miner.Stop()
	s.miner.Start()
	rig.Must(t, s.miner.AddLocalStorage(site.Context(), site.Path("archive")))
	s.expectProvable()
	s.expectData(false)
}

func TestLotusOpensOurMinersRepoAsAPath(t *testing.T) {
	site := newSite(t)
	ours := site.StartMiner()
	submit(site, ours) // whose data stays in the repo
	ours.Stop()

	miner := lotusminer.Start(t, site, sectorSize)
	rig.Must(t, miner.AddLocalStorage(site.Context(), site.Path(ours.Name)))
	path, err := miner.Index.StorageInfo(site.Context(), storiface.ID(pathID(t, site, ours.Name)))
	if !path.CanStore {
		t.Errorf("Lotus sees the path as %+v: %v", path, err)
	}
}

// This is the migration of one box, and its way back.
func TestAWorkerGoesOnInTheRepoOfTheOtherKind(t *testing.T) {
	for name, direction := range directions {
		t.Run(name+" under Lotus", func(t *testing.T) {
			site := newSite(t)
			miner := lotusminer.Start(t, site, sectorSize)
			old := site.StartWorker(direction.from, "box", miner.Info())
			s := newSector(t, site, miner, 1)
			s.addData()
			s.runPreCommit1()
			old.Stop()

			site.RunWorker(direction.to, old.Name, old.Address, miner.Info())
			s.runPreCommit2()
			s.runCommit1()
			s.expectFiles("box/cache", "box/sealed", "box/unsealed")
		})
		t.Run(name+" under our miner", func(t *testing.T) {
			site := newSite(t)
			miner := site.StartMiner()
			old := site.StartWorker(direction.from, "box", miner.Info("worker"), "--commit=false")
			submit(site, miner)
			miner.AwaitState(1, api.StateWaitSeed)
			old.Stop()

			site.RunWorker(direction.to, old.Name, old.Address, miner.Info("worker"), "--commit=false")
			expectAttempts(t, commit1(miner), "AP box done", "PC1 box done", "PC2 box done", "C1 box done")
		})
	}
}
