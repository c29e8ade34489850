package pipeline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func (c *cluster) restart() {
	c.stop()
	c.boot()
}

func (d *double) threadsInUse() uint64 {
	synctest.Wait()
	stats, err := d.fleet.Stats(d.Context())
	d.must(err)
	return stats[d.session].CpuUse
}

// losePreCommit1 has a's PC1 given up, and b start on the sector from nothing.
func (c *cluster) losePreCommit1() (a, b *double, pc1 call) {
	a, pc1 = c.atPreCommit1()
	b = c.addWorker("b")
	a.setSilent(true)
	c.pass(testTimeout - time.Second)
	c.expect(api.StatePreCommit1, "PC1 a running")
	c.pass(30 * time.Second)
	c.expect(api.StateAddPiece, "PC1 a lost, AP b running")
	return a, b, pc1
}

func TestASectorRemembersItsWorkOnFourLostWorkers(t *testing.T) {
	inCluster(t, func(c *cluster) {
		lost, _ := c.atPreCommit1()
		for i := range 6 {
			next := c.addWorker(string(rune('b' + i)))
			lost.setSilent(true)
			c.pass(testTimeout + 30*time.Second)
			next.do(journal.AddPiece)
			next.next(journal.SealPreCommit1)
			if got, want := len(c.record().Checkpoints), min(i+1, 4); got != want {
				c.Fatalf("after %d lost workers it remembers %d, want %d", i+1, got, want)
			}
			lost = next
		}
	})
}

func TestTheAttemptsIDIsItsCalls(t *testing.T) {
	inCluster(t, func(c *cluster) {
		_, pc1 := c.atPreCommit1()
		if running, err := c.Store.RunningAttempts(c.Context()); err != nil || running[0].ID != pc1.id.ID || running[0].Call != pc1.id.ID {
			c.Errorf("the call is %s, and stored are %+v, %v", pc1.id.ID, running, err)
		}
	})
}

func TestARestartedWorkerKeepsItsCall(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.restart()
		c.pass(2 * testTimeout)
		if a.threadsInUse() != 1 || len(a.cancelled) != 0 {
			c.Fatal("the running PC1 is not counted, or was cancelled")
		}
		a.answer(pc1)
		c.expect(api.StatePreCommit2, "AP a done, PC1 a done, PC2 a running")
	})
}

func TestACallThatARestartedWorkerLacksIsRepeatedAtOnce(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, _ := c.atPreCommit1()
		a.live = nil
		a.restart()
		c.pass(2 * time.Second)
		c.expect(api.StatePreCommit1, "AP a done, PC1 a lost, PC1 a running")
	})
}

func TestAReturningAttemptThatIsAheadIsReinstated(t *testing.T) {
	for name, comeBack := range map[string]func(*cluster, *double){
		"the same process": func(c *cluster, a *double) { c.Scheduler.CheckWorker(a.session) },
		"a new process":    func(_ *cluster, a *double) { a.restart() },
		"to a new miner":   func(c *cluster, a *double) { c.restart(); c.doubles["b"].attach(); a.attach() },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				a, b, pc1 := c.losePreCommit1()
				b.do(journal.AddPiece)
				replacement := b.next(journal.SealPreCommit1)
				a.setSilent(false)
				comeBack(c, a)
				c.pass(2 * time.Second)
				c.expect(api.StatePreCommit1, "PC1 a running, AP b done, PC1 b lost")
				if a.threadsInUse() != 1 || len(a.cancelled) != 0 || <-b.cancelled != replacement.id {
					c.Fatal("the wrong PC1 is counted or stopped")
				}
				if b.holds() != storiface.FTNone {
					c.Errorf("the replacement's %s file remains", b.holds())
				}
				a.answer(pc1)
				c.expect(api.StatePreCommit2, "PC1 a done, AP b done, PC1 b lost, PC2 a running")
			})
		})
	}
}

func TestALateResultThatIsAheadCounts(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, b, pc1 := c.losePreCommit1()
		b.do(journal.AddPiece)
		a.answer(pc1)
		c.expect(api.StatePreCommit2, "PC1 a done, AP b done, PC1 b lost")
	})
}

func TestAReturningAttemptThatIsBehindChangesNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, b, pc1 := c.losePreCommit1()
		b.do(journal.AddPiece, journal.SealPreCommit1)
		a.setSilent(false)
		c.pass(testTimeout + time.Second)
		if len(a.cancelled) == 0 || a.holds() != storiface.FTNone {
			c.Fatalf("its call was not stopped, or its %s file remains", a.holds())
		}
		c.must(c.Declare(c.Context(), "a", sector1, replica, false))
		if wanted, err := c.Wanted(c.Context(), pc1.id); wanted || err != nil || len(c.copies(1, replica)) != 1 {
			c.Errorf("its call or its files count: %v", err)
		}
		pc1.writes = storiface.FTNone
		a.answer(pc1)
		c.expect(api.StatePreCommit2, "PC1 a lost, AP b done, PC1 b done, PC2 b running")
	})
}

