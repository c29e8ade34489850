package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

func TestTheHundredthSetbackInARowFailsTheSector(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		for range 99 {
			a.fail(pc1, storiface.ErrTempAllocateSpace)
			c.pass(sector.LongestBackoff + time.Second)
			pc1 = a.next(journal.SealPreCommit1)
		}
		a.fail(pc1, storiface.ErrTempAllocateSpace)
		if info := c.expect(api.StateFailed, ""); !strings.Contains(info.Error, "100 tries") {
			c.Errorf("got the error %q", info.Error)
		}
	})
}

func TestAProofThatCannotBeVerifiedIsNotAskedForForEver(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.do(journal.SealPreCommit2, journal.SealCommit1)
		c2 := a.next(journal.SealCommit2)
		c.verifierDown = true
		for try := range 600 {
			if err := journal.Send(c.Context(), new(c.Returns()), c2.method, c2.id, c2.result); err == nil {
				c.Fatalf("the proof was acknowledged after %d refusals", try)
			}
		}
		a.answer(c2)
		c.expect(api.StateCommit2, "C1 a done, C2 a failed")
	})
}
