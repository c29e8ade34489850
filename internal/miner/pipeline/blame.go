package pipeline

import (
	"slices"

	"github.com/google/uuid"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/storiface"
)

// A spoiler is the worker whose task made a file that turned out damaged.
type spoiler struct {
	task    storiface.TaskType
	session uuid.UUID
}

// spoiledOwnOutput reports whether a failure is that of a task whose trial of its own replica failed.
func (j *job) spoiledOwnOutput(cause error) bool {
	return j.running && j.step.encodesInPlace && damageIn(cause).Has(sectorKey)
}

// blameMaker counts damage against the worker that last wrote those files of a
// locked sector, and has another worker make them again if there is one.
func (j *job) blameMaker(damaged storiface.SectorFileType) {
	p, s := j.pipeline, j.sector
	var maker *step
	for _, earlier := range j.step.flow[:j.step.position] {
		if earlier.makes(*j.input).Has(damaged) {
			maker = earlier
		}
	}
	if maker == nil {
		return
	}
	attempts, err := p.Store.Attempts(p.lifetime, s.number, s.number)
	if err != nil {
		log.Warnw("damage is held against no worker", "sector", s.number, "error", err)
	}
	attempts = slices.DeleteFunc(attempts, func(a model.Attempt) bool { return a.Task != maker.task.Type || a.Outcome != model.OutcomeDone })
	if len(attempts) == 0 {
		return
	}
	last := attempts[len(attempts)-1]
	s.spoiler = spoiler{last.Task, last.Session}
	if p.Fleet.Standings != nil {
		p.Fleet.Standings.Note(p.lifetime, cordon.Attempt{Sector: s.number, Task: last.Task, Worker: last.Worker, Failed: true, Spoiled: true})
	}
}
