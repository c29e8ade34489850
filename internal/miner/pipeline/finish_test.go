package pipeline

import (
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func TestTheExpectedFinishFollowsTheLearnedSpeeds(t *testing.T) {
	inCluster(t, func(c *cluster) {
		expect := func(left time.Duration) {
			t.Helper()
			finish, err := c.ExpectedFinish(c.Context(), 1)
			if c.must(err); finish.IsZero() != (left == 0) || (left > 0 && time.Until(finish) != left) {
				t.Fatalf("it is expected at %s, in %s; want in %s", finish, time.Until(finish), left)
			}
		}
		a, pc1 := c.atPreCommit1()
		expect(0)

		// Two machines, whose mean for each task is 20 s.
		for _, duration := range []time.Duration{10 * time.Second, 30 * time.Second} {
			speeds := scheduler.Speeds{Machine: uuid.New()}
			for _, task := range []storiface.TaskType{
				storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit1, storiface.TTCommit2, storiface.TTFinalize, storiface.TTFetch,
			} {
				speeds.Tasks = append(speeds.Tasks, scheduler.TaskSpeed{Task: task, SectorSize: c.SectorSize, Duration: duration, Samples: 1})
			}
			c.Scheduler.RestoreSpeeds([]scheduler.Speeds{speeds})
		}
		expect(120 * time.Second)
		c.pass(5 * time.Second)
		expect(115 * time.Second)
		c.pass(40 * time.Second)
		expect(100 * time.Second) // PC1 is overdue

		a.answer(pc1)
		a.do(journal.SealPreCommit2, journal.SealCommit1, journal.SealCommit2, journal.FinalizeSector, journal.MoveStorage)
		c.pass(time.Second)
		expect(0)
	})
}
