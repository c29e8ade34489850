package pipeline

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
	"github.com/sealyard/sealyard/storiface"
)

const (
	poll = 2 * time.Second
	// pace is long enough for each of lotus-miner's states to be seen.
	pace = 5 * time.Second
)

// A chainCluster is a cluster beside a double of Lotus, which reaches it without a network.
type chainCluster struct {
	*cluster
	lotus *chaintest.Lotus
	// handler is the running miner's.
	handler atomic.Pointer[http.Handler]

	keepsBusy   bool
	limits      PledgeLimits
	unreachable atomic.Bool
}

func onChain(t *testing.T, test func(c *chainCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &chainCluster{cluster: &cluster{TB: t, dir: t.TempDir(), doubles: map[storiface.PathID]*double{}}, lotus: chaintest.New(t)}
		c.lotus.Set(func(s *chaintest.Settings) { s.Pace, s.Client = pace, &http.Client{Transport: c} })
		c.chain = func() *ChainConfig {
			client, err := lotus.NewClient(c.lotus.Node(), c.lotus.Miner(), 1000, 2048, 5*time.Minute)
			c.must(err)
			return &ChainConfig{Client: client, URL: "http://miner.test", Poll: poll, KeepBusy: c.keepsBusy, Limits: c.limits}
		}
		c.stop = func() {}
		c.restart()
		defer func() { c.stop() }()
		test(c)
	})
}

func (c *chainCluster) restart(workers ...*double) {
	c.cluster.restart()
	c.handler.Store(new(c.ChainHandler()))
	for _, w := range workers {
		w.attach()
	}
	synctest.Wait()
}

func (c *chainCluster) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	if c.unreachable.Load() {
		return nil, errors.New("connection refused")
	}
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			err = io.ErrUnexpectedEOF
		} else if cause != nil {
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	(*c.handler.Load()).ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (c *chainCluster) pledge() {
	c.Helper()
	_, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil)
	c.must(err)
}

// untilPreCommit2 pledges a sector, and returns its PC2, which has begun.
func (c *chainCluster) untilPreCommit2() (*double, call) {
	c.Helper()
	a := c.addWorker("a")
	c.pledge()
	a.do(journal.AddPiece, journal.SealPreCommit1)
	return a, a.next(journal.SealPreCommit2)
}

// handOver pledges a sector, and returns once lotus-miner has it in a state that it then keeps.
func (c *chainCluster) handOver(state lotus.State) *double {
	c.Helper()
	c.holdAt(state)
	a, pc2 := c.untilPreCommit2()
	a.answer(pc2)
	c.untilLotusHas(state)
	return a
}

func (c *chainCluster) holdAt(state lotus.State) {
	c.lotus.Set(func(s *chaintest.Settings) { s.HoldAt = state })
}

// untilLotusHas also gives the miner time to see it.
func (c *chainCluster) untilLotusHas(state lotus.State) {
	c.Helper()
	for deadline := time.Now().Add(5 * time.Minute); c.lotus.Sector(1).State != state; c.pass(time.Second) {
		if time.Now().After(deadline) {
			c.Fatalf("lotus-miner has the sector in %q, not %s; here %s", c.lotus.Sector(1).State, state, c.why())
		}
	}
	c.pass(poll)
}

// untilCommit1 lets lotus-miner go on until it has asked for C1.
func (c *chainCluster) untilCommit1() {
	c.Helper()
	c.holdAt(lotus.Unknown)
	c.untilLotusHas(lotus.Committing)
	c.pass(pace)
}

// finish takes a sector that lotus-miner has all the way, and checks that it was offered once.
func (c *chainCluster) finish(worker *double) {
	c.Helper()
	c.untilCommit1()
	worker.do(journal.SealCommit1, journal.SealCommit2)
	c.expectProving(worker)
}

func (c *chainCluster) expectProving(worker *double) {
	c.Helper()
	c.untilLotusHas(lotus.Proving)
	info, theirs := c.expect(api.StateSealed, ""), c.lotus.Sector(1)
	if info.Chain.LotusState != "Proving" || theirs.Offers != 1 || string(theirs.Proof) != goodProof || string(theirs.Files["sealed"]) != "sealed" || worker.holds() != storiface.FTNone {
		c.Fatalf("here %+v, with the files %s; at lotus-miner %+v", info.Chain, worker.holds(), theirs)
	}
}

func (c *chainCluster) why() string {
	c.Helper()
	synctest.Wait()
	wait, err := c.Why(c.Context(), 1)
	c.must(err)
	return wait.Summary
}

func (c *chainCluster) expectWhy(texts ...string) {
	c.Helper()
	for _, text := range texts {
		if why := c.why(); !strings.Contains(why, text) {
			c.Fatalf("the reason is %q, which lacks %q", why, text)
		}
	}
}

func (c *chainCluster) expectError(err error, text string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		c.Errorf("got the error %v, want one with %q", err, text)
	}
}
