//go:build ffi

package test

import (
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// An opening is an attempt at a step, which cannot end before it is released.
type opening struct {
	target
	// worker runs the task, or sends the files. receiver is set for a transfer.
	worker, receiver *node
	child            held
	alive            func() bool
	// compute lets a task begin, and release lets the attempt end.
	compute, release func()
}

// watchTasks strikes the tasks that come through testdata/chaos.sh, until the gate is closed.
func (s *storm) watchTasks() {
	for {
		o, worker := opening{child: held{t: s.t}}, ""
		if _, err := fmt.Fscanln(s.gate.lines, &o.child.pid, &o.child.sector, &o.step, &worker); err != nil {
			return
		}
		o.child.verdict = filepath.Join(s.gate.dir, fmt.Sprintf("verdict.%d", o.child.pid))
		o.sector, o.worker, o.alive = o.child.sector, s.nodes[worker], o.child.alive
		// A write fails only if the child has been killed.
		o.compute = sync.OnceFunc(func() { _ = o.child.write("\n") })
		o.release = sync.OnceFunc(func() {
			o.compute()
			_ = o.child.write("\n")
		})
		if o.step == "FIN" {
			s.finalized.Store(o.sector, true)
		}
		s.strikeInBackground(o)
	}
}

// holdTransfer strikes a transfer from a worker, between its manifest and its first block.
func (s *storm) holdTransfer(from *node, request *http.Request) {
	name := path.Base(request.URL.Path)
	sector, err := storiface.ParseSectorName(name)
	if err != nil || request.URL.Query().Get("send") != "blocks" {
		return
	}
	released := make(chan struct{})
	o := opening{
		target: target{sector.Number, stepFetch}, worker: from,
		alive: func() bool { return request.Context().Err() == nil }, compute: func() {}, release: sync.OnceFunc(func() { close(released) }),
	}
	if _, ok := s.finalized.Load(sector.Number); ok {
		o.step = stepMove
	}
	for _, n := range s.nodes {
		if staged, _ := filepath.Glob(filepath.Join(n.repo, "*", "fetching", name+".*")); len(staged) > 0 {
			o.receiver = n
		}
	}
	if o.receiver != nil {
		s.strikeInBackground(o)
		<-released
	}
}

func (s *storm) strikeInBackground(o opening) {
	if !s.striking.TryRLock() { // the storm is over
		o.release()
		return
	}
	go func() {
		defer s.striking.RUnlock()
		defer o.release()
		for s.strike(o) {
		}
	}()
}

// strike plays the next fault that is due, and reports whether the attempt is still held.
func (s *storm) strike(o opening) bool {
	f, last, due := s.plan.next(o.target)
	if !due {
		return false
	}
	if f.after > 0 {
		o.compute()
		time.Sleep(f.after)
	}
	if !o.alive() || !s.plan.take(o.target, f) {
		return false
	}
	victim := s.victim(o, f)
	s.note("%s: %s, at %s of sector %d", victim.name, faultNames[f.kind], o.step, o.sector)
	switch f.kind {
	case killChild:
		_ = syscall.Kill(-o.child.pid, syscall.SIGKILL) // the group that the live child leads
		return false
	case killMiner, killWorker:
		defer victim.kill()()
	case partition:
		f.lasts += s.run.workerTimeout + 5*chaosHeartbeat
		fallthrough
	case cutLink:
		defer victim.cut()()
	case fillDisk:
		defer victim.fill()()
	}
	defer time.Sleep(f.lasts)
	if stillHeld := f.kind != fillDisk && !o.step.isTransfer() && (!last || !f.outlasts); stillHeld {
		return true
	}
	o.release()
	// The disk stays full for the whole attempt, however slow the machine is.
	for deadline := time.Now().Add(s.miner.limit); f.kind == fillDisk && o.alive() && time.Now().Before(deadline); {
		time.Sleep(chaosHeartbeat / 10)
	}
	return false
}

func (s *storm) victim(o opening, f fault) *node {
	miner := s.nodes["miner"]
	switch {
	case f.kind == killMiner:
		return miner
	case o.receiver == nil:
		return o.worker
	case f.kind == fillDisk, f.kind == killWorker && !f.atSource && o.receiver != miner:
		return o.receiver
	}
	return o.worker
}
