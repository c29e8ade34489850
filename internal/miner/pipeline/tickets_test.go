package pipeline

import (
	"bytes"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

const ticketLife = sector.MaxTicketAge - lotus.TicketLookback

func (c *chainCluster) expectNewestTicket(worker *double) {
	c.Helper()
	if epoch := c.lotus.Height() - lotus.TicketLookback; !bytes.Equal(worker.ticket, c.lotus.Ticket(epoch)) {
		c.Fatalf("PC1 was given %x, which is not the ticket of epoch %d", worker.ticket, epoch)
	}
}

// queuePreCommit2 leaves PC2 waiting for its worker, which has fallen silent.
func (c *chainCluster) queuePreCommit2() *double {
	a := c.addWorker("a")
	c.pledge()
	a.do(journal.AddPiece)
	pc1 := a.next(journal.SealPreCommit1)
	a.setSilent(true)
	c.pass(20 * time.Second)
	a.answer(pc1)
	c.expect(api.StatePreCommit2, "PC1 a done")
	return a
}

func TestTheTicketIsDrawnWhenPC1Starts(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.addWorker("a")
		c.pledge()
		ap := a.next(journal.AddPiece)
		a.setSilent(true)
		c.pass(20 * time.Second)
		a.answer(ap)
		if info := c.expect(api.StatePreCommit1, "AP a done"); info.Ticket != "" {
			c.Fatal("a queued sector has a ticket")
		}
		c.lotus.Skip(2 * ticketLife)
		a.setSilent(false)
		c.Scheduler.CheckWorker(a.session)
		a.next(journal.SealPreCommit1)
		c.expectNewestTicket(a)
	})
}

func TestAFaultyNodeDelaysPC1AndHoldsNoWorker(t *testing.T) {
	for reason, fault := range map[string]func(*chaintest.Settings){
		"the full node is down":        func(s *chaintest.Settings) { s.NodeDown = true },
		"the full node is out of sync": func(s *chaintest.Settings) { s.NodeLag = time.Hour },
	} {
		onChain(t, func(c *chainCluster) {
			a := c.addWorker("a")
			c.pledge()
			c.lotus.Set(fault) // before the next poll, so the draw itself meets it
			a.do(journal.AddPiece)
			c.pass(2 * sector.MaxSetbacks * poll)
			c.expect(api.StatePreCommit1, "AP a done")
			c.expectWhy("PC1 needs a ticket", reason)
			if a.threadsInUse() != 0 {
				c.Error("the waiting PC1 holds its worker")
			}
			c.lotus.Set(func(s *chaintest.Settings) { s.NodeDown, s.NodeLag = false, 0 })
			c.pass(poll)
			a.do(journal.SealPreCommit1, journal.SealPreCommit2)
			c.finish(a)
		})
	}
}

func TestPC2GoesOnWithoutTheNodeWhileTheClockAllows(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.addWorker("a")
		c.pledge()
		a.do(journal.AddPiece)
		c.lotus.Set(func(s *chaintest.Settings) { s.NodeDown = true })
		c.pass(poll)
		a.do(journal.SealPreCommit1, journal.SealPreCommit2)
		c.expect(api.StateHandOver, "PC2 a done")
		c.expectWhy("the full node is down")
		c.lotus.Set(func(s *chaintest.Settings) { s.NodeDown = false })
		c.finish(a)
	})
}

func TestATicketThatIsRunningOutGoesFirst(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.queuePreCommit2()
		priority := func() int {
			c.pass(poll)
			waiting, err := c.Scheduler.Waiting(c.Context())
			c.must(err)
			return waiting[0].Priority
		}
		c.lotus.Skip(ticketLife - sector.UrgentTicket - 10)
		early := priority()
		c.lotus.Skip(20)
		if late := priority(); early != 0 || late < 1<<30 {
			c.Errorf("the priority went from %d to %d", early, late)
		}
	})
}

