//go:build ffi

package test

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/internal/testkit/pocltest"
)

// These tests run the library's own OpenCL kernels, on PoCL. `make test-gpu` runs them.

func newKernelCluster(t *testing.T) *cluster {
	features := libraryFeatures(t)
	if os.Getenv("SEALYARD_TEST_KERNELS") != "1" {
		t.Skip("needs an OpenCL build and PoCL: run `make test-gpu`")
	}
	c := newCluster(t)
	c.useBuild(builtAs(t, features))
	c.miner.limit = 20 * time.Minute
	return c
}

// mostlyOnCPU leaves the kernels a hundredth of each multiexp. PoCL is several times slower at them than the CPU's own code.
const mostlyOnCPU = "BELLMAN_CPU_UTILIZATION=0.99"

func TestRealKernelsBuildTreesAndSurviveABadCard(t *testing.T) {
	c := newKernelCluster(t)
	c.startMiner()
	driver := pocltest.Build(t, 2)
	c.workerShell("box").with(driver.Env()...).shows("doctor", driver.UUIDs[0]+" ran a small PC2", driver.UUIDs[1]+" ran a small PC2")
	perPC2 := driver.Launches(1, "PC2", "hash_")
	if perPC2 == 0 || driver.Launches(0, "PC2", "hash_") != perPC2 {
		t.Fatalf("the doctor launched %d and %d kernels", driver.Launches(0, "PC2", ""), perPC2)
	}

	driver.Hook(fmt.Sprintf(`[ "$1" != 0 ] || exit %d`, pocltest.Fail))
	if got := c.workerShell("box").with(driver.Env()...).try("doctor"); got.status != 1 || strings.Count(got.stdout, "failed a small real task") != 1 {
		t.Errorf("with a bad card the doctor gave %+v", got)
	}
	c.startWorker("box", append(driver.Env(), "PC2_GPU_UTILIZATION=1")...)
	sectors := c.sealUntilSetAside()
	expectAttempts(t, sectors[0], "PC2 box failed", "PC2 box done")
	expectIn(t, fmt.Sprint(sectors[0].Attempts), "its first panic", "CL_OUT_OF_RESOURCES")
	const others = 3 // two of the doctor's, and the first sector that was spared the bad card
	if got, want := driver.Launches(1, "PC2", "hash_"), (others+len(sectors))*perPC2; got != want {
		t.Errorf("the good card ran %d kernels, want %d", got, want)
	}
}

// A 2KiB Winning PoSt's FFTs take three launches each, and come in batches of three.
const inSecondFFT = 5

func TestRealKernelsGiveOnlyValidPoSts(t *testing.T) {
	for name, test := range map[string]struct {
		// fault is what happens to one launch on the first card.
		fault int
		// multiexpsOn is the card that finishes the proof.
		multiexpsOn int
		want        string
	}{
		"an error in the middle of a batch": {pocltest.Fail, 0, "fell back to the CPU: GPU FFT failed"},
		"a wrong result in silence":         {pocltest.Skip, 1, "gave a proof that fails its check"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newKernelCluster(t)
			c.provide(winningCircuit, params.WinningPoSt)
			c.startMiner()
			c.sealOne()
			driver := pocltest.Build(t, 2)
			driver.Hook(fmt.Sprintf(`[ "$1 $3" != "0 %d" ] || exit %d`, inSecondFFT, test.fault))
			prover := c.startWorker("winning", append(driver.Env(), "--winningpost", mostlyOnCPU)...)

			expectProven(t, view[api.PoSt](c.miner, "proving", "winning", "1"), 1)
			expectIn(t, prover.output(), test.want)
			for _, kernel := range []string{"radix_fft", "G1Affine_multiexp", "G2Affine_multiexp"} {
				if driver.Launches(test.multiexpsOn, "WNP", kernel) == 0 {
					t.Errorf("card %d ran no %s", test.multiexpsOn, kernel)
				}
			}
			if started := strings.Count(prover.output(), "task started"); started != 1+test.multiexpsOn {
				t.Errorf("the proof was made %d times", started)
			}
		})
	}
}

func TestRealKernelsGoOnWithAC2AfterAPoSt(t *testing.T) {
	c := newKernelCluster(t)
	c.provide(sealCircuit, params.Seal)
	c.startMiner()
	must(t, os.Mkdir(c.path("tmp"), 0o700))
	driver := pocltest.Build(t, 1)
	// The C2 stands still in its second FFT until it has been told to yield.
	driver.Hook(fmt.Sprintf(`[ "$SEALYARD_TASK $3" = "C2 %d" ] || exit 0
		touch %s
		while flock --shared --nonblock "$TMPDIR/bellman.priority.lock" true; do sleep 0.1; done`, inSecondFFT, quote(c.path("paused"))))
	c.startWorker("box", append(driver.Env(), mostlyOnCPU, "--require-gpu", "TMPDIR="+c.path("tmp"))...)
	c.miner.ok("sectors", "pledge")
	c.await(1, "the second FFT", func(api.Sector) bool {
		_, err := os.Stat(c.path("paused"))
		return err == nil
	})

	lotus := flock.New(c.path("tmp", "bellman.priority.lock"))
	must(t, lotus.Lock())
	c.await(1, "yield", func(api.Sector) bool {
		logs, _ := filepath.Glob(c.path("box", "calls", "*", "scratch", "log"))
		return slices.ContainsFunc(logs, func(path string) bool {
			log, _ := os.ReadFile(path)
			return strings.Contains(string(log), "GPU acquired by a high priority process")
		})
	})
	must(t, lotus.Close())
	expectAttempts(t, c.awaitState(1, api.StateSealed), "C2 box done")
}

func TestRealKernelsNeedNoDriverToStart(t *testing.T) {
	c := newKernelCluster(t)
	for _, program := range []string{c.miner.program, c.workerShell("box").program} {
		file, err := elf.Open(binary(program))
		must(t, err)
		needed, err := file.ImportedLibraries()
		must(t, errors.Join(err, file.Close()))
		if slices.Contains(needed, "libOpenCL.so.1") {
			t.Errorf("%s needs %q", program, needed)
		}
	}

	// The loader finds this file first, and cannot load it.
	must(t, os.WriteFile(c.path("libOpenCL.so.1"), nil, 0o600))
	c.startMiner()
	cards := nvmltest.Build(t, 1).Env()
	withoutDriver := slices.Concat(cards, []string{strings.Replace(cards[0], "=", "="+c.dir+":", 1)})
	c.startWorker("box", append(withoutDriver, "PC2_GPU_UTILIZATION=1")...)
	expectIn(t, fmt.Sprint(c.sealOneByOne(1)[0].Attempts), "fell back to the CPU")

	c.provide(sealCircuit, params.Seal)
	for cause, shell := range map[string]shell{"PC2 did not run on the GPU": c.miner.with(withoutDriver...), "has no GPU": c.miner} {
		if got := shell.try("demo", "--require-gpu"); got.status != 1 || !strings.Contains(got.stderr, cause) {
			t.Errorf("the demo gave %+v, want a failure with %q", got, cause)
		}
	}
}
