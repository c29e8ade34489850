package pipeline

import (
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

// sealed takes sector 1 to Sealed on one worker: with data, or else empty.
func (c *cluster) sealed(data string) *double {
	a := c.addWorker("a")
	if data != "" {
		c.seal(data)
	} else {
		_, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil)
		c.must(err)
	}
	a.do(journal.AddPiece, journal.SealPreCommit1, journal.SealPreCommit2, journal.SealCommit1, journal.SealCommit2, journal.FinalizeSector)
	if data == "" {
		a.do(journal.ReleaseUnsealed)
	}
	a.do(journal.MoveStorage)
	c.pass(time.Second)
	c.expect(api.StateSealed, "GET a done")
	return a
}

// A stock worker deletes every other copy once the end of its move is accepted.
func TestAStockWorkersLateMoveDoesNotPassForAStoredFile(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.sealed(wholeSector)
		c.rewrite(func(record *sector.Record) {
			record.UsedPaths = slices.Concat(record.UsedPaths, []storiface.PathID{"late"})
		})
		c.doubles["a"].attach()
		c.enlist(&double{cluster: c, name: "late", session: uuid.New(), stock: true})

		c.refuses(c.Declare(c.Context(), "late", sector1, sectorKey, true), "replaced meanwhile")
		if copies := c.copies(1, sectorKey); len(copies) != 1 || copies[0].ID != "a" {
			c.Errorf("the index lists %+v", copies)
		}
	})
}

func TestFilesMovedBackToAStockWorkerCountAfterItsRestartAndNotAfterARedeclare(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed("")
		c.rewrite(func(record *sector.Record) {
			record.UsedPaths = slices.Concat(record.UsedPaths, []storiface.PathID{"old"})
		})
		a.attach()
		old := &double{cluster: c, name: "old", session: uuid.New(), stock: true}
		c.enlist(old)
		c.pass(time.Minute)
		a.mu.Lock()
		old.mu.Lock()
		a.files, old.files = storiface.FTNone, replica
		old.mu.Unlock()
		a.mu.Unlock()
		// A redeclare attaches the path again, and declares whatever a long-term path has as primary.
		old.attachPath()
		c.refuses(c.Declare(c.Context(), "old", sector1, sectorKey, true), "replaced meanwhile")

		// `lotus-worker stop` detaches its paths.
		c.must(c.Index.API().StorageDetach(c.Context(), "old", doublesURL))
		old.mu.Lock()
		old.session = uuid.New()
		old.mu.Unlock()
		time.Sleep(time.Millisecond)
		old.attachPath()
		c.must(c.Declare(c.Context(), "old", sector1, replica, true))
		c.must(c.fleet.ConnectLocal(c.Context(), old.api()))
		c.pass(time.Minute)
		if !c.record().IsLocation("old", sectorKey) || !c.record().IsLocation("old", cache) {
			c.Errorf("the locations are %v", c.record().Locations)
		}
	})
}

func (c *cluster) refuses(err error, cause string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		c.Errorf("got %v, want %q", err, cause)
	}
}

func (c *cluster) expectFindings(quick bool, want string) api.SectorCheck {
	c.Helper()
	check, err := c.Check(c.Context(), 1, quick)
	c.must(err)
	var got []string
	for _, f := range check.Files {
		got = append(got, string(f.Status))
	}
	if strings.Join(got, " ") != want {
		c.Fatalf("got %+v, want %s", check, want)
	}
	return check
}

func TestCheckFindsLaterDamageAndSaysWhatToDo(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed(wholeSector)
		c.restart()
		c.expectFindings(false, "unreachable unreachable unreachable")
		a.attach()
		if !c.expectFindings(false, "good good good").OK {
			c.Error("a whole sector fails")
		}
		a.files, a.rotten = a.files&^unsealed, sectorKey
		c.expectFindings(true, "missing present present")
		check := c.expectFindings(false, "missing damaged good")
		if check.OK || !strings.Contains(check.Files[0].Remedy, "sectors unseal 1") || !strings.Contains(check.Files[1].Remedy, "download 1 --replace --sealed") {
			c.Errorf("got %+v", check)
		}
	})
}

// moved takes sector 1 up to the checksums of its stored files, which meet with some trouble.
func (c *cluster) moved(trouble func(*double)) *double {
	a, pc1 := c.atPreCommit1()
	a.answer(pc1)
	a.do(journal.SealPreCommit2, journal.SealCommit1, journal.SealCommit2, journal.FinalizeSector)
	trouble(a)
	a.do(journal.MoveStorage)
	return a
}

