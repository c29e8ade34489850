package hardware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shirou/gopsutil/v4/cpu"
)

// HasSHAExtensions reports whether the CPU computes SHA-256 in hardware.
// PreCommit1 is several times slower without.
func HasSHAExtensions() (bool, error) {
	cpus, err := cpu.Info()
	if err != nil {
		return false, fmt.Errorf("reading the CPU's features: %w", err)
	}
	if len(cpus) == 0 || len(cpus[0].Flags) == 0 {
		return false, errors.New("reading the CPU's features: /proc/cpuinfo lists none")
	}
	const x86, arm = "sha_ni", "sha2"
	return slices.Contains(cpus[0].Flags, x86) || slices.Contains(cpus[0].Flags, arm), nil
}
