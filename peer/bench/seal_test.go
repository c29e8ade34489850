package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	smallProof                       = abi.RegisteredSealProof_StackedDrg8MiBV1_1
	smallPiece abi.UnpaddedPieceSize = 8 * mib / 128 * 127

	sealRounds = 3
	sealCap    = 40 * time.Second
)

var randomness = bytes.Repeat([]byte{0x1a}, 32)

func measureSealing(t *testing.T, results *table) {
	site := rig.NewSite(t)
	site.File("data", int(smallPiece))
	miner := site.StartMiner("--sector-size", "8MiB")
	site.StartWorker(rig.Worker, "box", miner.Info("worker"), "--commit=false")
	sealDirectly(t, site, 0) // makes the graph that all later runs share

	var number abi.SectorNumber
	var commR string
	ours := func() time.Duration {
		number++
		return timed(func() {
			hex := fmt.Sprintf("%x", randomness)
			miner.Run("sectors", "seal", "data", "--number", number.String(), "--ticket", hex, "--seed", hex)
			commR = miner.AwaitState(number, api.StateCommit2).CommR
		})
	}
	direct := func() time.Duration {
		return timed(func() {
			if want := sealDirectly(t, site, number); commR != want {
				t.Fatalf("the cluster's CommR is %s, and the library's %s", commR, want)
			}
		})
	}
	times, rounds := inTurns(sealRounds, capped(sealCap), ours, direct)
	ratio := times[0].Seconds() / times[1].Seconds()
	results.add(row{"`sectors seal`, on a miner and one worker", fmt.Sprintf("%.2f s", times[0].Seconds()),
		fmt.Sprintf("the FFI in one process %.2f s", times[1].Seconds()), ratio, "≤ 1.1", verdictOf(ratio <= 1.1)})
	results.noteRounds(rounds, sealRounds)
}

// sealDirectly returns CommR.
func sealDirectly(t *testing.T, site *rig.Site, number abi.SectorNumber) string {
	dir := t.TempDir()
	unsealed, sealed, cache := filepath.Join(dir, "unsealed"), filepath.Join(dir, "sealed"), filepath.Join(dir, "cache")
	rig.Must(t, os.Mkdir(cache, 0o755))
	rig.Must(t, os.WriteFile(sealed, nil, 0o644))
	data, err := os.Open(site.Path("data"))
	rig.Must(t, err)
	defer data.Close()
	staged, err := os.Create(unsealed)
	rig.Must(t, err)
	defer staged.Close()

	_, pieceCID, err := ffi.WriteWithoutAlignment(smallProof, data, smallPiece, staged)
	rig.Must(t, err)
	pieces := []abi.PieceInfo{{Size: smallPiece.Padded(), PieceCID: pieceCID}}
	layers, err := ffi.SealPreCommitPhase1(smallProof, cache, unsealed, sealed, number, rig.Actor, randomness, pieces)
	rig.Must(t, err)
	commR, commD, err := ffi.SealPreCommitPhase2(layers, cache, sealed)
	rig.Must(t, err)
	_, err = ffi.SealCommitPhase1(smallProof, commR, commD, cache, sealed, number, rig.Actor, randomness, randomness, pieces)
	rig.Must(t, err)
	return commR.String()
}
