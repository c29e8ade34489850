package pipeline

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// silentOnDeletes is a Remote whose hosts never answer a deletion. It counts those that are out.
type silentOnDeletes struct {
	Remote
	out atomic.Int32
}

func (s *silentOnDeletes) RemoveAt(ctx context.Context, _ storiface.PathID, _ abi.SectorID, _ storiface.SectorFileType, _ transfer.Removal) error {
	s.out.Add(1)
	defer s.out.Add(-1)
	<-ctx.Done()
	return ctx.Err()
}

func TestADeleteToASilentWorkerHoldsNoReaderUp(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.sealed(wholeSector)
		silent := &silentOnDeletes{Remote: c}
		c.visitedBefore("spare", false, sectorKey, func(*double) {
			synctest.Wait()
			c.Remote = silent
		})
		synctest.Wait()
		if silent.out.Load() == 0 {
			c.Fatal("no deletion is out")
		}

		began := time.Now()
		sectors, err := c.List(c.Context(), 0, 10)
		c.must(err)
		if len(sectors) != 1 || sectors[0].State != api.StateSealed {
			c.Errorf("the list is %+v", sectors)
		}
		wait, err := c.Why(c.Context(), 1)
		c.must(err)
		if !strings.Contains(wait.Summary, "Sealed") {
			c.Errorf("the sector's wait is %q", wait.Summary)
		}
		_, err = c.Check(c.Context(), 1, true)
		c.must(err)
		c.seal("another sector")
		if took := time.Since(began); took != 0 || silent.out.Load() == 0 {
			c.Errorf("the answers took %s, after which %d deletions are out", took, silent.out.Load())
		}
	})
}
