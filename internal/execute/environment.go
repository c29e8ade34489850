package execute

import (
	"fmt"
	"os"
	"slices"
	"strings"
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
	// A warning in its log is the library's only sign that it gave up on a GPU.
	if namesGPU(env) && lookup(env, "RUST_LOG") == "" {
		env = append(env, "RUST_LOG=warn")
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
	if path, err := os.Executable(); err == nil && sameFile(path, link) {
		return path
	}
	return link
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
