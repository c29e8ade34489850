//go:build ffi

package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/storiface"
)

func TestAGPUStaysClaimedWhileItsWorkerIsDead(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	settings := append(nvmltest.Build(t, 1).Env(), gate.on("PC2"), "PC2_GPU_UTILIZATION=1", "--ignore-resources")
	first := c.startWorker("first", settings...)
	c.pledge("1")
	orphan := gate.next()
	first.stop(syscall.SIGKILL)

	c.startWorker("second", settings...)
	c.pledge("1")
	c.awaitReason(2, api.StatePreCommit2, "waiting for 1 GPU")
	gate.expectArrivals(1)
	orphan.pass()
	if next := gate.next(); next.sector != 2 {
		t.Errorf("sector %d came to the gate", next.sector)
	}
}

func TestAFullJournalCostsASectorNothing(t *testing.T) {
	c := startCluster(t)
	journal := c.path("box", "calls")
	must(t, os.MkdirAll(journal, 0o700))
	if err := unix.Mount("tmpfs", journal, "tmpfs", 0, "size=4m"); err != nil {
		t.Skip("this needs the right to mount:", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(journal, unix.MNT_DETACH)) })
	c.startWorker("box")
	ballast := filepath.Join(journal, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 4<<20+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill up: %v", err)
	}

	c.pledge("1")
	c.await(1, "a full disk", func(s api.Sector) bool { return strings.Contains(fmt.Sprint(s.Attempts), "no space left") })
	must(t, os.Remove(ballast))
	for _, attempt := range c.awaitState(1, api.StateWaitSeed).Attempts {
		if attempt.Outcome == "failed" && !strings.Contains(attempt.Error, "no space left") {
			t.Errorf("got %+v", attempt)
		}
	}
}

// The vanilla proofs are real. An executor stands in for the SNARK, and keeps its request.
func TestAPoStWorkerReadsRemotelyAndDoesNotWaitForTheGPU(t *testing.T) {
	c := startCluster(t)
	driver, gate := nvmltest.Build(t, 1), newGate(t)
	c.startWorker("sealer", slices.Concat(weightless, driver.Env(), []string{gate.on("PC2"), "PC2_GPU_UTILIZATION=1"})...)
	c.pledge("1")
	gate.next().pass()
	sealed := c.awaitState(1, api.StateWaitSeed)
	c.pledge("1")
	holder := gate.next()

	params := c.path("window-params")
	writeParams(t, params, 'a')
	for _, suffix := range []string{".vk", ".params"} {
		must(t, os.Rename(filepath.Join(params, paramsName+suffix), filepath.Join(params, windowCircuit.name+suffix)))
	}
	const snark = `--executor=WDP=cat >request.json; flock -n "$TMPDIR/bellman.priority.lock" ` +
		`printf '{"Output":"%s"}' "$(printf %s "$CUDA_VISIBLE_DEVICES" | base64)" >"$TMPDIR/../result.json"`
	settings := append(driver.Env(), "--windowpost", snark, "WDP_GPU_UTILIZATION=1", "SEALYARD_INSECURE_PARAMS="+params)
	prover := c.startWorker("prover", append(settings, "--post-parallel-reads=1")...)
	expectList(t, view[[]string](prover.shell, "tasks", "list"), "WDP")
	prover.refuses("takes no other task", "tasks", "enable", "PC1")

	prove := func(numbers ...abi.SectorNumber) storiface.WindowPoStResult {
		endpoint, err := repo.Endpoint(prover.repo)
		must(t, err)
		client, hangUp := api.DialWorker(endpoint)
		defer hangUp()
		var sectors []storiface.PostSectorChallenge
		for _, number := range numbers {
			sectors = append(sectors, storiface.PostSectorChallenge{
				SealProof: abi.RegisteredSealProof_StackedDrg2KiBV1_1, SectorNumber: number,
				SealedCID: cid.MustParse(sealed.CommR), Challenge: []uint64{0, 7, 14, 21, 28, 35, 42, 49, 56, 63},
			})
		}
		result, err := client.GenerateWindowPoSt(t.Context(), abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1, 1000, sectors, 3, make([]byte, 32))
		must(t, err)
		return result
	}
	if got := prove(1); string(got.PoStProofs.ProofBytes) != driver.UUIDs[0] || got.Skipped != nil || !holder.alive() {
		t.Errorf("got %+v, want a proof from the card that PC2 still has", got)
	}
	var request child.Request
	encoded, err := os.ReadFile(c.path("request.json"))
	must(t, errors.Join(err, json.Unmarshal(encoded, &request)))
	if len(request.Proofs) != 1 || len(request.Proofs[0]) == 0 || request.Partition != 3 {
		t.Errorf("the SNARK was given %d vanilla proofs for partition %d", len(request.Proofs), request.Partition)
	}

	// Sector 2 has no trees yet, and there is no sector 9.
	want := []abi.SectorID{{Miner: 1000, Number: 2}, {Miner: 1000, Number: 9}}
	if got := prove(1, 2, 9); !slices.Equal(got.Skipped, want) || got.PoStProofs.ProofBytes != nil {
		t.Errorf("got %+v, want %v skipped", got, want)
	}
	expectList(t, c.filesOf(1), "sealer/cache", "sealer/sealed", "sealer/unsealed")

	prover = c.startWorker("hasty", append(settings, "--post-read-timeout=1ns")...)
	if got := prove(1); len(got.Skipped) != 1 {
		t.Errorf("with no time to read: got %+v", got)
	}
}