func TestTheChecksumsWaitForAHostThatIsAway(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.moved(func(a *double) { a.unserved.Store(true) })
		c.pass(testTimeout)
		if info := c.expect(api.StateFinalize, "GET a done"); c.staged() != 1 || !strings.Contains(info.Waiting, "connection refused") {
			c.Fatalf("%d directories are staged, and it waits for %q", c.staged(), info.Waiting)
		}
		a.unserved.Store(false)
		c.pass(sector.LongestBackoff)
		c.expectFindings(false, "good good good")
	})
}

func TestALiveHostThatServesNoFilesCostsOnlyTheChecksums(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.moved(func(a *double) { a.unserved.Store(true) })
		c.pass(2*testTimeout + sector.LongestBackoff)
		c.expect(api.StateSealed, "GET a done")
		a.unserved.Store(false)
		c.expectFindings(false, "present present present")
	})
}

func TestAReplicaThatCannotBeReadBackIsNotSealed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.moved(func(a *double) { a.unreadable.Store(true) })
		c.pass(testTimeout)
		if info := c.expect(api.StateFailed, "GET a done"); c.staged() != 1 || !strings.Contains(info.Error, "unexpected EOF") {
			c.Errorf("%d directories are staged, and the cause is %q", c.staged(), info.Error)
		}
	})
}

func TestOnlyTheRightDownloadReplacesADamagedFile(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed(wholeSector)
		request := api.DownloadRequest{Files: map[storiface.SectorFileType]storiface.SectorLocation{sectorKey: {URL: "http://127.0.0.1:0/backup"}}}
		c.refuses(c.Download(c.Context(), 1, request), "--replace")
		request.Replace = true
		c.refuses(c.Download(c.Context(), 1, request), "is good, so it is not replaced")

		a.rotten = sectorKey
		c.must(c.Download(c.Context(), 1, request))
		wrong := a.next(journal.DownloadSectorData)
		a.rotten = sectorKey
		a.answer(wrong)
		c.pass(5 * time.Second)
		if a.holds().Has(sectorKey) {
			c.Fatal("the wrong file was kept")
		}
		a.do(journal.DownloadSectorData, journal.MoveStorage)
		c.expect(api.StateSealed, "DL a done, DL a done, GET a done")
		c.expectFindings(false, "good good good")
	})
}

func TestACancelledUpdateLeavesTheSectorAsItWas(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed("")
		before := c.Provable()
		files := []api.File{{Name: "file", Size: int64(len(wholeSector))}}
		c.must(c.Update(c.Context(), 1, files, strings.NewReader(wholeSector)))
		c.refuses(c.Update(c.Context(), 1, files, nil), "must be Sealed")
		a.do(journal.AddPiece)
		for range sector.MaxFailures {
			a.reportDamage(a.next(journal.ReplicaUpdate), sectorKey)
		}
		if info := c.expect(api.StateFailed, "RU a failed"); !strings.Contains(info.Error, "sectors check 1") || len(c.Provable()) != 1 {
			c.Fatalf("got %q, and %d provable sectors", info.Error, len(c.Provable()))
		}

		c.must(c.Cancel(c.Context(), 1))
		if info := c.expect(api.StateSealed, ""); len(info.Pieces) > 0 || a.holds() != replica || c.staged() != 0 || c.Provable()[0] != before[0] {
			c.Errorf("got %+v with the files %s", info, a.holds())
		}
	})
}

func TestNothingIsReleasedThatMayBeTheLastCopy(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.sealed(wholeSector)
		c.refuses(c.ReleaseKey(c.Context(), 1), "its only replica")
		c.refuses(c.Update(c.Context(), 1, []api.File{{Name: "file", Size: 1}}, nil), "holds data")
		c.must(c.Drop(c.Context(), "a", sector1, sectorKey))
		c.refuses(c.ReleaseUnsealed(c.Context(), 1), "no path in reach holds its sealed")
		if c.pass(5 * time.Second); a.holds() != unsealed|replica {
			c.Errorf("only %s is left", a.holds())
		}
	})
}

// BenchmarkList pages through 100,000 queued sectors, as `sectors list` does.
func BenchmarkList(b *testing.B) {
	c := &cluster{TB: b, dir: b.TempDir()}
	c.boot()
	defer c.stop()
	_, err := c.Submit(b.Context(), api.SealRequest{Count: sector.MaxCount}, nil)
	c.must(err)
	for b.Loop() {
		for from := abi.SectorNumber(1); from <= sector.MaxCount; from += 1000 {
			if page, err := c.List(b.Context(), from, 1000); err != nil || !page[999].NeverFits {
				b.Fatalf("from %d: %v", from, err)
			}
		}
	}
}
