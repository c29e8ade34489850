package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// Limits on what a worker says of itself, far above any real box.
const (
	maxNameLength = 255
	maxGPUs       = 1024
	maxCPUs       = 1 << 20
	maxMemory     = 1 << 56
)

// A link is one worker process. It is the scheduler's Worker.
type link struct {
	fleet         *Fleet
	control, work *api.Worker
	address       string
	local         bool
	session       uuid.UUID
	info          storiface.WorkerInfo

	latest atomic.Pointer[storiface.WorkerReport]
	// stock is set once the worker has turned out to lack our extensions.
	stock atomic.Bool
	// mayHaveStrays is set while the worker may run a call that nobody waits for.
	mayHaveStrays atomic.Bool
	// moved is set once a worker with this one's repo has attached from another address.
	moved atomic.Bool

	hangUp func()
	closed chan struct{}
}

func (f *Fleet) newLink(control, work *api.Worker, hangUp func()) *link {
	l := &link{fleet: f, control: control, work: work, closed: make(chan struct{})}
	l.hangUp = sync.OnceFunc(func() { close(l.closed); hangUp() })
	l.mayHaveStrays.Store(true)
	return l
}

func checkInfo(info storiface.WorkerInfo) error {
	box := info.Resources
	if len(info.Hostname) > maxNameLength {
		return fmt.Errorf("its name is longer than %d bytes", maxNameLength)
	}
	if len(box.GPUs) > maxGPUs || box.CPUs > maxCPUs || max(box.MemPhysical, box.MemSwap, box.MemUsed, box.MemSwapUsed) > maxMemory {
		return errors.New("it reports more hardware than any box has")
	}
	return nil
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
	silent := errors.Is(err, api.ErrUnreachable)
	if silent && l.moved.Load() {
		l.withdrawURLs()
		return uuid.Nil, nil // nobody is left at this address to say that it has closed
	}
	if err != nil && !silent {
		l.noteContact() // a worker that is disabled by hand is alive
	}
	return session, asSilence(err)
}

func (l *link) sharesRepoWith(other *link) bool {
	ours, theirs := l.latest.Load(), other.latest.Load()
	return ours.Repo != "" && ours.Repo == theirs.Repo && ours.Machine == theirs.Machine
}

// withdrawURLs does what a worker does itself when it is not killed.
func (l *link) withdrawURLs() {
	for _, id := range l.latest.Load().Paths {
		if err := l.fleet.Index.StorageDetach(l.fleet.lifetime, id, "http://"+l.address+"/remote"); err != nil {
			log.Debugw("old address not detached", "path", id, "error", err)
		}
	}
}

func (l *link) Describe(ctx context.Context) (scheduler.Description, error) {
	description, err := l.describe(ctx)
	if err == nil {
		l.cancelUnwanted(ctx)
	}
	return description, asSilence(err)
}

func (l *link) Close() {
	f := l.fleet
	f.mu.Lock()
	if f.links[l.session] == l {
		delete(f.links, l.session)
		if f.lifetime.Err() == nil {
			log.Infow("worker dropped", "name", l.info.Hostname, "session", l.session)
		}
	}
	f.mu.Unlock()
	l.hangUp()
}

func (l *link) describe(ctx context.Context) (scheduler.Description, error) {
	report, err := l.report(ctx)
	if err != nil {
		return scheduler.Description{}, err
	}
	l.latest.Store(&report)
	l.noteContact()

	description := scheduler.Description{Info: l.info, Tasks: report.Tasks, Paths: report.Paths, GPUs: report.GPUs, Local: l.local}
	box := &description.Info.Resources
	box.MemUsed, box.MemSwapUsed, box.GPUs = report.MemUsed, report.MemSwapUsed, []string{}
	for _, gpu := range report.GPUs {
		box.GPUs = append(box.GPUs, gpu.Model)
	}
	if slices.Contains(report.Tasks, storiface.TTCommit2) {
		description.Unready = map[storiface.TaskType]string{storiface.TTCommit2: paramsProblem(l.fleet.Key(), report.Params)}
	}
	return description, nil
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

// stockReport puts together what Lotus's methods tell.
func (l *link) stockReport(ctx context.Context) (storiface.WorkerReport, error) {
	host, _, _ := net.SplitHostPort(l.address) // without a port, the name alone tells machines apart
	box := l.info.Resources
	report := storiface.WorkerReport{
		Machine: uuid.NewSHA1(uuid.NameSpaceDNS, []byte(l.info.Hostname+"@"+host)),
		MemUsed: box.MemUsed, MemSwapUsed: box.MemSwapUsed,
	}
	for i, model := range box.GPUs {
		report.GPUs = append(report.GPUs, storiface.GPU{UUID: fmt.Sprintf("#%d", i), Model: model})
	}
	tasks, err := l.control.TaskTypes(ctx)
	if err != nil {
		return report, err
	}
	report.Tasks = slices.Sorted(maps.Keys(tasks))
	paths, err := l.control.Paths(ctx)
	for _, path := range paths {
		report.Paths = append(report.Paths, path.ID)
	}
	return report, err
}

func (l *link) noteContact() {
	report := l.latest.Load()
	if l.local || report == nil {
		return
	}
	l.fleet.machines.note(api.Machine{
		ID: report.Machine, Name: l.info.Hostname, Address: l.address, Version: report.Version,
		CPUs: l.info.Resources.CPUs, Memory: l.info.Resources.MemPhysical, GPUs: report.GPUs,
		LastContact: time.Now(),
	})
}
