//go:build ffi

package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// unpackReleasedRepos gives a cluster the miner's and a worker's repo, as the released programs left them.
func unpackReleasedRepos(t *testing.T) *cluster {
	c := newMovableCluster(t)
	archive, err := filepath.Abs(releasedRepos)
	must(t, err)
	runTar(t, c.dir, "--extract", "--no-same-owner", "--file", archive)
	oldDir := []byte(c.kept("directory"))
	must(t, filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		// A cache names its directory too, but it is under a checksum, and may be moved as it is.
		if err != nil || filepath.Ext(path) != ".json" && entry.Name() != "miner.db" {
			return err
		}
		if content := readFile(t, path); bytes.Contains(content, oldDir) {
			return os.WriteFile(path, bytes.ReplaceAll(content, oldDir, []byte(c.dir)), 0)
		}
		return nil
	}))
	return c
}

func (c *cluster) kept(name string) string { return string(readFile(c.t, c.path("kept", name))) }

func TestTheReleasedReposOpenWholeAndTheirSectorsAreFinished(t *testing.T) {
	c := unpackReleasedRepos(t)
	stamps := []string{c.stamp(sealCircuit), c.stamp(updateCircuit)}
	c.startMiner()
	for name, args := range releasedQueries() {
		var released any
		must(t, json.Unmarshal([]byte(c.kept(name)), &released))
		expectStillShown(t, name, released, view[any](c.miner, args...))
	}
	c.expectReleasedTokens()
	c.miner.refuses("", "sectors", "status", removedSector.String())
	c.miner.refuses("", "sectors", "pledge", "--number", removedSector.String())
	c.expectDataOf(sealedSector, updatedSector, queuedSector)
	c.miner.shows("sectors verify "+sealedSector.String(), "valid")

	miner := api.Endpoint{Address: c.endpoint.Address, Token: c.kept("worker.token")}
	c.startWorker("box", append(stamps, "MINER_API_INFO="+miner.String())...)
	for number, attempts := range map[abi.SectorNumber][]string{
		uncollectedSector: {"PC1 box done", "PC2 box done"},
		killedPC1Sector:   {"PC1 box lost", "PC1 box done", "PC2 box done"},
		killedPC2Sector:   {"PC2 box lost", "PC2 box done"},
	} {
		// The worker is cordoned, and so takes no C2.
		expectAttempts(t, c.awaitReason(number, api.StateCommit2, "cordoned"), attempts...)
	}
	expectAttempts(t, c.awaitState(unreportedSector, api.StateSealed), "C1 box done", "C2 box done")
	c.awaitState(failedSector, api.StateFailed)
	c.awaitState(seedlessSector, api.StateWaitSeed)

	c.miner.ok("sealing", "uncordon", "box")
	c.miner.ok("sectors", "retry", failedSector.String())
	c.miner.ok("sectors", "seed", seedlessSector.String(), someSeed)
	for number := failedSector; number <= queuedSector; number++ {
		c.awaitState(number, api.StateSealed)
		c.awaitFiles(number, "miner/cache", "miner/sealed", "miner/unsealed")
		c.expectDataOf(number)
	}
	expectAttempts(t, c.awaitState(seedlessSector, api.StateSealed), "PC1 box done", "PC2 box done")
	c.miner.ok("sectors", "check")

	// Unsealing needs the stored ticket and the replica to be right.
	c.miner.ok("sectors", "release-unsealed", sealedSector.String(), "--wait")
	c.expectDataOf(sealedSector)
	if next := strings.TrimSpace(c.miner.ok("sectors", "pledge", "--seed", "later")); next != (queuedSector + 1).String() {
		t.Errorf("the next sector has the number %s", next)
	}
}

func (c *cluster) expectDataOf(numbers ...abi.SectorNumber) {
	c.t.Helper()
	for _, number := range numbers {
		c.expectData(c.dataOf(number))
	}
}

func (c *cluster) expectReleasedTokens() {
	for name, want := range map[string]error{"read.token": nil, "admin.token": api.ErrUnauthorized} {
		client, hangUp := api.DialMiner(api.Endpoint{Address: c.endpoint.Address, Token: c.kept(name)})
		if _, err := client.Session(c.t.Context()); !errors.Is(err, want) {
			c.t.Errorf("with %s: got %v, want %v", name, err, want)
		}
		hangUp()
	}
}

// momentary are the fields that tell of the running miner, and not of what it has stored.
var momentary = []string{"Revision", "Waiting", "NeverFits", "LastContact", "Dead"}

// expectStillShown checks that today's JSON has every field and value of the released JSON.
func expectStillShown(t *testing.T, where string, released, today any) {
	t.Helper()
	switch released := released.(type) {
	case map[string]any:
		fields, _ := today.(map[string]any)
		for name, value := range released {
			if got, ok := fields[name]; !ok {
				t.Errorf("%s has lost %s", where, name)
			} else if !slices.Contains(momentary, name) {
				expectStillShown(t, where+"."+name, value, got)
			}
		}
	case []any:
		items, _ := today.([]any)
		if len(items) != len(released) {
			t.Errorf("%s: got %v, want %v", where, today, released)
			return
		}
		for i := range released {
			expectStillShown(t, fmt.Sprintf("%s[%d]", where, i), released[i], items[i])
		}
	default:
		if today != released {
			t.Errorf("%s: got %v, want %v", where, today, released)
		}
	}
}
