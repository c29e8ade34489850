package pipeline

import (
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

func TestASectorIsVisibleBeforeItsInterruptedAttemptIsStored(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.addWorker("a")
		c.seal("data")
		c.expect(api.StateAddPiece, "AP a running")
		c.diskFull.Store(true)
		c.restart()
		first, err := c.View(1)
		c.must(err)

		c.diskFull.Store(false)
		c.pass(sector.SaveRetryDelay + time.Second)
		c.expect(api.StateAddPiece, "AP a lost")
		if next, _ := c.View(1); first.Revision == 0 || next.Revision <= first.Revision {
			c.Errorf("the revision went from %d to %d", first.Revision, next.Revision)
		}
	})
}