func TestLaterFilesAreKeptUntilTheyAreReplaced(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.setSilent(true)
		c.pass(20 * time.Second)
		a.answer(pc1)
		b := c.addWorker("b")
		if info := c.expect(api.StatePreCommit2, "PC1 a done"); info.Waiting == "" {
			c.Error("it waits without a reason")
		}
		c.pass(testTimeout)
		b.do(journal.AddPiece)

		c.restart()
		b.attach()
		a.setSilent(false)
		a.attach()
		c.pass(2 * time.Second)
		c.expect(api.StatePreCommit2, "PC1 a done, AP b done, PC1 b lost, PC2 a running")
	})
}

func (d *double) reportDamage(c call, files storiface.SectorFileType) {
	c.result = journal.Result{Failure: &storiface.CallError{Message: "it is short", Damaged: files}}
	d.answer(c)
	d.pass(10 * time.Second)
}

func TestDamageSendsASectorBackBoundedly(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.reportDamage(pc1, unsealed)
		a.do(journal.AddPiece)
		for range sector.MaxRewinds - 1 {
			a.do(journal.SealPreCommit1)
			a.reportDamage(a.next(journal.SealPreCommit2), cache)
		}
		if info := c.expect(api.StateFailed, "PC1 a done, PC2 a failed"); !strings.Contains(info.Error, "it is short") {
			c.Errorf("the cause is %q", info.Error)
		}
		c.must(c.Retry(c.Context(), 1))
		a.next(journal.SealPreCommit1)
	})
}

func TestAFileThatALiveWorkerHasLostIsMadeAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.do(journal.SealPreCommit2, journal.SealCommit1, journal.SealCommit2)
		a.files &^= unsealed
		c.must(c.Drop(c.Context(), "a", sector1, unsealed))
		a.do(journal.FinalizeSector)
		c.pass(2 * sector.DropGrace)
		a.do(journal.AddPiece, journal.MoveStorage)
		c.expect(api.StateSealed, "FIN a done, AP a done, GET a done")
	})
}

func TestAStockWorkerGetsNoSecondWriterAfterALostReply(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := &double{cluster: c, name: "a", session: uuid.New(), stock: true}
		c.enlist(a)
		c.seal(wholeSector)
		ap := a.next(journal.AddPiece)
		a.losesReply = true
		a.answer(ap)
		pc1 := a.next(journal.SealPreCommit1)
		c.pass(3 * testTimeout)
		c.restart()
		a.attach()
		c.pass(3 * testTimeout)
		if info := c.expect(api.StatePreCommit1, "AP a done, PC1 a running"); len(a.calls) > 0 || !strings.Contains(info.Waiting, "no reply") {
			c.Fatalf("%d more calls have begun; it waits for %q", len(a.calls), info.Waiting)
		}
		a.answer(pc1)
		c.pass(testTimeout)
		c.expect(api.StatePreCommit1, "PC1 a lost, PC1 a running")
	})
}

func TestAStockWorkerGetsNoSecondAddPieceAfterALostReply(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := &double{cluster: c, name: "a", session: uuid.New(), stock: true, losesReply: true}
		c.enlist(a)
		c.seal(wholeSector)
		unknown := a.next(journal.AddPiece)
		c.pass(2 * testTimeout)
		c.expect(api.StateAddPiece, "AP a lost")

		a.answer(unknown)
		c.pass(2 * testTimeout)
		c.expect(api.StateAddPiece, "AP a lost, AP a running")
	})
}

func TestAStockWorkerNeverRepeatsPC2OnTheSameFiles(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := &double{cluster: c, name: "a", session: uuid.New(), stock: true}
		c.enlist(a)
		c.seal(wholeSector)
		a.do(journal.AddPiece, journal.SealPreCommit1)
		a.fail(a.next(journal.SealPreCommit2), storiface.ErrTempWorkerRestart)
		c.pass(5 * time.Second)
		c.expect(api.StatePreCommit1, "PC2 a lost, PC1 a running")
	})
}

func TestAnOutcomeWaitsForRoomInTheDatabase(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, _ := c.atPreCommit1()
		c.diskFull.Store(true)
		a.live = nil
		a.restart()
		c.pass(testTimeout)
		c.diskFull.Store(false)
		c.pass(2 * sector.SaveRetryDelay)
		c.expect(api.StatePreCommit1, "AP a done, PC1 a lost, PC1 a running")
	})
}

