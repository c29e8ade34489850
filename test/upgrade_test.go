//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

// earlierBuild returns a directory among the binaries that has the programs of an earlier release.
func earlierBuild(t *testing.T) string {
	dir := os.Getenv("SEALYARD_TEST_EARLIER")
	if dir == "" {
		t.Skip("needs SEALYARD_TEST_EARLIER, a directory with the miner and worker of an earlier release")
	}
	relative, err := filepath.Rel(binary(""), dir)
	must(t, err)
	return relative
}

func TestWhatAnEarlierReleaseBeganEndsAfterAnUpgrade(t *testing.T) {
	earlier := earlierBuild(t)
	for _, task := range []string{"PC1", "PC2"} {
		for _, upgraded := range []string{"miner", "worker", "both"} {
			t.Run(task+"/"+upgraded, func(t *testing.T) {
				c, gate := newCluster(t), newGate(t)
				c.useBuild(earlier)
				c.startMiner()
				settings := []string{c.stamp(sealCircuit), gate.on(task)}
				box := c.startWorker("box", settings...)
				stored, running := c.file("stored", 500), c.file("running", 1000)
				c.miner.ok("sectors", "seal", "stored")
				gate.next().pass()
				c.awaitState(1, api.StateSealed)
				c.miner.ok("sectors", "seal", "running")
				held := gate.next()

				c.useBuild("")
				if upgraded != "worker" {
					c.daemon.stop(syscall.SIGTERM)
					c.startMiner()
				}
				if upgraded != "miner" {
					box.stop(syscall.SIGTERM)
					expectIn(t, c.startWorker("box", settings...).output(), "task adopted")
				}
				held.pass()
				expectAttempts(t, c.awaitState(2, api.StateSealed), "PC1 box done", "PC2 box done")

				c.miner.ok("sectors", "pledge")
				gate.next().pass()
				c.awaitState(3, api.StateSealed)
				c.miner.ok("sectors", "release-unsealed", "1", "--wait")
				c.expectData("1", stored)
				c.expectData("2", running)
				c.miner.ok("sectors", "check")
				c.miner.ok("sectors", "remove", "1")
				c.awaitFiles(1)
			})
		}
	}
}
