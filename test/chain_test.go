//go:build ffi

package test

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

func TestASectorIsHandedToLotusMinerAndProvedUpToC1(t *testing.T) {
	c, lotus := newCluster(t), chaintest.New(t)
	lotus.Set(func(s *chaintest.Settings) { s.Actor, s.Pace, s.HoldAt = 1234, 10*time.Millisecond, "WaitSeed" })
	node, lotusMiner := lotus.Serve(t)
	c.miner = c.miner.with("SEALYARD_LOTUS_MINER=MINER_API_INFO=" + lotusMiner.String() + "\r")
	c.startMiner("--fullnode", node.String())
	c.startWorker("box")
	c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	sector := c.awaitReason(1, api.StateWaitSeed, "lotus-miner has it in WaitSeed")
	c.miner.shows("sectors status 1", "Lotus", "good for a precommit until")

	theirs := lotus.Sector(1)
	expectList(t, slices.Sorted(maps.Keys(theirs.Files)), "p_aux", "sc-02-data-tree-r-last.dat", "sealed", "t_aux", "unsealed")
	for _, file := range []string{"sealed", "unsealed"} {
		if ours, err := os.ReadFile(c.path("box", file, "s-t01234-1")); err != nil || !slices.Equal(ours, theirs.Files[file]) {
			t.Errorf("lotus-miner's %s file is not the worker's: %v", file, err)
		}
	}
	if sector.Ticket != hex.EncodeToString(theirs.Meta.TicketValue) || sector.CommR != theirs.Meta.CommR.String() {
		t.Errorf("here %+v, and at lotus-miner %+v", sector, theirs.Meta)
	}

	first := c.daemon
	first.stop(syscall.SIGKILL)
	lotus.Set(func(s *chaintest.Settings) { s.HoldAt = "" })
	c.eventually("a callback fail", func() bool { return lotus.Sector(1).Failure != "" })
	c.startMiner("--fullnode", node.String())
	c.eventually("C1's output arrive", func() bool { return lotus.Sector(1).Vanilla != nil })
	var output struct{ Seed [32]byte }
	if theirs = lotus.Sector(1); json.Unmarshal(theirs.Vanilla, &output) != nil || !slices.Equal(output.Seed[:], theirs.Seed) || theirs.Offers != 1 {
		t.Errorf("after %d offers, C1 proved the seed %x, not %x", theirs.Offers, output.Seed, theirs.Seed)
	}
	expectAttempts(t, c.awaitState(1, api.StateCommit2), "PC1 box done", "PC2 box done", "C1 box done")

	shown := first.output() + c.daemon.output() + c.miner.ok("sectors", "status", "1", "--json")
	if secret := strings.Split(theirs.Meta.DataSealed.URL, "/")[5]; strings.Contains(shown, secret) || strings.Contains(shown, chaintest.Token) {
		t.Errorf("a secret is shown:\n%s", shown)
	}
}

func TestAMinerThatDisagreesWithLotusMinerDoesNotStart(t *testing.T) {
	c, lotus := newCluster(t), chaintest.New(t)
	node, lotusMiner := lotus.Serve(t)
	refuses := func(cause string, lotusMiner api.Endpoint, flags ...string) {
		t.Helper()
		c.miner.refuses(cause, append([]string{"run", "--listen", c.anyPort, "--fullnode", node.String(), "--lotus-miner", lotusMiner.String()}, flags...)...)
	}
	c.miner.refuses("needs --fullnode", "run", "--listen", c.anyPort, "--keep-busy")
	c.miner.refuses("give both", "run", "--listen", c.anyPort, "--fullnode", node.String())
	refuses("lotus-miner auth api-info", api.Endpoint{Address: "box"})
	refuses("--perm admin", api.Endpoint{Address: lotusMiner.Address, Token: "another"})
	refuses("http://HOST:PORT", lotusMiner, "--callback-url", "box:2345")
	refuses("leave out --actor", lotusMiner, "--sector-size", "8MiB")
	lotus.StopMiner()
	refuses("start that first", lotusMiner)

	c.startMiner("--actor", "f01001")
	c.pledge("1")
	c.daemon.stop(syscall.SIGTERM)
	c.startMiner("--fullnode", node.String(), "--lotus-miner", lotusMiner.String())
	c.daemon.stop(syscall.SIGTERM)
	lotus.StartMiner()
	refuses("belongs to actor f01001", lotusMiner)
}
