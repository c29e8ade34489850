package doctor

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/trial"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/storiface"
)

// trialLimit leaves a driver time to compile the kernels, which it does once.
const trialLimit = 5 * time.Minute

// checkGPUs takes no card's word for its health: each that the build can use must pass prove.
func checkGPUs(report hardware.GPUReport, library flavour.Flavour, prove func(storiface.GPU) (time.Duration, error)) []Finding {
	const check = "GPUs"
	var findings []Finding
	for _, problem := range report.Problems {
		findings = append(findings, Finding{check, Warning, problem, "compare with nvidia-smi or clinfo, then mend the driver or the setting"})
	}
	if len(report.GPUs) == 0 && library.SupraSeal() {
		return append(findings, Finding{check, Warning, "none to use, and a SupraSeal build makes no SNARK on the CPU", "leave C2 and PoSt to other boxes"})
	}
	if len(report.GPUs) == 0 {
		return append(findings, Finding{check, OK, "none to use; PC2 and C2 run on the CPU", ""})
	}
	for _, gpu := range report.GPUs {
		leaveOut := "or leave it out with --ignore-gpu " + gpu.UUID
		if gpu.Fault != "" {
			findings = append(findings, Finding{check, Warning, gpu.UUID + " is out of service: " + gpu.Fault, "look for Xids in dmesg, " + leaveOut})
		} else if reason := library.CannotUse(gpu); reason != "" {
			findings = append(findings, Finding{check, Warning, gpu.UUID + " is not used, because " + reason, ""})
		} else if took, err := prove(gpu); err != nil {
			findings = append(findings, Finding{check, Failure, fmt.Sprintf("%s failed a small real task: %v", gpu.UUID, err), "mend the driver or the card, " + leaveOut})
		} else {
			findings = append(findings, Finding{check, OK, fmt.Sprintf("%s ran a small PC2 in %s, with the CPU's result", gpu.UUID, took.Round(100*time.Millisecond)), ""})
		}
	}
	return findings
}

// proveCard gives each card a sector of its own, since one that fails may leave its files damaged.
func proveCard(ctx context.Context, gpu storiface.GPU) (time.Duration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, trialLimit, fmt.Errorf("it had not ended after %s", trialLimit))
	defer cancel()
	dir, err := os.MkdirTemp("", "sealyard-doctor-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	sector, err := trial.Seal(ctx, dir, abi.RegisteredSealProof_StackedDrg2KiBV1_1)
	if err != nil {
		return 0, fmt.Errorf("on the CPU, for comparison: %w", err)
	}
	return sector.PC2OnCard(ctx, gpu)
}
