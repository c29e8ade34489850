//go:build ffi

package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	commcid "github.com/filecoin-project/go-fil-commcid"
	commp "github.com/filecoin-project/go-fil-commp-hashhash"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// commitment is the piece CID of data, or the CommD of a whole sector's, computed
// without the proofs library.
func commitment(t *testing.T, data []byte) string {
	t.Helper()
	var hasher commp.Calc
	_, err := hasher.Write(data)
	must(t, err)
	digest, _, err := hasher.Digest()
	must(t, err)
	id, err := commcid.DataCommitmentV1ToCID(digest)
	must(t, err)
	return id.String()
}

// startPair starts two workers between which every sector's files must cross.
func (c *cluster) startPair(settingsOfSecond ...string) {
	c.t.Helper()
	c.startWorker("box-a", "--no-default", "--addpiece", "--precommit1")
	c.startWorker("box-b", append([]string{"--no-default", "--precommit2", "--commit"}, settingsOfSecond...)...)
}

// dropUploads deletes the copies that the miner keeps until a sector is sealed,
// so that reading has to go to the unsealed file.
func (c *cluster) dropUploads(number abi.SectorNumber) {
	c.t.Helper()
	uploads, err := filepath.Glob(c.path("miner", "*", number.String(), "piece-*"))
	if len(uploads) == 0 {
		c.t.Fatalf("the miner has no copy of the files: %v", err)
	}
	for _, upload := range uploads {
		must(c.t, os.Remove(upload))
	}
}

func TestSealingThroughC1AcrossTwoWorkers(t *testing.T) {
	for _, size := range []abi.SectorSize{2 << 10, 8 << 20} {
		t.Run(size.ShortString(), func(t *testing.T) {
			c := startCluster(t, "--sector-size", size.ShortString())
			c.miner.limit = 3 * patience
			c.startPair()

			// The second file needs half of the sector, so a gap follows the first.
			content := make([]byte, abi.PaddedPieceSize(size).Unpadded())
			small, large := c.file("small ö.bin", 100), c.file("large.bin", len(content)/2-3)
			copy(content, small)
			copy(content[len(content)/2:], large)
			if got := c.miner.ok("sectors", "seal", "small ö.bin", "large.bin", "--ticket", someTicket); got != "1\n" {
				t.Fatalf("printed %q, want the sector's number", got)
			}

			sector := c.awaitState(1, api.StateCommit2)
			expectAttempts(t, sector, "AP box-a done", "PC1 box-a done", "PC2 box-b done", "C1 box-b done")
			if want := commitment(t, content); sector.CommD != want || !strings.HasPrefix(sector.CommR, "bagb") || sector.Ticket != someTicket {
				t.Errorf("got %+v, want CommD %s", sector, want)
			}
			c.dropUploads(1)
			if got := c.miner.ok("sectors", "read", "1"); got != string(small) {
				t.Error("the first file came back changed")
			}
			c.miner.ok("sectors", "read", "1", "--piece", "1", "-o", "copy.bin")
			if got, err := os.ReadFile(c.path("copy.bin")); !bytes.Equal(got, large) {
				t.Errorf("the second file came back changed: %v", err)
			}
			c.miner.shows("sectors status 1", "Commit2", "small ö.bin", sector.CommD, "box-b")
			c.miner.shows("storage find 1", "sealed, cache")
		})
	}
}

func TestPledgesWaitForTheirSeed(t *testing.T) {
	c := startCluster(t)
	c.startPair()
	got := c.miner.try("sectors", "pledge", "--count", "2", "--number", "7", "--seed", "later", "--proof", "v1", "--wait")
	if got.status != 0 || got.stdout != "7\n8\n" {
		t.Fatalf("got %+v", got)
	}
	expectIn(t, got.stderr, "warning", "miner params", "sector 7: WaitSeed", "sector 8: WaitSeed")

	for _, sector := range view[[]api.Sector](c.miner, "sectors", "list") {
		if want := commitment(t, make([]byte, 2032)); sector.State != api.StateWaitSeed || sector.CommD != want ||
			sector.ProofType != abi.RegisteredSealProof_StackedDrg2KiBV1 {
			t.Errorf("got %+v, want a V1 sector in WaitSeed with CommD %s", sector, want)
		}
	}
	expectIn(t, c.miner.ok("sectors", "status", "7", "--json"), `"Proof": null`, `"Pieces": []`)
	c.miner.shows("sealing why 7", "seed")
	c.miner.refuses("no files", "sectors", "read", "7")
	c.miner.refuses("proof", "sectors", "verify", "7")
	c.miner.refuses("seed", "sectors", "seed", "7", "abcd")

	c.miner.ok("sectors", "seed", "7", " 0x"+strings.ToUpper(someSeed)+"\r")
	if sector := c.awaitState(7, api.StateCommit2); sector.Seed != someSeed {
		t.Errorf("the seed is %s", sector.Seed)
	}
	c.miner.refuses("seed", "sectors", "seed", "7", someTicket)
	c.awaitState(8, api.StateWaitSeed)
}

func TestReadingADamagedCopyFails(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", "--precommit1=false")
	c.file("data", 500)
	c.miner.ok("sectors", "seal", "data")
	c.awaitState(1, api.StatePreCommit1)
	c.dropUploads(1)

	unsealed, err := os.OpenFile(c.path("box", "unsealed", "s-t01000-1"), os.O_WRONLY, 0)
	must(t, err)
	_, err = unsealed.WriteAt([]byte("rot"), 3)
	must(t, err)
	must(t, unsealed.Close())

	c.miner.refuses("damaged", "sectors", "read", "1", "-o", "copy")
	if _, err := os.Stat(c.path("copy")); err == nil {
		t.Error("a damaged copy was left behind")
	}
	c.miner.refuses("no piece 1", "sectors", "read", "1", "--piece", "1")
}

func TestDataCid(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box")
	// A piece may be larger than the miner's sectors.
	padded := append(c.file("data", 100_000), make([]byte, 130_048-100_000)...)
	if got, want := c.miner.ok("sealing", "data-cid", "data"), fmt.Sprintln(commitment(t, padded), 128<<10); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestListingGoesPastOnePage(t *testing.T) {
	c := startCluster(t)
	c.miner.ok("sectors", "pledge", "--count", "1000")
	c.miner.ok("sectors", "pledge")
	if sectors := view[[]api.Sector](c.miner, "sectors", "list"); len(sectors) != 1001 || sectors[1000].Number != 1001 {
		t.Errorf("listed %d sectors", len(sectors))
	}
}
