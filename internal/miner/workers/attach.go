package workers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/scheduler"
)

const connectTimeout = 20 * time.Second

// Connect dials the worker at a URL and starts to schedule on it.
func (f *Fleet) Connect(ctx context.Context, url string) error {
	endpoint, err := api.ParseEndpoint(url)
	if err != nil {
		return fmt.Errorf("the worker's URL is %w", err)
	}
	if f.TokenFor != nil {
		endpoint.Token = f.TokenFor(endpoint.Host())
	}
	// Heartbeats have a connection of their own, so that they never queue behind a large message.
	control, closeControl := api.DialWorker(endpoint)
	work, closeWork := api.DialWorker(endpoint)
	if f.Permit != nil {
		control, work = api.Guard(control, f.Permit), api.Guard(work, f.Permit)
	}
	l := f.newLink(control, work, func() { closeControl(); closeWork() })
	l.address, l.remote = endpoint.Host(), endpoint.URL("/remote")
	if err := f.add(ctx, l); err != nil {
		return fmt.Errorf("the miner cannot use the worker at %s: %w", l.address, err)
	}
	return nil
}

// ConnectLocal starts to schedule on a worker in this process.
func (f *Fleet) ConnectLocal(ctx context.Context, worker *api.Worker) error {
	l := f.newLink(worker, worker, func() {})
	l.local = true
	return f.add(ctx, l)
}

var errKnownSession = errors.New("the session is known")

func (f *Fleet) add(ctx context.Context, l *link) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	description, err := l.meet(ctx)
	if err == nil {
		err = f.enlist(ctx, l, description)
	}
	if err != nil {
		l.Close()
	}
	if errors.Is(err, errKnownSession) {
		// It may have been given up as lost, and be checked only now and then.
		f.Scheduler.CheckWorker(l.session)
		return nil
	}
	return err
}

// meet learns who the worker is.
func (l *link) meet(ctx context.Context) (scheduler.Description, error) {
	version, err := l.control.Version(ctx)
	if err != nil {
		return scheduler.Description{}, err
	}
	if !version.CompatibleWith(build.WorkerAPIVersion) {
		return scheduler.Description{}, fmt.Errorf("it speaks API %s, and we speak %s", version, build.WorkerAPIVersion)
	}
	// One that is disabled by hand attaches too: it may be running our calls.
	l.session, err = l.control.Session(ctx)
	disabled := err != nil
	if disabled {
		if l.session, err = l.control.ProcessSession(ctx); err != nil {
			return scheduler.Description{}, err
		}
	}
	if l.session == uuid.Nil {
		return scheduler.Description{}, errors.New("it is closing")
	}
	if l.info, err = l.control.Info(ctx); err != nil {
		return scheduler.Description{}, err
	}
	if err := checkInfo(l.info); err != nil {
		return scheduler.Description{}, err
	}
	l.info.Resources.Resources = l.info.Resources.Resources.Compact()
	description, err := l.describe(ctx)
	if disabled {
		description.Tasks = nil
	}
	return description, err
}

// A repoKey is what a worker of ours keeps across restarts.
type repoKey struct {
	machine uuid.UUID
	repo    string
}

// repoKey is false for a worker that cannot be told from others on its machine.
// The miner's own has neither machine nor repo.
func (l *link) repoKey() (repoKey, bool) {
	report := l.latest.Load()
	return repoKey{report.Machine, report.Repo}, report.Repo != "" || (l.local && report.Machine == uuid.Nil)
}

// enlist hands a worker to the scheduler together with all that it is running.
func (f *Fleet) enlist(ctx context.Context, l *link, description scheduler.Description) error {
	predecessor, err := f.file(l)
	if err != nil {
		return err
	}
	if predecessor != nil {
		if predecessor.address != l.address {
			predecessor.withdrawURLs()
		}
		f.Scheduler.DropWorker(predecessor.session)
	}
	// The owners of their calls resume them, which makes them orphans.
	for _, earlier := range f.formerLinks(l, predecessor) {
		earlier.awaitNone(ctx, func(*pending) bool { return true })
	}
	strays := f.disownStrays(l)
	if f.listener != nil {
		f.listener.WorkerBack()
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if l.retired {
		return errors.New("it has restarted meanwhile")
	}
	l.enlisted = true
	log.Infow("worker attached", "name", l.info.Hostname, "address", l.address, "session", l.session)
	if err := f.Scheduler.AddWorker(l.session, l, description, f.adopt(l)...); err != nil {
		return err
	}
	if strays {
		f.Scheduler.CheckWorker(l.session) // which stops them
	}
	return nil
}

// formerLinks lists those that may still count a new worker's calls. A heartbeat
// can have dropped one just before, so that it is no longer the predecessor.
func (f *Fleet) formerLinks(l, predecessor *link) (former []*link) {
	if predecessor != nil {
		former = append(former, predecessor)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, live := range l.latest.Load().Calls {
		if p := f.pending[live.ID]; p != nil && p.link != nil && p.link.retired {
			former = append(former, p.link)
		}
	}
	return former
}

// file makes a link known, and returns that of the earlier process on its repo, if any.
func (f *Fleet) file(l *link) (predecessor *link, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[l.session] != nil {
		return nil, errKnownSession
	}
	f.links[l.session] = l
	f.setPaths(l, l.latest.Load().Paths)
	if other := f.byAddress[l.address]; other != nil && !l.local {
		// An earlier process need not wait for its heartbeat to be dropped.
		f.Scheduler.CheckWorker(other.session)
	}
	f.byAddress[l.address] = l
	if key, ok := l.repoKey(); ok {
		if predecessor = f.byRepo[key]; predecessor != nil {
			predecessor.retired = true
		}
		f.byRepo[key] = l
	}
	return predecessor, nil
}

// dismiss is the inverse of file.
func (f *Fleet) dismiss(l *link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[l.session] != l {
		return
	}
	l.retired = true
	delete(f.links, l.session)
	f.setPaths(l, nil)
	if f.byAddress[l.address] == l {
		delete(f.byAddress, l.address)
	}
	if key, _ := l.repoKey(); f.byRepo[key] == l {
		delete(f.byRepo, key)
	}
	for p := range l.calls {
		if p.unwanted {
			f.endLocked(p, vanished)
		}
	}
	if f.lifetime.Err() == nil {
		log.Infow("worker dropped", "name", l.info.Hostname, "session", l.session)
	}
}
