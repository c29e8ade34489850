package pipeline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

// visitedBefore attaches a worker that sector 1 has once been on, and may have left a copy on. before is given it first.
func (c *cluster) visitedBefore(name string, stock bool, files storiface.SectorFileType, before func(*double)) *double {
	c.rewrite(func(record *sector.Record) {
		record.DirtyPaths = []storiface.PathID{storiface.PathID(name)}
		record.UsedPaths = slices.Concat(record.UsedPaths, record.DirtyPaths)
	})
	c.doubles["a"].attach()
	d := &double{cluster: c, name: name, session: uuid.New(), stock: stock, files: files}
	before(d)
	c.enlist(d)
	return d
}

func TestASpareCopyGoesOnlyOnceTheStoredOneIsReadWhole(t *testing.T) {
	for name, test := range map[string]struct {
		trouble     func(stored, spare *double)
		kept, found bool
	}{
		"whole":        {trouble: func(_, _ *double) {}},
		"out of reach": {trouble: func(stored, spare *double) { stored.unserved.Store(true); spare.rotten = sectorKey }, kept: true},
		"both damaged": {trouble: func(stored, spare *double) { stored.rotten, spare.rotten = sectorKey, sectorKey }, kept: true},
		"damaged":      {trouble: func(stored, _ *double) { stored.rotten = sectorKey }, kept: true, found: true},
		"moved":        {trouble: func(stored, _ *double) { stored.files &^= sectorKey }, kept: true, found: true},
	} {
		for kind, stock := range map[string]bool{"ours": false, "stock": true} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				inCluster(t, func(c *cluster) {
					stored := c.sealed(wholeSector)
					spare := c.visitedBefore("spare", stock, sectorKey, func(spare *double) { test.trouble(stored, spare) })
					c.pass(time.Minute)
					kept, found := spare.holds().Has(sectorKey), c.Index.Holders(sector1)["spare"].Has(sectorKey)
					if kept != test.kept || found != test.found {
						c.Errorf("kept: %t, listed: %t", kept, found)
					}
				})
			})
		}
	}
}

func TestACopyThatTurnsUpOnACleanPathIsNeverDeleted(t *testing.T) {
	for _, own := range []bool{true, false} {
		inCluster(t, func(c *cluster) {
			stored := c.sealed(wholeSector)
			other := c.visitedBefore("other", false, storiface.FTNone, func(*double) {})
			c.pass(time.Second) // in which the path is found clean
			other.files = sectorKey
			if !own {
				other.rotten = sectorKey
			}
			other.attach()
			c.pass(time.Minute)
			if listed := c.Index.Holders(sector1)["other"].Has(sectorKey); listed != own || other.holds() != sectorKey {
				c.Errorf("the sector's own: %t; listed: %t, and left: %s", own, listed, other.holds())
			}

			// The operator moves the sector's own file over it.
			stored.files, other.rotten = stored.files&^sectorKey, storiface.FTNone
			c.must(c.Drop(c.Context(), "a", sector1, sectorKey))
			c.expectFindings(false, "good good good")
		})
	}
}

func TestTheUploadOutlivesAReplicaThatWasNeverRead(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.moved(func(a *double) { a.unserved.Store(true) })
		c.pass(2*testTimeout + sector.LongestBackoff)
		c.restart()
		if c.expect(api.StateSealed, "GET a done"); c.staged() != 1 {
			c.Error("the upload is gone")
		}
	})
}

func TestAnUploadThatTheDatabaseHasLostIsNeverOverwritten(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.seal("the first")
		c.stop()
		databases, _ := filepath.Glob(filepath.Join(c.dir, "miner.db*"))
		for _, name := range databases {
			c.must(os.Remove(name))
		}
		c.boot()
		c.seal("the second")
		kept, _ := filepath.Glob(filepath.Join(c.dir, "staging", unclaimedPrefix+"1-*", pieceFile(sector.Piece{})))
		if len(kept) != 1 {
			c.Fatalf("kept are %q", kept)
		}
		if content, err := os.ReadFile(kept[0]); string(content) != "the first" {
			c.Errorf("got %q, %v", content, err)
		}
	})
}

func TestNumbersStayClearOfAPathAcrossRestarts(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.addWorker("a")
		c.must(c.Declare(c.Context(), "a", abi.SectorID{Miner: 1000, Number: 40}, replica, true))
		c.pass(time.Second)
		c.restart()
		if numbers, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil); err != nil || numbers[0] != 41 {
			c.Errorf("got %v, %v", numbers, err)
		}
	})
}

func TestNoNumberIsGivenOutDuringAScan(t *testing.T) {
	inCluster(t, func(c *cluster) {
		path := storiface.StorageInfo{PathConfig: storiface.PathConfig{ID: "old", CanStore: true}, URLs: []string{"http://127.0.0.1:0/remote"}}
		c.must(c.Index.API().StorageAttach(c.Context(), path, storiface.FsStat{Unscanned: true}))
		_, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil)
		c.refuses(err, "until path old has declared its files")

		time.AfterFunc(sector.ScanPatience/2, func() {
			c.must(c.Declare(c.Context(), "old", sector1, replica, true))
			c.must(c.Index.API().StorageReportHealth(c.Context(), "old", storiface.HealthReport{}))
		})
		if numbers, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil); err != nil || numbers[0] != 2 {
			c.Errorf("got %v, %v", numbers, err)
		}
	})
}

func TestAPathWhoseHostDiesInItsScanIsNotAwaitedForEver(t *testing.T) {
	inCluster(t, func(c *cluster) {
		path := storiface.StorageInfo{PathConfig: storiface.PathConfig{ID: "old", CanStore: true}, URLs: []string{"http://127.0.0.1:0/remote"}}
		c.must(c.Index.API().StorageAttach(c.Context(), path, storiface.FsStat{Unscanned: true}))
		_, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil)
		c.refuses(err, "until path old has declared its files")
		c.pass(time.Minute)
		_, err = c.Submit(c.Context(), api.SealRequest{Count: 1}, nil)
		c.must(err)
	})
}

func TestAStockWorkerGetsNoTaskBesideAForeignFile(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.seal(wholeSector)
		a := &double{cluster: c, name: "a", session: uuid.New(), stock: true, files: replica}
		c.enlist(a)
		c.pass(time.Minute)
		c.refuses(c.Retry(c.Context(), 1), "path a holds files")
		c.must(c.Remove(c.Context(), 1))
		if c.pass(time.Minute); len(a.calls) > 0 || a.holds() != replica {
			c.Errorf("it had %d calls, and has the %s file", len(a.calls), a.holds())
		}
	})
}

func TestAPC2ThatFailsItsOwnTrialIsRepeatedBeforePC1Is(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.reportDamage(a.next(journal.SealPreCommit2), replica)
		a.reportDamage(a.next(journal.SealPreCommit2), replica)
		c.expect(api.StatePreCommit1, "PC2 a failed, PC2 a failed, PC1 a running")
	})
}

func TestAnUpdateThatTheDatabaseDoesNotKnowOutlivesEveryCommand(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed("")
		a.files |= updated
		c.restart()
		a.attach()
		c.must(c.Update(c.Context(), 1, []api.File{{Name: "file", Size: 1}}, strings.NewReader("x")))
		c.pass(time.Minute)
		a.do(journal.AddPiece)
		c.must(c.Cancel(c.Context(), 1))
		a.attach()
		c.must(c.Remove(c.Context(), 1))
		if c.pass(time.Minute); a.holds()&updated != updated {
			c.Errorf("only %s is left", a.holds())
		}
	})
}
