// Package pocltest builds an OpenCL driver that shows PoCL's devices, which are
// the CPU, as NVIDIA cards. The proofs library's real kernels then run without
// a GPU, and a test can count their launches and make them fail.
package pocltest

import (
	_ "embed" // For the driver's source.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const uuidFormat = "GPU-%08x-5ea1-4000-8000-000000000000"

//go:embed testdata/driver.c
var source string

// What a hook's exit status makes of a launch.
const (
	// Fail gives the library an error.
	Fail = 1
	// Skip reports success and computes nothing, as a card with a silent fault would.
	Skip = 2
)

// A Driver is a compiled driver with its cards.
type Driver struct {
	UUIDs []string

	t   testing.TB
	dir string
}

// Build compiles a driver, which lasts until the test ends. It needs PoCL and OpenCL's headers.
func Build(t testing.TB, cards int) *Driver {
	t.Helper()
	d := &Driver{t: t, dir: t.TempDir()}
	for card := range cards {
		d.UUIDs = append(d.UUIDs, fmt.Sprintf(uuidFormat, card))
	}
	library := filepath.Join(d.dir, "driver.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-ldl", fmt.Sprintf("-DSTATE_DIR=%q", d.dir))
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("compiling the stand-in OpenCL driver: %v\n%s", err, output)
	}
	d.write("driver.icd", library+"\n")
	return d
}

// Env returns the variables to append to a program's environment, so that it finds these cards.
func (d *Driver) Env() []string {
	env := []string{
		"OCL_ICD_VENDORS=" + d.dir,
		"CUDA_VISIBLE_DEVICES=" + strings.Join(d.UUIDs, ","),
		"POCL_DEVICES=" + strings.TrimSpace(strings.Repeat("basic ", len(d.UUIDs))),
		"POCL_SIGFPE_HANDLER=0", // a Go program cannot live with PoCL's
	}
	// A kernel takes up to a minute to compile, so all tests share the user's cache of them.
	if cache, err := os.UserCacheDir(); err == nil {
		env = append(env, "POCL_CACHE_DIR="+filepath.Join(cache, "sealyard", "pocl"))
	}
	return env
}

// Hook has a shell script run before each launch, with the card's index as $1,
// the kernel's name as $2, and the process's count of launches, from 1, as $3.
// It may exit with Fail or Skip.
func (d *Driver) Hook(script string) { d.write("hook", script) }

// Launches counts the kernels that have run on a card, for a task, and have a text in their names.
func (d *Driver) Launches(card int, task, kernel string) (count int) {
	log, _ := os.ReadFile(filepath.Join(d.dir, "launches")) // there is none before the first
	for line := range strings.Lines(string(log)) {
		if name, ok := strings.CutPrefix(line, fmt.Sprintf("%d %s ", card, task)); ok && strings.Contains(name, kernel) {
			count++
		}
	}
	return count
}

func (d *Driver) write(name, content string) {
	d.t.Helper()
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o644); err != nil {
		d.t.Fatal(err)
	}
}
