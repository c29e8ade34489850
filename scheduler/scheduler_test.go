package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/sealyard/sealyard/storiface"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	gib      = 1 << 30
	proof32G = abi.RegisteredSealProof_StackedDrg32GiBV1_1
)

func idOf(name string) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(name)) }

func sectorID(number int) abi.SectorID {
	return abi.SectorID{Miner: 1000, Number: abi.SectorNumber(number)}
}

// A rig is a running scheduler in virtual time.
type rig struct {
	*testing.T
	*Scheduler
	stop func()

	mu      sync.Mutex
	history []string
	names   map[uuid.UUID]string
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := &rig{T: t, Scheduler: New(Config{}), names: map[uuid.UUID]string{}}
		var loop sync.WaitGroup
		loop.Go(func() { r.Scheduler.Run(ctx) })
		r.stop = func() { cancel(); loop.Wait() }
		defer r.stop()
		test(r)
	})
}

func (r *rig) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, fmt.Sprintf(format, args...))
}

// expect lets time pass, and compares what has happened since the last call, in any order.
func (r *rig) expect(after time.Duration, want ...string) {
	r.Helper()
	time.Sleep(after)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	slices.Sort(want)
	slices.Sort(r.history)
	if !slices.Equal(r.history, want) {
		r.Errorf("got %q, want %q", r.history, want)
	}
	r.history = nil
}

func (r *rig) expectProblems(want ...string) {
	r.Helper()
	views, err := r.Workers(r.Context())
	var got []string
	for _, view := range views {
		got = append(got, view.Stats.Problem)
	}
	if err != nil || !slices.Equal(got, want) {
		r.Errorf("got the problems %q and %v, want %q", got, err, want)
	}
}

type answer func(context.Context) (uuid.UUID, error)

// A fakeWorker has room for one task.
type fakeWorker struct {
	rig    *rig
	name   string
	closed chan struct{}

	mu          sync.Mutex
	answer      answer
	describeErr error
	checks      int
}

func (r *rig) newWorker(name string) *fakeWorker {
	return &fakeWorker{rig: r, name: name, closed: make(chan struct{})}
}

func (r *rig) add(name string, adopted ...Adopted) *fakeWorker {
	w := r.newWorker(name)
	r.mu.Lock()
	r.names[idOf(name)] = name
	r.mu.Unlock()
	if err := r.AddWorker(idOf(name), w, w.description(), adopted...); err != nil {
		r.Fatal(err)
	}
	return w
}

func (w *fakeWorker) description() Description {
	return Description{
		Info:  storiface.WorkerInfo{Hostname: w.name, Resources: storiface.WorkerResources{CPUs: 1, MemPhysical: 512 * gib}},
		Tasks: []storiface.TaskType{storiface.TTPreCommit1},
		Paths: []storiface.PathID{storiface.PathID(w.name)},
	}
}

// answers changes how it answers checks; nil is with its own session.
func (w *fakeWorker) answers(with answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = with
}

func silence(ctx context.Context) (uuid.UUID, error) {
	<-ctx.Done()
	return uuid.Nil, ctx.Err()
}

func reply(session uuid.UUID, err error) answer {
	return func(context.Context) (uuid.UUID, error) { return session, err }
}

// hang ignores its deadline, as a call over a websocket does.
func (w *fakeWorker) hang(context.Context) (uuid.UUID, error) {
	<-w.closed
	return uuid.Nil, ErrSilent
}

func (w *fakeWorker) Session(ctx context.Context) (uuid.UUID, error) {
	w.mu.Lock()
	answer := w.answer
	w.checks++
	w.mu.Unlock()
	if answer == nil {
		return idOf(w.name), nil
	}
	return answer(ctx)
}

func (w *fakeWorker) Describe(context.Context) (Description, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.description(), w.describeErr
}

func (w *fakeWorker) Close() {
	w.rig.note("%s closed", w.name)
	close(w.closed)
}

func (w *fakeWorker) expectChecks(during time.Duration, want int) {
	w.rig.Helper()
	count := func() int {
		synctest.Wait()
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.checks
	}
	before := count()
	time.Sleep(during)
	if got := count() - before; got != want {
		w.rig.Errorf("%s had %d checks in %s, want %d", w.name, got, during, want)
	}
}

// A fakeJob's steps last until the test ends them, or stopDelay past their context.
type fakeJob struct {
	rig       *rig
	task      Task
	end       chan error
	stopDelay time.Duration
}

