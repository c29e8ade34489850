//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func TestLitterInACacheIsNoDamage(t *testing.T) {
	c := startCluster(t)
	c.sealOne()
	must(t, os.Mkdir(filepath.Join(c.stored("cache", 1), "@eaDir"), 0o755))
	for _, name := range []string{".DS_Store", "._p_aux", "Thumbs.db", ".nfs0001"} {
		must(t, os.WriteFile(filepath.Join(c.stored("cache", 1), name), []byte("litter"), 0o644))
	}
	c.miner.ok("sectors", "check", "1")
	spoil(t, filepath.Join(c.stored("cache", 1), "p_aux"))
	expectIn(t, c.miner.try("sectors", "check", "1").stdout, "damaged")
}

func TestAnEmptyCacheBesideAWholeOneCostsNoProof(t *testing.T) {
	c := startCluster(t)
	c.sealOne()
	c.startWorker("window", "--windowpost", c.stamp(windowCircuit))
	// The miner has no record of sector 7, and takes its CommR from a cache.
	must(t, os.CopyFS(c.path("whole", "cache", "s-t01000-7"), os.DirFS(c.stored("cache", 1))))
	must(t, os.MkdirAll(c.path("whole", "sealed"), 0o700))
	must(t, os.Link(c.stored("sealed", 1), c.path("whole", "sealed", "s-t01000-7")))
	c.miner.ok("storage", "attach", "--init", "--store", "whole")
	// The lightest path is tried first.
	for _, name := range []string{"s-t01000-1", "s-t01000-7"} {
		must(t, os.MkdirAll(c.path("empty", "cache", name), 0o700))
	}
	c.miner.ok("storage", "attach", "--init", "--store", "--weight", "1", "empty")
	expectProven(t, view[api.PoSt](c.miner, "proving", "window"), 1, 7)
}
