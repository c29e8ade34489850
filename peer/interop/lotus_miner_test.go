package interop

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/ffiwrapper"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// underLotus gives a new sector to a Lotus miner that has our worker only.
func underLotus(t *testing.T, site *rig.Site, flags ...string) (*sector, rig.Daemon) {
	t.Helper()
	miner := lotusminer.Start(t, site, sectorSize)
	return newSector(t, site, miner, 1), site.StartWorker(rig.Worker, "ours", miner.Info(), flags...)
}

// lotusPiece is the commitment that Lotus's own code gives to half a sector of data.
func lotusPiece(t *testing.T, data []byte) abi.PieceInfo {
	t.Helper()
	reference, err := ffiwrapper.New(nil)
	rig.Must(t, err)
	piece, err := reference.DataCid(t.Context(), halfSector, bytes.NewReader(data))
	rig.Must(t, err)
	return piece
}

func TestOurWorkerSealsForLotus(t *testing.T) {
	s, _ := underLotus(t, newSite(t))
	s.addData()
	computed, err := s.miner.DataCid(s.site.Context(), halfSector, bytes.NewReader(s.data))
	rig.Must(t, err)
	if want := lotusPiece(t, s.data); s.pieces[0] != want || computed != want {
		t.Errorf("AP gave %v and DC %v, want %v", s.pieces[0], computed, want)
	}
	s.expectData(false) // in ranges, from our worker's /remote

	s.runPreCommit1()
	s.runPreCommit2()
	s.runCommit1()
	s.finalize(storiface.Range{Size: halfSector})
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed", "lotus-miner/unsealed")
	s.expectProvable()
	s.expectData(false)
}

func TestOurWorkerUnsealsForLotus(t *testing.T) {
	s, _ := underLotus(t, newSite(t))
	s.addData()
	s.seal()
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed")
	s.expectData(true)
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed", "lotus-miner/unsealed")
	s.expectProvable()
}

func TestOurWorkerSealsWithSyntheticPoRepForLotus(t *testing.T) {
	s, _ := underLotus(t, newSite(t))
	s.ref.ProofType = abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep
	s.addData()
	s.seal()
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed")
	s.expectProvable()
}

func TestOurWorkerUpdatesForLotus(t *testing.T) {
	s, _ := underLotus(t, newSite(t))
	s.addZeros()
	s.seal()
	keyFile := s.site.Path(lotusminer.Name, "sealed", storiface.SectorName(s.ref.ID))
	key, err := os.ReadFile(keyFile)
	rig.Must(t, err)

	vanilla := s.update()
	valid, err := ffi.SectorUpdate.VerifyVanillaProofs(updateProof, s.cids.Sealed, s.updated.NewSealed, s.updated.NewUnsealed, vanilla)
	if !valid {
		t.Errorf("PR1's proofs do not verify: %v", err)
	}
	s.finalizeUpdate()
	s.expectFiles("lotus-miner/cache", "lotus-miner/sealed", "lotus-miner/update", "lotus-miner/update-cache")
	s.expectProvable()

	// lotus-miner deletes the sector key once the update is final.
	rig.Must(t, s.miner.ReleaseSectorKey(s.site.Context(), s.ref))
	s.expectData(true)

	rig.Must(t, s.miner.GenerateSectorKeyFromData(s.site.Context(), s.ref, s.updated.NewUnsealed))
	regenerated, err := os.ReadFile(s.site.Path("ours", "sealed", filepath.Base(keyFile)))
	if !bytes.Equal(regenerated, key) {
		t.Errorf("GSK did not bring the sector key back: %v", err)
	}
}

func TestOurWorkerDownloadsForLotus(t *testing.T) {
	s, _ := underLotus(t, newSite(t), "--sector-download")
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Secret") != "open" {
			http.Error(w, "no secret", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(make([]byte, sectorSize))
	}))
	defer source.Close()

	rig.Must(t, s.miner.DownloadSectorData(s.site.Context(), s.ref, false, map[storiface.SectorFileType]storiface.SectorLocation{
		storiface.FTUnsealed: {URL: source.URL, Headers: []storiface.SecDataHttpHeader{{Key: "X-Secret", Value: "open"}}},
	}))
	s.expectFiles("ours/unsealed")
	s.data = make([]byte, halfSector)
	s.cids.Unsealed = lotusPiece(t, s.data).PieceCID // any will do, as nothing is unsealed
	s.expectData(false)
}