func (r *rig) job(number int) *fakeJob {
	return &fakeJob{rig: r, end: make(chan error), task: Task{
		ID: uuid.New(), Type: storiface.TTPreCommit1, Sector: storiface.SectorRef{ID: sectorID(number), ProofType: proof32G},
	}}
}

func (j *fakeJob) submit() *fakeJob {
	j.rig.Submit(j.task, j)
	return j
}

func (j *fakeJob) work(ctx context.Context, verb string, session uuid.UUID) error {
	j.rig.mu.Lock()
	name := j.rig.names[session]
	j.rig.mu.Unlock()
	j.rig.note("%s %s %d", name, verb, j.task.Sector.ID.Number)
	select {
	case err := <-j.end:
		return err
	case <-ctx.Done():
		time.Sleep(j.stopDelay)
		j.rig.note("%d stopped", j.task.Sector.ID.Number)
		return context.Cause(ctx)
	}
}

func (j *fakeJob) Prepare(ctx context.Context, session uuid.UUID) error {
	return j.work(ctx, "prepares", session)
}

func (j *fakeJob) Run(ctx context.Context, session uuid.UUID) error {
	return j.work(ctx, "runs", session)
}

func (j *fakeJob) Finished(err error) { j.rig.note("%d finished: %v", j.task.Sector.ID.Number, err) }

const (
	beat     = DefaultHeartbeat
	noAnswer = "no answer within 5s"
)

var lostFirst = "1 finished: " + ErrWorkerLost.Error()

func TestTaskPreparesRunsAndFinishes(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, id := range []storiface.PathID{"a", "b"} {
			r.SetPath(Path{Config: storiface.PathConfig{ID: id, CanSeal: true}, Health: storiface.HealthReport{Stat: storiface.FsStat{Available: 32 * gib}}})
		}
		r.add("a")
		r.job(9).submit()
		r.expect(0, "a runs 9")

		r.SetFiles(sectorID(1), Holders{storiface.FTUnsealed: {"a"}})
		j := r.job(1)
		j.task.Reads = storiface.FTUnsealed
		j.submit()
		if wait, err := r.Why(r.Context(), j.task.ID); err != nil || !strings.Contains(wait.Summary, "threads: needs 1, 0 free") {
			t.Errorf("got %+v, %v", wait, err)
		}
		r.add("b")
		r.expect(0, "b prepares 1")
		j.end <- nil
		r.expect(0, "b runs 1")
		j.end <- nil
		r.expect(0, "1 finished: <nil>")
	})
}

func TestRoomIsFreedOnlyOnceTheWorkHasStopped(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		j := r.job(1)
		j.stopDelay = time.Minute
		j.submit()
		r.job(2).submit()
		r.expect(0, "a runs 1")
		r.Cancel(j.task.ID, errors.New("aborted"))
		r.expect(time.Minute - time.Second)
		r.expect(time.Second, "1 stopped", "1 finished: aborted", "a runs 2")
	})
}

func TestWorkerIsDisabledAndEnabledAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		a := r.add("a")
		a.answers(silence)
		r.expect(beat + beat/2)
		r.expectProblems(noAnswer)
		r.job(1).submit()
		if waiting, err := r.Waiting(r.Context()); err != nil || len(waiting) != 1 {
			t.Errorf("got the queue %v, %v", waiting, err)
		}
		a.answers(nil)
		r.CheckWorker(idOf("a"))
		r.expect(0, "a runs 1")
		r.expectProblems("")
	})
}

func TestLostWorkerIsCheckedSlowlyUntilItAnswers(t *testing.T) {
	withRig(t, func(r *rig) {
		a := r.add("a")
		r.job(1).submit()
		a.answers(reply(uuid.Nil, ErrSilent))
		r.expect(DefaultWorkerTimeout, "a runs 1")
		r.expect(beat, "1 stopped", lostFirst)
		r.expect(beat)
		a.expectChecks(10*lostSlowdown*beat, 10)

		a.answers(nil)
		r.job(2).submit()
		r.expect(lostSlowdown*beat, "a runs 2")
		a.expectChecks(10*beat, 10)
	})
}

