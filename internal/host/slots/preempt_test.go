package slots

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/storiface"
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

func TestSNARKsThatShareAGPUShareItsLocks(t *testing.T) {
	for _, share := range []gpushare.Share{half, whole + half} {
		synctest.Test(t, func(t *testing.T) {
			a := newAllocator(t, t.TempDir(), gpuA, gpuB)
			one := acquire(t, a, Request{GPUShare: half, Yields: true}).wantGranted(t, "GPU-a")
			two, err := a.Acquire(t.Context(), Request{GPUShare: share, Yields: true})
			if err != nil {
				t.Fatal(err)
			}
			defer two.Release()
			if !sharesLock(one, two, gpuLock) || !sharesLock(one, two, priorityLock) {
				t.Errorf("got the locks %v and %v", one.GPULocks(), two.GPULocks())
			}
		})
	}
}

func TestAWinningPoStNeverWaitsForAWindowPoSt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA)
		window, winning := Request{GPUShare: whole, Urgent: true}, Request{GPUShare: whole, Urgent: true, Foremost: true}
		c2 := acquire(t, a, Request{GPUShare: whole, Yields: true}).wantGranted(t, "GPU-a")
		alone := acquire(t, a, winning).wantGranted(t, "GPU-a")
		if !sharesLock(alone, c2, priorityLock) || sharesLock(alone, c2, gpuLock) {
			t.Error("it does not pre-empt the C2, or would wait for it")
		}
		alone.Release()

		// So does a C2 that yields to a Window PoSt of Lotus's.
		held := int(c2.GPULocks()[priorityLock].Fd())
		if err := syscall.Flock(held, syscall.LOCK_EX); err != nil {
			t.Fatal(err)
		}
		besideLotus := acquire(t, a, winning).wantGranted(t, "GPU-a")
		if sharesLock(besideLotus, c2, priorityLock) {
			t.Error("it would wait for Lotus's PoSt")
		}
		besideLotus.Release()
		c2.Release()

		acquire(t, a, window).wantGranted(t, "GPU-a")
		acquire(t, a, window).wantWaiting(t, "1 GPU")
		if beside := acquire(t, a, winning).wantGranted(t, "GPU-a"); len(beside.GPULocks()) > 0 {
			t.Errorf("it would wait for the locks %v", beside.GPULocks())
		}
	})
}

func TestAnAvoidedGPUIsALastResort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA, gpuB)
		busy := acquire(t, a, Request{GPUShare: whole, Barred: []string{"GPU-a"}}).wantGranted(t, "GPU-b")
		retry := Request{GPUShare: whole, Avoided: []string{"GPU-a"}}
		waiting := acquire(t, a, retry).wantWaiting(t, "1 GPU")
		busy.Release()
		waiting.wantGranted(t, "GPU-b").Release()
		a.SetAside([]string{"GPU-b"})
		acquire(t, a, retry).wantGranted(t, "GPU-a")
	})
}

func TestAPoStPassesOverACardThatAnyWorkerDistrusts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		sealer, prover := newAllocator(t, dir, gpuA, gpuB), newAllocator(t, dir, gpuA, gpuB)
		doubt := func(gpus ...string) {
			if err := sealer.Distrust(gpus); err != nil {
				t.Fatal(err)
			}
		}
		post := Request{GPUShare: whole, Urgent: true}
		acquire(t, sealer, Request{GPUShare: whole, Yields: true, Distrusted: []string{"GPU-a"}}).wantGranted(t, "GPU-b")
		doubt("GPU-a")
		first := acquire(t, prover, post).wantGranted(t, "GPU-b")
		acquire(t, prover, post).wantGranted(t, "GPU-a").Release() // rather than wait
		first.Release()
		doubt()
		acquire(t, prover, post).wantGranted(t, "GPU-a")
	})
}

func TestAnAdoptedTaskKeepsACardThatTheNewWorkerCannotList(t *testing.T) {
	a := newAllocator(t, t.TempDir())
	lease := a.Resume(Held{GPUs: []string{"GPU-a"}})
	a.SetGPUs(nil)
	if lease.Err() != nil {
		t.Error(lease.Err())
	}
	a.SetGPUs([]storiface.GPU{{UUID: "GPU-a", Fault: "lost"}})
	if lease.Err() == nil {
		t.Error("it keeps a card that is known to be lost")
	}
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