func TestOurWorkerOutlivesARestartOfLotus(t *testing.T) {
	for name, finishMeanwhile := range map[string]bool{"PC1 ends while it is down": true, "PC1 ends later": false} {
		t.Run(name, func(t *testing.T) {
			site, gate := newSite(t), rig.NewGate(t)
			s, worker := underLotus(t, site, gate.On("PC1"))
			s.addData()
			first := s.miner.Manager
			go func() { _, _ = first.SealPreCommit1(context.Background(), s.ref, ticket, s.pieces) }() // ends with the miner
			gate.Await()

			s.miner.Stop()
			if finishMeanwhile {
				gate.Open()
				rig.Eventually(t, "PC1 has written its last layer", func() bool {
					// The cache keeps its private name until the worker can declare it.
					layers, _ := filepath.Glob(site.Path(worker.Name, "cache", "fetching", "*", storiface.SectorName(s.ref.ID), "sc-02-data-layer-2.dat"))
					return len(layers) > 0
				})
			}
			s.miner.Start()
			gate.Open()

			s.runPreCommit1() // the state machine asks again, and is given the same call's result
			s.runPreCommit2()
			s.runCommit1()
			expectRuns(t, gate, 1)
		})
	}
}

func TestLotusGetsTheResultOfAWorkerThatRestarted(t *testing.T) {
	site, gate := newSite(t), rig.NewGate(t)
	s, worker := underLotus(t, site, gate.On("PC1"))
	s.addData()
	ended := s.startPreCommit1()
	gate.Await()

	worker.Kill()
	restarted := make(chan struct{})
	go func() { // it may attach only once the call that it adopted is over
		defer close(restarted)
		rig.Eventually(t, "the worker serves again", func() bool {
			_, err := worker.Try("info")
			return err == nil
		})
		gate.Open()
	}()
	site.RunWorker(rig.Worker, worker.Name, worker.Address, s.miner.Info(), gate.On("PC1"))
	<-restarted

	rig.Must(t, <-ended)
	s.runPreCommit2()
	s.runCommit1()
	expectRuns(t, gate, 1)
}

func TestANativePC1ForLotusGoesOnAfterAPowerCut(t *testing.T) {
	site, gate := newSite(t), rig.NewGate(t)
	// The task makes its layers, and is then held before its supervisor has stored its end.
	held := fmt.Sprintf(`--executor=PC1="$SEALYARD_EXECUTOR_DEFAULT" execute && echo $PPID >'%s' && %s`, site.Path("supervisor"), gate.Before("true"))
	s, worker := underLotus(t, site, nativeEngine, held)
	s.addData()
	ended := s.startPreCommit1()
	gate.Await()
	layers, _ := filepath.Glob(site.Path(worker.Name, "cache", "fetching", "*", "*", sdr.LayerName(1)))
	rig.Must(t, os.Link(layers[0], site.Path("layer")))
	noted, err := os.ReadFile(site.Path("supervisor"))
	rig.Must(t, err)
	supervisor, err := strconv.Atoi(strings.TrimSpace(string(noted)))
	rig.Must(t, err)

	worker.Kill()
	rig.Must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	site.RunWorker(rig.Worker, worker.Name, worker.Address, s.miner.Info(), nativeEngine)
	rig.Must(t, <-ended)
	if !osfile.Same(site.Path("layer"), site.Path(worker.Name, "cache", storiface.SectorName(s.ref.ID), sdr.LayerName(1))) {
		t.Error("the first layer was made again")
	}
	s.runPreCommit2()
	s.runCommit1()
}

func TestAMixedFleetSealsForLotus(t *testing.T) {
	for name, direction := range directions {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			miner := lotusminer.Start(t, site, sectorSize)
			site.StartWorker(direction.from, "first", miner.Info(), "--no-default", "--addpiece", "--precommit1")
			site.StartWorker(direction.to, "second", miner.Info(), "--no-default", "--precommit2")

			s := newSector(t, site, miner, 1)
			s.addData()
			s.runPreCommit1()
			s.expectFiles("first/cache", "first/sealed", "first/unsealed")
			s.runPreCommit2()
			s.expectFiles("first/unsealed", "second/cache", "second/sealed")
			s.runCommit1()
			s.finalize()
			s.expectFiles("lotus-miner/cache", "lotus-miner/sealed")
			s.expectProvable()
		})
	}
}
