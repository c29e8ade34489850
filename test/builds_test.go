//go:build ffi

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// builds has a function for each list of features, which links the programs once.
var builds sync.Map

// builtAs returns the directory, among the binaries, of programs that say they have
// these features, as make has them say. Their library is that of the tests all the same.
func builtAs(t *testing.T, features string) (dir string) {
	t.Helper()
	dir = "as-" + features
	build, _ := builds.LoadOrStore(features, sync.OnceValue(func() error {
		return linkPrograms(dir, ownSetting("-race", "false"), "-X github.com/sealyard/sealyard/build.features="+features)
	}))
	must(t, build.(func() error)())
	return dir
}

// linkPrograms puts both programs into a directory among the binaries.
func linkPrograms(dir, race, linkerFlags string) error {
	output, err := exec.Command("go", "build", "-race="+race, "-tags", ownSetting("-tags", "ffi,nofvm"),
		"-ldflags=-s "+linkerFlags, "-o", binary(dir)+"/", "../cmd/miner", "../cmd/worker").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// libraryFeatures are those of the library that make has linked the tests with.
func libraryFeatures(t *testing.T) string {
	features, err := os.ReadFile(filepath.Join(filepath.Dir(os.Getenv("GOWORK")), "features"))
	if err != nil {
		t.Skip("the library's features are known only under make:", err)
	}
	return strings.TrimSpace(string(features))
}

// useBuild has the cluster's later commands and daemons run the programs in a directory among the binaries.
func (c *cluster) useBuild(dir string) { c.miner.program = filepath.Join(dir, "miner") }