func TestALateResultIsKeptUntilItsAttemptsEndIsStored(t *testing.T) {
	for outcome, end := range map[string]func(*cluster, *double, call){
		"done": func(c *cluster, a *double, _ call) { a.setSilent(true); c.pass(2 * testTimeout); a.setSilent(false) },
		"aborted": func(c *cluster, _ *double, pc1 call) {
			c.refuses(c.AbortTask(c.Context(), scheduler.Task{ID: pc1.id.ID, Sector: c.ref(c.record())}), "not stored")
			synctest.Wait()
		},
	} {
		inCluster(t, func(c *cluster) {
			a, pc1 := c.atPreCommit1()
			c.diskFull.Store(true)
			end(c, a, pc1)
			c.refuses(journal.Send(c.Context(), new(c.Returns()), pc1.method, pc1.id, pc1.result), "not stored")
			c.diskFull.Store(false)
			c.pass(sector.SaveRetryDelay)
			a.answer(pc1)
			synctest.Wait()
			if info, err := c.Info(c.Context(), 1); err != nil || string(info.Attempts[1].Outcome) != outcome {
				c.Errorf("got %+v and %v, want PC1 %s", info.Attempts, err, outcome)
			}
		})
	}
}

func TestAProofCountsAlthoughItsWorkerIsGivenUpWhileItIsVerified(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.do(journal.SealPreCommit2, journal.SealCommit1)
		c2 := a.next(journal.SealCommit2)
		a.setSilent(true)
		c.verifyTakes = 2 * testTimeout
		a.answer(c2)
		c.expect(api.StateFinalize, "C1 a done, C2 a done")
	})
}

func TestTheMinersFullDiskIsNotHeldAgainstASector(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a := c.addWorker("a")
		c.seal(wholeSector)
		ap := a.next(journal.AddPiece)
		c.diskFull.Store(true)
		for range sector.MaxFailures {
			c.must(c.Declare(c.Context(), "a", abi.SectorID{Miner: 1000, Number: 7}, unsealed, true)) // other sectors do not wait
			c.refuses(journal.Send(c.Context(), new(c.Returns()), ap.method, ap.id, ap.result), "not stored")
			c.pass(2 * sector.SaveRetryDelay)
		}
		if info := c.expect(api.StateAddPiece, "AP a running"); !strings.Contains(info.Waiting, "disk is full") {
			c.Errorf("it waits for %q", info.Waiting)
		}
		c.diskFull.Store(false)
		c.pass(sector.SaveRetryDelay)
		a.answer(ap)
		c.expect(api.StatePreCommit1, "AP a done, PC1 a running")
	})
}

func TestRemoveDoesNotWaitForASilentWorker(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.setSilent(true)
		c.must(c.Remove(c.Context(), 1))
		if running, err := c.Store.RunningAttempts(c.Context()); len(running) > 0 || c.staged() > 0 || err != nil {
			c.Fatalf("left are %+v and %d directories: %v", running, c.staged(), err)
		}

		a.setSilent(false)
		a.files, pc1.writes = a.files|replica, storiface.FTNone
		c.must(c.Declare(c.Context(), "a", sector1, replica, false))
		a.answer(pc1)
		if c.pass(20 * time.Second); a.holds() != storiface.FTNone || a.threadsInUse() != 0 {
			c.Errorf("its %s file or its slot remains", a.holds())
		}
	})
}

func TestDataThatHasChangedIsNeverSealed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.seal(wholeSector)
		c.must(os.Truncate(filepath.Join(c.staging.dir(1), pieceFile(sector.Piece{})), 1000))
		a := c.addWorker("a")
		for range sector.MaxFailures {
			a.do(journal.AddPiece)
			c.pass(5 * time.Second)
		}
		if info := c.expect(api.StateFailed, "AP a failed"); !strings.Contains(info.Error, "came out as") {
			c.Errorf("the cause is %q", info.Error)
		}
	})
}

func TestATaskThatAWorkerKeepsPuttingOffGoesToAnother(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		c.addWorker("b")
		for try := 1; try <= 3; try++ {
			a.fail(pc1, storiface.ErrTempUnknown)
			c.pass(sector.Backoff(try))
			pc1 = a.next(journal.SealPreCommit1)
		}
		a.fail(pc1, storiface.ErrTempUnknown)
		c.pass(sector.Backoff(4))
		c.expect(api.StatePreCommit1, "PC1 a failed, PC1 b failed") // a double cannot fetch
	})
}
