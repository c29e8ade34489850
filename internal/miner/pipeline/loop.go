package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func (p *Pipeline) loop(wakeAt time.Time) {
	defer p.Events.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		alarm.Stop()
		if !wakeAt.IsZero() {
			alarm.Reset(time.Until(wakeAt))
		}
		select {
		case <-p.lifetime.Done():
		case <-p.Events.Ready():
		case <-alarm.C:
			p.Events.Put(sector.Tick{})
		}
		events := p.Events.Take()
		// What fails because the miner is stopping must not count against any sector.
		if p.lifetime.Err() != nil {
			return
		}
		for _, event := range events {
			if answer, ok := event.(sector.Answer); ok && !p.requests[answer.ID].lasts {
				p.endRequest(answer.ID)
			}
			p.machine.Step(time.Now(), event)
		}
		ready := p.machine.Ready()
		wakeAt = p.carryOut(ready)
		p.tellRested(ready.Effects)
	}
}

func (p *Pipeline) tellRested(effects []sector.Effect) {
	for _, effect := range effects {
		if shown, ok := effect.(sector.Show); ok && p.Rested != nil && !shown.InFlow() && shown.Stored != storiface.FTNone {
			p.Rested(shown.Number)
		}
	}
}

func (p *Pipeline) carryOut(ready sector.Ready) (wakeAt time.Time) {
	if ready.Save != nil {
		p.goroutines.Go(func() { p.Events.Put(sector.Saved{Err: p.Store.SaveBatch(p.lifetime, *ready.Save)}) })
	}
	for _, effect := range ready.Effects {
		p.apply(effect)
	}
	p.views.flush()
	return ready.WakeAt
}

// apply must not wait for anything.
func (p *Pipeline) apply(effect sector.Effect) {
	switch e := effect.(type) {
	case sector.Submit:
		p.Scheduler.Submit(e.Task, p.jobFor(e.Task))
	case sector.Cancel:
		p.Scheduler.Cancel(e.Task, e.Cause)
	case sector.Prioritize:
		p.Scheduler.Prioritize(e.Task, e.Priority)
	case sector.EndStep:
		if ended, ok := p.steps.LoadAndDelete(e.Task); ok {
			ended.(chan error) <- e.Err
		}
	case sector.Admit:
		p.Workers.Admit(e.Session, e.Replaces, p.adopted(e.Adopted...))
	case sector.Adopt:
		p.Scheduler.Adopt(e.Session, p.adopted(e.Task)...)
	case sector.CheckWorker:
		p.Scheduler.CheckWorker(e.Session)

	// These fail only for a path that has just left, and declares its files again when it returns.
	case sector.List:
		_ = p.index.StorageDeclareSector(p.lifetime, e.Path, e.Sector, e.Files, e.Primary)
	case sector.Unlist:
		_ = p.index.StorageDropSector(p.lifetime, e.Path, e.Sector, e.Files)

	case sector.Ask:
		p.startRequest(e)
	case sector.Abandon:
		p.endRequest(e.ID)
	case sector.Reply:
		p.views.flush()
		if waiting, ok := p.senders.Load(e.Command); ok {
			waiting.(*sender).reply <- e
		}

	case sector.Show:
		p.views.show(e.View)
	case sector.ShowReach:
		p.views.reach.Store(e.Path, e.InReach)
	case sector.AttemptEnded:
		p.ended.Put(e)
	case sector.Log:
		[...]func(string, ...any){sector.Info: log.Infow, sector.Warning: log.Warnw, sector.Error: log.Errorw}[e.Level](e.Message, e.Fields...)
	case sector.Broken:
		log.Errorw("a sector is in an impossible state: please report this", "sector", e.Sector, "it should hold that", e.Invariant)
	default:
		panic(fmt.Sprintf("pipeline: no effect of type %T is known", effect))
	}
}

// tellEnded has a goroutine of its own, since its listener writes to the database.
func (p *Pipeline) tellEnded() {
	for {
		select {
		case <-p.lifetime.Done():
			return
		case <-p.ended.Ready():
		}
		for _, ended := range p.ended.Take() {
			if p.Ended != nil {
				p.Ended(p.lifetime, ended)
			}
		}
	}
}

// A job passes what the scheduler does with a task on to the machine. It ignores its context,
// since the machine knows of every reason for that to end, and ends the step once the work has stopped.
type job struct {
	pipeline *Pipeline
	sector   abi.SectorNumber
	task     uuid.UUID
}

func (p *Pipeline) jobFor(task scheduler.Task) job { return job{p, task.Sector.ID.Number, task.ID} }

func (p *Pipeline) adopted(tasks ...scheduler.Task) (adopted []scheduler.Adopted) {
	for _, task := range tasks {
		adopted = append(adopted, scheduler.Adopted{Task: task, Job: p.jobFor(task)})
	}
	return adopted
}

func (j job) Prepare(_ context.Context, session uuid.UUID) error { return j.begin(session, false) }
func (j job) Run(_ context.Context, session uuid.UUID) error     { return j.begin(session, true) }

func (j job) begin(session uuid.UUID, run bool) error {
	p, ended := j.pipeline, make(chan error, 1)
	p.steps.Store(j.task, ended)
	p.Events.Put(sector.TaskBegun{Sector: j.sector, Task: j.task, Session: session, Run: run})
	select {
	case err := <-ended:
		return err
	case <-p.lifetime.Done():
		return ErrStopping
	}
}

func (j job) Finished(err error) {
	j.pipeline.Events.Put(sector.TaskFinished{Sector: j.sector, Task: j.task, Err: err})
}

// An IndexFeed is the index's observer. It tells the scheduler of all changes, and the machine of
// those to paths. The machine knows of the files already, since the index lists only what it is told to.
type IndexFeed struct {
	Scheduler *scheduler.Scheduler
	Events    *mailbox.Box[sector.Event]
}

// PathChanged is for the index to call.
func (f IndexFeed) PathChanged(config storiface.PathConfig, health storiface.HealthReport) {
	f.Events.Put(sector.PathReported{Config: config, Health: health})
	f.Scheduler.SetPath(scheduler.Path{Config: config, Health: health})
}

// PathRemoved is for the index to call.
func (f IndexFeed) PathRemoved(id storiface.PathID) {
	f.Events.Put(sector.PathRemoved{Path: id})
	f.Scheduler.RemovePath(id)
}

// FilesChanged is for the index to call.
func (f IndexFeed) FilesChanged(id abi.SectorID, holders map[storiface.SectorFileType][]storiface.PathID) {
	f.Scheduler.SetFiles(id, holders)
}