func TestAnExpiredTicketIsReplacedBeforePC2(t *testing.T) {
	for name, expire := range map[string]func(*chainCluster) *double{
		"in the queue": func(c *chainCluster) *double {
			a := c.queuePreCommit2()
			c.lotus.Skip(ticketLife + 1)
			c.pass(poll)
			a.setSilent(false)
			c.Scheduler.CheckWorker(a.session)
			return a
		},
		"while the miner is down": func(c *chainCluster) *double {
			a := c.queuePreCommit2()
			c.lotus.Skip(ticketLife + 1)
			a.setSilent(false)
			c.restart(a)
			return a
		},
		"during PC1": func(c *chainCluster) *double {
			a := c.addWorker("a")
			c.pledge()
			a.do(journal.AddPiece)
			pc1 := a.next(journal.SealPreCommit1)
			c.lotus.Skip(ticketLife + 1)
			c.pass(poll)
			if <-a.cancelled != pc1.id {
				c.Error("the PC1 that is in vain was not stopped")
			}
			a.fail(pc1, 0)
			// The worker pauses, so that it can be judged first.
			for tries := 0; tries < 30 && len(a.calls) == 0; tries++ {
				c.pass(time.Second)
			}
			return a
		},
	} {
		t.Run(name, func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				a := expire(c)
				pc1 := a.next(journal.SealPreCommit1)
				c.expectNewestTicket(a)
				c.expectWhy("sealed again because its ticket of epoch 99100 expired")
				a.answer(pc1)
				a.do(journal.SealPreCommit2)
				c.finish(a)
			})
		})
	}
}

func TestOnlyAPC1ThatHadAWholeTicketAndStillRunsIsHeldAgainstItsWorker(t *testing.T) {
	startPC1 := func(c *chainCluster) (*double, call) {
		a := c.addWorker("a")
		c.pledge()
		a.do(journal.AddPiece)
		return a, a.next(journal.SealPreCommit1)
	}
	for name, test := range map[string]struct {
		before           func(*chainCluster)
		overruns, inTime int32
	}{
		"during PC1":     {func(c *chainCluster) { startPC1(c) }, 1, 0},
		"in PC2's queue": {func(c *chainCluster) { c.queuePreCommit2() }, 0, 1},
		"during PC2":     {func(c *chainCluster) { c.untilPreCommit2() }, 0, 1},
		"during a PC1 that has outlived the miner": {func(c *chainCluster) {
			a, _ := startPC1(c)
			c.restart(a)
		}, 1, 0},
		"before the worker is back with a restarted miner": {func(c *chainCluster) {
			startPC1(c)
			c.restart()
		}, 0, 0},
		"during a second attempt with the first one's ticket": {func(c *chainCluster) {
			a, pc1 := startPC1(c)
			c.lotus.Skip(ticketLife - sector.FreshTicket - 10)
			a.fail(pc1, 0)
			c.pass(poll)
			a.next(journal.SealPreCommit1)
		}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				test.before(c)
				c.lotus.Skip(ticketLife + 1)
				c.pass(2 * poll)
				c.expectWhy("sealed again because its ticket")
				if overruns, inTime := c.overruns.Load(), c.inTime.Load(); overruns != test.overruns || inTime != test.inTime {
					c.Errorf("%d overruns and %d PC1s in time, want %d and %d", overruns, inTime, test.overruns, test.inTime)
				}
			})
		})
	}
}

func TestASectorSaysHowManyTicketsItHasLost(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.addWorker("a")
		c.pledge()
		a.do(journal.AddPiece)
		for range 2 {
			a.do(journal.SealPreCommit1)
			pc2 := a.next(journal.SealPreCommit2)
			c.lotus.Skip(ticketLife)
			c.pass(poll)
			<-a.cancelled
			a.fail(pc2, 0)
		}
		c.expectWhy("it has now lost 2 tickets")
	})
}

func TestATicketThatExpiresWhileLotusMinerIsDownIsReplaced(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a, pc2 := c.untilPreCommit2()
		c.lotus.StopMiner()
		a.answer(pc2)
		c.lotus.Skip(ticketLife)
		c.pass(poll)
		c.expectWhy("lotus-miner is down")
		c.lotus.StartMiner()
		c.pass(poll)
		a.do(journal.SealPreCommit1, journal.SealPreCommit2)
		c.expectNewestTicket(a)
		c.finish(a)
	})
}

func TestReinstatedWorkKeepsItsTicketsEpoch(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.addWorker("a")
		c.pledge()
		a.do(journal.AddPiece)
		pc1, b := a.next(journal.SealPreCommit1), c.addWorker("b")
		a.setSilent(true)
		c.lotus.Skip(ticketLife - sector.FreshTicket + 1)
		c.pass(testTimeout + 30*time.Second)
		b.do(journal.AddPiece)
		b.next(journal.SealPreCommit1)
		c.expectNewestTicket(b)

		a.setSilent(false)
		c.Scheduler.CheckWorker(a.session)
		c.pass(poll)
		b.setSilent(true)
		c.pass(20 * time.Second)
		a.answer(pc1)
		a.do(journal.SealPreCommit2)
		if c.finish(a); !bytes.Equal(c.lotus.Sector(1).Meta.TicketValue, a.ticket) {
			c.Error("lotus-miner was given the replacement's ticket")
		}
	})
}
