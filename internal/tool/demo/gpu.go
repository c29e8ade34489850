package demo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/storiface"
)

// chooseGPU has PC2 and C2 run on a card, if the build can use one of the box's.
// The workers then fail any such task that the library does on the CPU.
func (c *cluster) chooseGPU(required bool) error {
	if !build.UsesGPU() && !required {
		return nil
	}
	monitor := hardware.NewGPUMonitor(hardware.GPUOptions{})
	defer monitor.Close()
	c.onGPU = slices.ContainsFunc(monitor.Report().GPUs, func(gpu storiface.GPU) bool {
		return gpu.Fault == "" && flavour.Own().CannotUse(gpu) == ""
	})
	switch {
	case c.onGPU:
		c.env = append(c.env, "PC2_GPU_UTILIZATION=1") // the default leaves a small sector's PC2 to the CPU
	case required || flavour.Own().SupraSeal():
		return errors.New("this box has no GPU that this build can use: `worker doctor` says why")
	default:
		c.heading("This box has no GPU that this build can use, so PC2 and C2 run on the CPU")
	}
	return nil
}

// checkGPUUsed ends the demo at the first fallback to the CPU, which a retry might hide.
func checkGPUUsed(attempts []api.Attempt) error {
	for _, attempt := range attempts {
		if attempt.Warning != "" {
			return fmt.Errorf("%s did not run on the GPU: %s", attempt.Task, attempt.Warning)
		}
	}
	return nil
}
