package scheduler

import (
	"fmt"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

// BenchmarkHeartbeat times one event on a full fleet, with waiting PC1s whose
// files are spread over all of it.
func BenchmarkHeartbeat(b *testing.B) {
	for _, size := range []struct{ workers, tasks int }{{50, 2_000}, {50, 100_000}, {500, 100_000}} {
		b.Run(fmt.Sprintf("workers=%d/tasks=%d", size.workers, size.tasks), func(b *testing.B) {
			c := busyFleet(size.workers, size.tasks)
			w := c.workers[0]
			for b.Loop() {
				c.checkPassed(w.session, w.Description)
				c.decide()
			}
		})
	}
}

func busyFleet(workers, tasks int) *core {
	c := newCore(epoch, DefaultWorkerTimeout)
	for i := range workers {
		name := fmt.Sprint(i)
		c.setPath(Path{
			Config: storiface.PathConfig{ID: storiface.PathID(name), CanSeal: true},
			Health: storiface.HealthReport{Stat: storiface.FsStat{Available: 8000 * gib}},
		})
		c.addWorker(idOf(name), Description{
			Info:  storiface.WorkerInfo{Hostname: name, Resources: storiface.WorkerResources{CPUs: 64, MemPhysical: 512 * gib}},
			Tasks: []storiface.TaskType{storiface.TTPreCommit1}, Paths: []storiface.PathID{storiface.PathID(name)},
		}, nil)
	}
	for i := range tasks {
		c.setFiles(sectorID(i), Holders{storiface.FTUnsealed: c.workers[i%workers].Paths})
		c.submit(Task{
			ID: idOf(fmt.Sprint(i)), Type: storiface.TTPreCommit1, Sector: storiface.SectorRef{ID: sectorID(i), ProofType: proof32G},
			Reads: storiface.FTUnsealed, Writes: storiface.FTSealed | storiface.FTCache,
		})
	}
	c.decide()
	return c
}
