package workers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A link is one worker process. It is the scheduler's Worker.
type link struct {
	fleet         *Fleet
	control, work *api.Worker
	// address is host:port, and remote the URL of its files.
	address, remote string
	local           bool
	session         uuid.UUID
	info            storiface.WorkerInfo
	// overrides are the cells of its resource table that are not the defaults. Finding them is slow.
	overrides []storiface.Setting

	// first is its description as it attached, and admitted gets the end of that.
	first    scheduler.Description
	admitted chan error

	latest  atomic.Pointer[storiface.WorkerReport]
	heardAt atomic.Pointer[time.Time]
	// stock is set once the worker has turned out to lack our extensions.
	stock atomic.Bool
	// lost is set while the scheduler has given the worker up.
	lost atomic.Bool
	// unconfirmed counts the starts that got no reply, and may be running. It takes no new sectors meanwhile.
	unconfirmed atomic.Int32
	// setAside has the GPUs that the worker was last told to leave alone.
	setAside atomic.Pointer[[]string]
	// As of its latest description: why it cannot run some tasks, apart from its standing, and how many GPUs get no tasks.
	unreadyTasks     atomic.Pointer[map[storiface.TaskType]string]
	gpusOutOfService atomic.Int32

	hangUp func()
	closed chan struct{}
}

func (f *Fleet) newLink(control, work *api.Worker, hangUp func()) *link {
	l := &link{fleet: f, control: control, work: work, admitted: make(chan error, 1), closed: make(chan struct{})}
	l.hangUp = sync.OnceFunc(func() {
		close(l.closed)
		hangUp()
	})
	return l
}

func asSilence(err error) error {
	if errors.Is(err, api.ErrUnreachable) {
		return silence{err}
	}
	return err
}

// silence is scheduler.ErrSilent, in the words of its cause.
type silence struct{ error }

func (silence) Is(target error) bool { return target == scheduler.ErrSilent }

func (l *link) Session(ctx context.Context) (uuid.UUID, error) {
	session, err := l.control.Session(ctx)
	if err != nil && !unanswered(err) {
		l.noteContact() // a worker that is disabled by hand is alive
	}
	return session, asSilence(err)
}

// withdrawURLs does what a worker does itself when it is not killed.
func (l *link) withdrawURLs() {
	for _, id := range l.latest.Load().Paths {
		if err := l.fleet.Index.StorageDetach(l.fleet.lifetime, id, l.remote); err != nil {
			log.Debugw("old address not detached", "path", id, "error", err)
		}
	}
}

func (l *link) Describe(ctx context.Context) (scheduler.Description, error) {
	asked := time.Now()
	description, err := l.describe(ctx)
	if err != nil {
		return description, asSilence(err)
	}
	l.lost.Store(false)
	l.fleet.Events.Put(sector.WorkerReported{Session: l.session, Report: l.reportAsked(asked)})
	return description, nil
}

func (l *link) reportAsked(asked time.Time) sector.Report {
	report := l.latest.Load()
	return sector.Report{Asked: asked, Paths: report.Paths, Calls: report.Calls}
}

func (l *link) mayBeLost() bool {
	return !l.lost.Load() && time.Since(*l.heardAt.Load()) >= l.fleet.WorkerTimeout
}

func (l *link) Close() {
	l.fleet.unregister(l)
	l.hangUp()
}

func (l *link) describe(ctx context.Context) (scheduler.Description, error) {
	report, err := l.report(ctx)
	if err == nil {
		err = checkReport(report)
	}
	if err != nil {
		return scheduler.Description{}, err
	}
	l.latest.Store(&report)
	l.noteContact()

	description := scheduler.Description{
		Info: l.info, Tasks: report.Tasks, Paths: report.Paths, GPUs: report.GPUs, Local: l.local,
		Machine: report.Machine, Stock: l.stock.Load(), Cordoned: l.unconfirmed.Load() > 0,
	}
	box := &description.Info.Resources
	box.MemUsed, box.MemSwapUsed, box.GPUs = report.MemUsed, report.MemSwapUsed, []string{}
	for _, gpu := range report.GPUs {
		box.GPUs = append(box.GPUs, gpu.Model)
	}
	description.Unready = l.unready(report)
	l.unreadyTasks.Store(new(description.Unready))
	if apply := l.fleet.ApplyStanding; apply != nil {
		l.tellSetAside(ctx, apply(l.info.Hostname, &description))
	}
	var faulty int32
	for _, gpu := range description.GPUs {
		if gpu.Fault != "" {
			faulty++
		}
	}
	l.gpusOutOfService.Store(faulty)
	return description, nil
}

// tellSetAside keeps the worker's own slots from using GPUs that the scheduler does not count.
func (l *link) tellSetAside(ctx context.Context, gpus []string) {
	if told := l.setAside.Load(); l.stock.Load() || len(l.latest.Load().GPUs) == 0 || (told != nil && slices.Equal(*told, gpus)) {
		return
	}
	if err := l.control.GPUSetAside(ctx, gpus); err == nil || errors.Is(err, api.ErrUnsupported) {
		l.setAside.Store(&gpus)
	}
}

// unready has the reason for each task that the worker cannot run, or whose proofs the miner cannot check.
func (l *link) unready(report storiface.WorkerReport) (reasons map[storiface.TaskType]string) {
	reasons = maps.Clone(report.Unready)
	for _, task := range report.Tasks {
		if _, proves := params.CircuitOf(task); !proves {
			continue
		}
		if problem := paramsProblem(l.fleet.Key(task), report.ParamsOf(task)); problem != "" {
			if reasons == nil {
				reasons = map[storiface.TaskType]string{}
			}
			reasons[task] = problem
		}
	}
	return reasons
}

// paramsProblem says why a worker's proof would fail or be refused, before it spends the time.
func paramsProblem(miner, worker storiface.ParamsStatus) string {
	describe := func(s storiface.ParamsStatus) string {
		if s.Insecure {
			return "insecure " + s.Digest
		}
		return "official"
	}
	switch {
	case miner.Problem != "":
		return "the miner could not verify the proof: " + miner.Problem
	case worker.Problem != "":
		return worker.Problem
	case worker.Digest != "" && worker.Digest != miner.Digest:
		return fmt.Sprintf("its parameters (%s) differ from the miner's (%s): run the same `params` command on both", describe(worker), describe(miner))
	}
	return ""
}

func (l *link) report(ctx context.Context) (storiface.WorkerReport, error) {
	if !l.stock.Load() {
		report, err := l.control.Report(ctx)
		if !errors.Is(err, api.ErrUnsupported) {
			return report, err
		}
		l.stock.Store(true)
	}
	return l.stockReport(ctx)
}

func (l *link) noteContact() {
	l.heardAt.Store(new(time.Now()))
	report := l.latest.Load()
	if l.local || report == nil {
		return
	}
	l.fleet.roster.noteContact(l)
	l.fleet.machines.note(api.Machine{
		ID: report.Machine, Name: l.info.Hostname, Address: l.address, Version: report.Version,
		CPUs: l.info.Resources.CPUs, Memory: l.info.Resources.MemPhysical, GPUs: report.GPUs,
		LastContact: time.Now(),
	})
}
