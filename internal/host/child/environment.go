package child

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/osfile"
)

func (c Child) environment(req Request) []string {
	env := append(os.Environ(),
		"SEALYARD_TASK="+taskName(req.Task),
		fmt.Sprintf("SEALYARD_SECTOR=%d", req.Sector.ID.Number),
		"TMPDIR="+c.path(tempDir),
	)
	if req.ParamsDir != "" {
		env = append(env, "FIL_PROOFS_PARAMETER_CACHE="+req.ParamsDir)
	}
	env = slices.DeleteFunc(append(env, c.Env...), holdsToken)
	if namesGPU(env) {
		// Whatever the operator has chosen to log, a Watch must learn what became of the GPU.
		levels, _, _ := strings.Cut(lookup(env, "RUST_LOG"), "/") // a filter would apply to every line
		env = append(env, "RUST_LOG="+gpuLogLevels+","+cmp.Or(levels, "warn"))
	}
	if len(c.Shared) > 0 {
		// It would have the library take locks of other names, which no other task shares.
		env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "BELLPERSON_GPUS_PER_LOCK=") })
	}
	return env
}

func holdsToken(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasSuffix(name, "_API_INFO")
}

func namesGPU(env []string) bool {
	return slices.ContainsFunc([]string{"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}, func(name string) bool {
		devices := lookup(env, name)
		return devices != "" && devices != "-1"
	})
}

// lookup returns a variable's last value, which is the one that a child sees.
func lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// ownBinary is a path to the running program. Once an upgrade has replaced or
// removed its file, that is the kernel's link to the old one.
func ownBinary() string {
	link := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	if path, err := os.Executable(); err == nil && osfile.Same(path, link) {
		return path
	}
	return link
}