func TestAnyAnswerKeepsAttemptsAlive(t *testing.T) {
	withRig(t, func(r *rig) {
		a, b := r.add("a"), r.add("b")
		r.job(1).submit()
		r.job(2).submit()
		r.expect(0, "a runs 1", "b runs 2")
		a.answers(reply(uuid.Nil, errors.New("disabled by hand")))
		b.mu.Lock()
		b.describeErr = ErrSilent
		b.mu.Unlock()
		r.expect(3 * DefaultWorkerTimeout)
		r.expectProblems("disabled by hand", "did not describe itself: no answer")
	})
}

func TestAnotherSessionDropsTheWorker(t *testing.T) {
	for _, other := range []uuid.UUID{uuid.New(), uuid.Nil} {
		withRig(t, func(r *rig) {
			a := r.add("a")
			r.job(1).submit()
			r.job(2).submit()
			r.expect(0, "a runs 1")
			a.answers(reply(other, nil))
			r.expect(beat, "1 stopped", "1 finished: "+ErrWorkerGone.Error(), "a closed")
			r.expectProblems()
			a.expectChecks(time.Hour, 0)
			r.add("b")
			r.expect(0, "b runs 2")
		})
	}
}

func TestOutagePausesTheTimeout(t *testing.T) {
	withRig(t, func(r *rig) {
		a, b, _ := r.add("a"), r.add("b"), r.add("c")
		r.job(1).submit()
		a.answers(silence)
		b.answers(silence)
		r.expect(time.Hour, "a runs 1")
		b.answers(nil)
		r.expect(DefaultWorkerTimeout - beat)
		r.expect(3*beat, "1 stopped", lostFirst)
	})
}

func TestHeartbeatRefreshesOnlyItsOwnWorker(t *testing.T) {
	withRig(t, func(r *rig) {
		a, _ := r.add("a"), r.add("b")
		r.job(1).submit()
		a.answers(silence)
		r.expect(DefaultWorkerTimeout+2*beat, "a runs 1", "1 stopped", lostFirst)
		r.expectProblems(ErrWorkerLost.Error(), "")
	})
}

func TestCallThatOutlivesItsDeadlineDelaysOnlyItsWorker(t *testing.T) {
	withRig(t, func(r *rig) {
		a, b := r.add("a"), r.add("b")
		r.job(1).submit()
		a.answers(a.hang)
		r.expect(beat+time.Second, "a runs 1")
		r.job(2).submit()
		r.expect(0, "b runs 2")
		r.expect(beat / 2)
		r.expectProblems(noAnswer, "")
		b.expectChecks(10*beat, 10)
		a.expectChecks(DefaultWorkerTimeout, 0)
		r.expect(0, "1 stopped", lostFirst)
	})
}

func TestOrderInFlightIsRequeued(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a").answers(silence)
		r.expect(beat + time.Second)
		r.job(1).submit() // ordered while the check is under way
		r.expect(0)
		r.add("b")
		r.expect(beat/2, "b runs 1")
	})
}

func TestAdoptedTaskIsNeverRequeued(t *testing.T) {
	// Whether the failing check or the order reaches the driver first is up to chance.
	for range 30 {
		withRig(t, func(r *rig) {
			r.names[idOf("a")] = "a"
			a, j := r.newWorker("a"), r.job(1)
			a.answers(reply(uuid.Nil, ErrSilent))
			if err := r.AddWorker(idOf("a"), a, a.description(), Adopted{j.task, j}); err != nil {
				t.Fatal(err)
			}
			r.CheckWorker(idOf("a"))
			r.add("b")
			r.expect(0, "a runs 1")
		})
	}
}

func TestKnownSessionChangesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		a := r.add("a")
		r.job(1).submit()
		r.job(2).submit()
		again := r.newWorker("second link")
		if r.AddWorker(idOf("a"), again, again.description()) != nil || r.AddWorker(uuid.Nil, again, Description{}) == nil {
			t.Error("a known session must be accepted, and a zero one refused")
		}
		r.expect(0, "a runs 1", "second link closed")
		r.expectProblems("")
		a.expectChecks(10*beat, 10)
	})
}

func TestStopClosesWorkersAndFinishesNoJob(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.job(1).submit()
		r.expect(0, "a runs 1")
		r.add("b")
		r.stop()
		r.expect(0, "1 stopped", "a closed", "b closed")
		_, err := r.Workers(r.Context())
		if !errors.Is(err, ErrStopped) || !errors.Is(r.AddWorker(idOf("c"), r.newWorker("c"), Description{}), ErrStopped) {
			t.Errorf("a stopped scheduler must say so, got %v", err)
		}
	})
}
