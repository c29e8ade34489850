// Command gpucheck shows, without a miner or a network, that a box's GPU does
// the proofs library's work and does it rightly. `make gpu-check` packs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/storiface"
)

const cleanUpLimit = 5 * time.Second

func main() {
	limit := flag.Duration("limit", 10*time.Minute, "fail if the checks take longer than this")
	flag.Parse()
	var err error
	switch {
	case flag.Arg(0) == "execute": // its tasks are children, as a worker's are
		err = child.Main()
	case flag.NArg() > 0:
		err = fmt.Errorf("it takes no arguments, and was given %q", flag.Args())
	default:
		err = run(*limit)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpu-check:", err)
		os.Exit(1)
	}
}

func run(limit time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the checks had not ended after %s", limit))
	defer cancel()
	// A call into a driver that hangs cannot be cancelled.
	defer context.AfterFunc(ctx, func() {
		time.Sleep(cleanUpLimit)
		fmt.Fprintln(os.Stderr, "gpu-check: the driver does not answer:", context.Cause(ctx))
		os.Exit(1)
	})()
	started := time.Now()
	fmt.Println("Sealyard", build.UserVersion())

	monitor := hardware.NewGPUMonitor(hardware.GPUOptions{})
	defer monitor.Close()
	report := monitor.Report()
	gpu, err := chooseCard(report)
	if err != nil {
		return err
	}
	fmt.Printf("Checking %s (%s, driver %s)\n", gpu.UUID, gpu.Model, gpu.DriverVersion)

	dir, err := os.MkdirTemp("", "sealyard-gpu-check-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	b := &bench{dir: dir, gpu: gpu}
	failed := 0
	for _, check := range []struct {
		name string
		run  func(context.Context) (string, error)
	}{
		{"NVML beside nvidia-smi", func(ctx context.Context) (string, error) { return checkReport(ctx, report) }},
		{"PC2 at 8MiB", b.checkPC2},
		{"Parameters at 2KiB", b.prepareProofs},
		{"C2 at 2KiB", b.checkC2},
		{"Winning PoSt at 2KiB", b.checkWinningPoSt},
		{"A PoSt pre-empts a C2", b.checkPreemption},
	} {
		detail, err := check.run(ctx)
		verdict := "ok"
		if errors.Is(err, errSkipped) {
			verdict = "skipped"
		} else if err != nil {
			verdict, detail = "FAILED", err.Error()
			failed++
		}
		fmt.Printf("%-8s %-23s %s\n", verdict, check.name, detail)
	}
	if failed > 0 {
		return fmt.Errorf("%d of the checks failed", failed)
	}
	fmt.Println("The GPU did its work. The checks took", time.Since(started).Round(time.Second))
	return nil
}

// errSkipped marks a check that does not apply to this card or build. Its detail says why.
var errSkipped = errors.New("skipped")

// chooseCard takes the first that can be used. CUDA_VISIBLE_DEVICES chooses another.
func chooseCard(report hardware.GPUReport) (storiface.GPU, error) {
	reasons := slices.Clone(report.Problems)
	for _, gpu := range report.GPUs {
		reason := cmp.Or(gpu.Fault, flavour.Own().CannotUse(gpu))
		if reason == "" {
			return gpu, nil
		}
		reasons = append(reasons, gpu.UUID+": "+reason)
	}
	if len(reasons) == 0 {
		return storiface.GPU{}, errors.New("neither NVML nor OpenCL finds a GPU on this box")
	}
	return storiface.GPU{}, fmt.Errorf("there is no GPU to check: %s", strings.Join(reasons, "; "))
}
