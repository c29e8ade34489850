// Package flavour says what the proofs library can do as it was built: which
// cards it can use, and whether it has multicore SDR.
package flavour

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/storiface"
)

const multicoreVariable = "FIL_PROOFS_USE_MULTICORE_SDR"

// A Flavour is a build's features, as --version lists them. It is empty for a
// program that was not built by make, whose features are unknown.
type Flavour []string

// Own returns this program's flavour.
func Own() Flavour { return build.Features() }

// SupraSeal reports whether SNARKs are SupraSeal's. Those cannot run on the
// CPU, and take none of the library's GPU locks.
func (f Flavour) SupraSeal() bool { return slices.Contains(f, "cuda-supraseal") }

// CannotUse says why the library has no use for a card, and is empty if it has.
func (f Flavour) CannotUse(gpu storiface.GPU) string {
	switch {
	case slices.Contains(f, "opencl"):
		return ""
	case !slices.Contains(f, "cuda") && !f.SupraSeal():
		return "this is a CPU-only build: rebuild with `make GPU=cuda` or `make GPU=opencl`"
	case gpu.Ordinal != nil:
		return "a CUDA build cannot use an AMD card: rebuild with `make GPU=opencl`"
	}
	// A newer card runs the kernels of an older one, and not the reverse.
	arch, err := strconv.Atoi(strings.Replace(gpu.ComputeCapability, ".", "", 1))
	if oldest := f.oldestArch(); err == nil && arch < oldest {
		return fmt.Sprintf("its compute capability is %s, and this build's kernels start at sm_%d: add it to CUDA_ARCHS", gpu.ComputeCapability, oldest)
	}
	return ""
}

// oldestArch is zero if the build lists none. They are listed in ascending order.
func (f Flavour) oldestArch() int {
	for _, feature := range f {
		var arch int
		if _, err := fmt.Sscanf(feature, "sm_%d", &arch); err == nil {
			return arch
		}
	}
	return 0
}

// ReadOverrides is storiface.ReadOverrides of this process's environment, except
// that no cores are reserved for a multicore SDR that the library lacks.
func (f Flavour) ReadOverrides() (storiface.Overrides, error) {
	environ := os.Environ()
	if f.MulticoreProblem() != "" {
		environ = append(environ, multicoreVariable+"=0")
	}
	return storiface.ReadOverrides(environ)
}

// MulticoreProblem is empty unless the environment asks for multicore SDR, and the library lacks it.
func (f Flavour) MulticoreProblem() string {
	if storiface.LabellingThreads(os.Environ()) == 1 || !f.lacksMulticore() {
		return ""
	}
	return multicoreVariable + " is set, but this build lacks multicore SDR, so PC1 runs on one core: " +
		"install hwloc (libhwloc-dev) and build again, or use the package"
}

// LabellingThreads is how many threads of a PC1 or an unsealing are busy all the time.
func (f Flavour) LabellingThreads() int {
	if f.lacksMulticore() {
		return 1
	}
	return storiface.LabellingThreads(os.Environ())
}

func (f Flavour) lacksMulticore() bool { return len(f) > 0 && !slices.Contains(f, "multicore-sdr") }
