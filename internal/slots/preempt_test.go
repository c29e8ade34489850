package slots

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func sharesLock(a, b *Lease, name string) bool {
	infoA, errA := a.GPULocks()[name].Stat()
	infoB, errB := b.GPULocks()[name].Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func TestAPoStPreemptsSealing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		sealer, prover := newAllocator(t, dir, gpuA, gpuB), newAllocator(t, dir, gpuA, gpuB)
		post, snark := Request{GPUShare: whole, Urgent: true}, Request{GPUShare: whole, Yields: true}
		acquire(t, sealer, Request{GPUShare: whole}).wantGranted(t, "GPU-a")
		acquire(t, prover, post).wantGranted(t, "GPU-b").Release()

		c2 := acquire(t, sealer, snark).wantGranted(t, "GPU-b")
		first := acquire(t, prover, post).wantGranted(t, "GPU-b")
		if !sharesLock(c2, first, priorityLock) || !sharesLock(c2, first, gpuLock) {
			t.Error("the PoSt does not have the locks of the SNARK that it displaces")
		}
		acquire(t, prover, post).wantGranted(t, "GPU-a")
		third := acquire(t, prover, post).wantWaiting(t, "1 GPU")

		c2.Release()
		next := acquire(t, sealer, snark).wantWaiting(t, "1 GPU")
		first.Release()
		third.wantGranted(t, "GPU-b").Release()
		<-time.After(recheckInterval)
		next.wantGranted(t, "GPU-b")
	})
}

func TestTasksThatShareAGPUDoNotTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA)
		one := acquire(t, a, Request{GPUShare: half, Yields: true}).wantGranted(t, "GPU-a")
		two := acquire(t, a, Request{GPUShare: half, Yields: true}).wantGranted(t, "GPU-a")
		if sharesLock(one, two, gpuLock) || !sharesLock(one, two, priorityLock) {
			t.Errorf("got the locks %v and %v", one.GPULocks(), two.GPULocks())
		}
	})
}

func TestAClaimOutlivesItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		lease := acquire(t, newAllocator(t, dir, gpuA), Request{GPUShare: whole, Cores: 2}).wantGranted(t, "GPU-a")
		inherited, err := syscall.Dup(int(lease.ClaimFile().Fd()))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = syscall.Close(inherited) }()
		lease.Leave()

		restarted := newAllocator(t, dir, gpuA)
		waiting := acquire(t, restarted, Request{GPUShare: half}).wantWaiting(t, "0.5 GPU")
		restarted.Resume(lease.Held()).Release()
		waiting.wantGranted(t, "GPU-a")
	})
}

func TestAGPUThatIsSetAsideKeepsItsTaskAndGetsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA, gpuB)
		running := acquire(t, a, Request{GPUShare: half}).wantGranted(t, "GPU-a")
		a.SetAside([]string{"GPU-a"})
		acquire(t, a, Request{GPUShare: half}).wantGranted(t, "GPU-b").Release()
		a.SetAside(nil)
		acquire(t, a, Request{GPUShare: half}).wantGranted(t, "GPU-a")
		if running.Err() != nil {
			t.Error(running.Err())
		}
	})
}
