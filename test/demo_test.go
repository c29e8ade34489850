//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These are the ways in which the demo ends badly. `make demo` is its good end.
func TestTheDemoFailsLoudlyAndCleansUp(t *testing.T) {
	for name, test := range map[string]struct {
		fileSize  int
		interrupt bool
		cause     string
	}{
		"too large":      {2033, false, "at most 2032"},
		"interrupted":    {2032, true, "miner: interrupted"},
		"C2 cannot work": {2032, false, "miner: the sector failed"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			temp := t.TempDir()
			writeParams(t, c.path("insecure-params"), 'a')
			c.file("data", test.fileSize)

			// The settings of a real cluster must not reach the demo's.
			demo := c.miner.with("TMPDIR="+temp, "MINER_API_INFO=nonsense", "PC1_MIN_MEMORY=lots").start("demo", "demo", "data")
			if test.interrupt {
				demo.awaitLog("PC1 on box-a")
				demo.stop(syscall.SIGINT)
			}
			if status := demo.wait(); status != 1 {
				t.Errorf("it ended with status %d", status)
			}
			expectIn(t, demo.output(), test.cause)
			if left, err := os.ReadDir(temp); len(left) > 0 || err != nil {
				t.Errorf("it left %v behind: %v", left, err)
			}
			expectList(t, processesIn(t, temp))
		})
	}
}

// processesIn lists the processes whose working directory is under dir.
func processesIn(t *testing.T, dir string) (found []string) {
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir+"/") {
			found = append(found, link)
		}
	}
	return found
}
