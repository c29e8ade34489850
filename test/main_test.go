//go:build ffi

package test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"
)

// patience bounds each wait. It only matters when a test is about to fail.
const patience = 90 * time.Second

// shared holds the binaries and the proofs library's graph cache.
var shared string

// otherBinaries, if set, is a directory whose miner and worker are tested in place
// of this tree's. That shows whether a test would have caught an older build.
var otherBinaries = os.Getenv("SEALYARD_TEST_BINARIES")

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if shared, err = os.MkdirTemp("", "sealyard-test-"); err != nil {
		return err
	}
	defer os.RemoveAll(shared)

	if otherBinaries != "" {
		m.Run()
		return nil
	}

	// The binaries link the same proofs library as the tests, and look for races if those do.
	build := exec.Command("go", "build", "-race="+ownSetting("-race", "false"), "-tags", ownSetting("-tags", "ffi,nofvm"),
		"-ldflags=-s", "-o", shared, "../cmd/miner", "../cmd/worker")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the binaries: %w\n%s", err, output)
	}
	m.Run() // its status is the program's once TestMain returns
	return nil
}

// ownSetting returns how the test binary was built.
func ownSetting(key, otherwise string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == key {
				return setting.Value
			}
		}
	}
	return otherwise
}

func binary(program string) string { return filepath.Join(cmp.Or(otherBinaries, shared), program) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
