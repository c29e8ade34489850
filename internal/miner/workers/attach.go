package workers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
)

const (
	connectTimeout = 20 * time.Second
	// rosterPatience is how long a worker that attaches waits for its turn to be stored.
	rosterPatience = time.Second
)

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
	// Both may die before the next sweep, and the worker must still be listed then.
	ctx, cancel := context.WithTimeout(ctx, rosterPatience)
	defer cancel()
	_ = f.saveRoster(ctx) // the sweep tries again, and reports a failure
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
	asked := time.Now()
	err := l.handshake(ctx)
	if err == nil {
		err = f.register(l, asked)
	}
	if err == nil {
		err = l.awaitAdmission()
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

// handshake learns who the worker is.
func (l *link) handshake(ctx context.Context) error {
	version, err := l.control.Version(ctx)
	if err != nil {
		return err
	}
	if !version.CompatibleWith(build.WorkerAPIVersion) {
		return fmt.Errorf("it speaks API %s, and we speak %s", version, build.WorkerAPIVersion)
	}
	// One that is disabled by hand attaches too: it may be running our calls.
	l.session, err = l.control.Session(ctx)
	disabled := err != nil
	if disabled {
		l.session, err = l.control.ProcessSession(ctx)
		if err != nil {
			return err
		}
	}
	if l.session == uuid.Nil {
		return errors.New("it is closing")
	}
	l.info, err = l.control.Info(ctx)
	if err != nil {
		return err
	}
	if err := checkInfo(l.info); err != nil {
		return err
	}
	l.info.Resources.Resources = l.info.Resources.Resources.Compact()
	l.overrides = l.info.Resources.Resources.Changed()
	l.first, err = l.describe(ctx)
	if disabled {
		l.first.Tasks = nil
	}
	return err
}

// register makes a link known, and tells the sector machine of its worker.
func (f *Fleet) register(l *link, asked time.Time) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[l.session] != nil {
		return errKnownSession
	}
	for _, other := range f.links {
		if other.address == l.address && !l.local {
			f.Scheduler.CheckWorker(other.session) // an earlier process need not wait for its heartbeat to be dropped
		}
	}
	f.links[l.session] = l
	report := l.latest.Load()
	f.Events.Put(sector.WorkerAttached{
		Session: l.session, Machine: report.Machine, Repo: report.Repo, Name: l.info.Hostname, Stock: l.stock.Load(), Report: l.reportAsked(asked),
	})
	return nil
}

func (l *link) awaitAdmission() error {
	select {
	case err := <-l.admitted:
		return err
	case <-l.fleet.lifetime.Done():
		return scheduler.ErrStopped
	}
}

// Admit hands a worker to the scheduler together with all that it is running, in the
// place of the session that it replaces, if any. It does not block.
func (f *Fleet) Admit(session, replaces uuid.UUID, adopted []scheduler.Adopted) {
	l, err := f.link(session)
	if err != nil {
		return // the miner is stopping
	}
	if earlier, err := f.link(replaces); err == nil {
		if earlier.address != l.address {
			earlier.withdrawURLs()
		}
		f.Scheduler.DropWorker(replaces)
	}
	log.Infow("worker attached", "name", l.info.Hostname, "address", l.address, "session", session)
	l.admitted <- f.Scheduler.AddWorker(session, l, l.first, adopted...)
}

// unregister is the inverse of register.
func (f *Fleet) unregister(l *link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[l.session] != l {
		return
	}
	delete(f.links, l.session)
	// The calls of a miner that stops are left for its next process.
	if f.lifetime.Err() == nil {
		f.Events.Put(sector.WorkerGone{Session: l.session})
		log.Infow("worker dropped", "name", l.info.Hostname, "session", l.session)
	}
}
