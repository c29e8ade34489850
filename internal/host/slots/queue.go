package slots

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A waiter is a request in the queue. The allocator's mutex guards it until done
// is closed.
type waiter struct {
	Request
	// awaits are the resources that it has had to wait for. Later requests may
	// not take those, but may pass it for the others.
	awaits resources

	reason string
	// reasons holds the latest reason, until Acquire takes it.
	reasons chan string

	done  chan struct{}
	lease *Lease
	err   error
}

type resources struct{ gpus, cores bool }

func (r resources) plus(other resources) resources {
	return resources{gpus: r.gpus || other.gpus, cores: r.cores || other.cores}
}

func (w *waiter) finish(lease *Lease, err error) {
	w.lease, w.err = lease, err
	close(w.done)
}

func (w *waiter) finished() bool { return w.lease != nil || w.err != nil }

func (w *waiter) explain(reason string) {
	if reason == w.reason {
		return
	}
	w.reason = reason
	select {
	case <-w.reasons:
	default:
	}
	w.reasons <- reason
}

func (a *Allocator) enqueue(request Request) *waiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := &waiter{Request: request, reasons: make(chan string, 1), done: make(chan struct{})}
	if request.GPUShare == 0 && request.Cores == 0 {
		w.finish(a.newLease(claim{}), nil)
		return w
	}
	at := len(a.queue)
	for at > 0 && a.queue[at-1].rank() < request.rank() {
		at--
	}
	a.queue = slices.Insert(a.queue, at, w)
	a.dispatch()
	return w
}

// dequeue returns the waiter's lease, if it got one as it gave up.
func (a *Allocator) dequeue(w *waiter) *Lease {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queue = slices.DeleteFunc(a.queue, func(other *waiter) bool { return other == w })
	a.dispatch()
	return w.lease
}

// recheck lets the first waiter look at the lock directory on behalf of all.
func (a *Allocator) recheck(w *waiter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) > 0 && a.queue[0] == w {
		a.dispatch()
	}
}

// dispatch grants whatever fits now. The caller holds the mutex.
func (a *Allocator) dispatch() {
	for _, w := range a.queue {
		if err := a.checkFit(w.Request); err != nil {
			w.finish(nil, err)
		}
	}
	a.queue = slices.DeleteFunc(a.queue, (*waiter).finished)
	if len(a.queue) == 0 {
		return
	}
	err := a.dir.inTurn(a.serveQueue)
	a.queue = slices.DeleteFunc(a.queue, (*waiter).finished)
	switch {
	case errors.Is(err, errDirBusy):
		for _, w := range a.queue {
			w.explain(err.Error())
		}
	case err != nil:
		for _, w := range a.queue {
			w.finish(nil, err)
		}
		a.queue = nil
	}
}

func (a *Allocator) serveQueue() error {
	used, err := readUsage(a.dir)
	if err != nil {
		return err
	}
	var awaited resources
	for _, w := range a.queue {
		c, lacking := a.place(w.Request, used, awaited)
		if lacking != (resources{}) {
			w.explain(waitReason(w.Request, lacking))
			w.awaits = w.awaits.plus(lacking)
			awaited = awaited.plus(w.awaits)
			continue
		}
		lease, err := a.grant(c)
		if err != nil {
			return err
		}
		used.add(c)
		w.finish(lease, nil)
	}
	return nil
}

// place fits a request into what is neither used nor awaited by an earlier one.
func (a *Allocator) place(request Request, used usage, awaited resources) (c claim, lacking resources) {
	var ok bool
	if request.GPUShare > 0 {
		c, ok = used.claimTrustedGPUs(a.offered(request), request)
		lacking.gpus = !ok || (awaited.gpus && len(c.GPUs) > 0)
	}
	if request.Cores > 0 {
		c.CPUs, ok = pickCPUs(a.topology, used.cpus, request.Cores)
		lacking.cores = !ok || awaited.cores
	}
	return c, lacking
}

func waitReason(request Request, lacking resources) string {
	var needs []string
	if lacking.gpus {
		needs = append(needs, request.describeGPUs())
	}
	if lacking.cores {
		needs = append(needs, fmt.Sprintf("%d of the cores", request.Cores))
	}
	return "waiting for " + strings.Join(needs, " and ")
}
