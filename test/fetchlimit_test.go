//go:build ffi

package test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A heldFetch is another worker's first request for a sector's sealed file.
type heldFetch struct {
	sector  abi.SectorNumber
	release chan struct{}
}

// startSource starts a worker whose sealed files leave only when the test releases them.
func (c *cluster) startSource(name string, settings ...string) (next func() heldFetch) {
	c.t.Helper()
	port, fetches := c.listen(), make(chan heldFetch, 64)
	must(c.t, port.Close())
	var seen sync.Map
	in := c.link(port.Addr().String(), func(request *http.Request) {
		id, err := storiface.ParseSectorName(path.Base(request.URL.Path))
		if err != nil || request.Method != http.MethodGet || !strings.Contains(request.URL.Path, "/sealed/") {
			return
		}
		release, again := seen.LoadOrStore(id, make(chan struct{}))
		if !again {
			fetches <- heldFetch{id.Number, release.(chan struct{})}
		}
		select {
		case <-release.(chan struct{}):
		case <-request.Context().Done():
		}
	})
	c.startWorker(name, append(settings, "--listen="+port.Addr().String(), "--advertise="+in.Addr().String())...)
	return func() heldFetch {
		c.t.Helper()
		select {
		case fetch := <-fetches:
			return fetch
		case <-time.After(patience):
			c.t.Fatal("no fetch came")
			return heldFetch{}
		}
	}
}

func TestTheFetchesThatPrepareTasksKeepToTheLimitOnGETs(t *testing.T) {
	const count = 3
	c := startCluster(t)
	next := c.startSource("source", append(weightless, "--no-default", "--addpiece", "--precommit1")...)
	c.pledge("3")
	for number := range abi.SectorNumber(count) {
		c.awaitState(number+1, api.StatePreCommit2)
	}
	c.startWorker("box", append(weightless, "--no-default", "--precommit2", "GET_2K_MAX_CONCURRENT=1")...)

	var fetched []abi.SectorNumber
	for range count {
		fetch := next()
		fetched = append(fetched, fetch.sector)
		for number := abi.SectorNumber(1); number <= count; number++ {
			if !slices.Contains(fetched, number) {
				c.awaitReason(number, api.StatePreCommit2, "GET_MAX_CONCURRENT=1")
			}
		}
		close(fetch.release)
	}
	for _, number := range fetched {
		expectAttempts(t, c.awaitState(number, api.StateWaitSeed), "PC2 box done")
	}
}
