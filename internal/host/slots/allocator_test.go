package slots

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/storiface"
)

const half, whole = gpushare.Whole / 2, gpushare.Whole

var (
	gpuA = storiface.GPU{UUID: "GPU-a", Memory: new(uint64(24 << 30))}
	gpuB = storiface.GPU{UUID: "GPU-b", Memory: new(uint64(12 << 30))}
)

func newAllocator(t *testing.T, dir string, gpus ...storiface.GPU) *Allocator {
	t.Helper()
	a, err := New(Options{LockDir: dir, Topology: twoSockets()})
	if err != nil {
		t.Fatal(err)
	}
	a.SetGPUs(gpus)
	return a
}

// A call is an Acquire in a synctest bubble.
type call struct {
	cancel  context.CancelFunc
	reasons chan string
	done    chan struct{}
	lease   *Lease
	err     error
}

func acquire(t *testing.T, a *Allocator, request Request) *call {
	ctx, cancel := context.WithCancel(t.Context())
	c := &call{cancel: cancel, reasons: make(chan string, 10), done: make(chan struct{})}
	request.Waiting = func(reason string) { c.reasons <- reason }
	go func() {
		defer close(c.done)
		c.lease, c.err = a.Acquire(ctx, request)
	}()
	synctest.Wait()
	return c
}

func (c *call) returned() bool {
	synctest.Wait()
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) wantGranted(t *testing.T, visible string) *Lease {
	t.Helper()
	if !c.returned() || c.err != nil {
		t.Fatalf("not granted: %v", c.err)
	}
	t.Cleanup(c.lease.Release)
	if env := c.lease.Env(); env[0] != "CUDA_VISIBLE_DEVICES="+visible {
		t.Fatalf("got %q, want devices %q", env, visible)
	}
	return c.lease
}

func (c *call) wantWaiting(t *testing.T, reason string) *call {
	t.Helper()
	if c.returned() {
		t.Fatalf("returned %v, %v; want it to wait", c.lease, c.err)
	}
	if got := <-c.reasons; !strings.Contains(got, reason) {
		t.Fatalf("got reason %q, want %q", got, reason)
	}
	return c
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestSharesArePackedAndQueuedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA, gpuB)
		first := acquire(t, a, Request{GPUShare: half}).wantGranted(t, "GPU-a")
		second := acquire(t, a, Request{GPUShare: half}).wantGranted(t, "GPU-a")
		both := acquire(t, a, Request{GPUShare: 2 * whole}).wantWaiting(t, "2 GPU")
		late := acquire(t, a, Request{GPUShare: half}).wantWaiting(t, "0.5 GPU")
		acquire(t, a, Request{Cores: 4}).wantGranted(t, "")

		first.Release()
		second.Release()
		both.wantGranted(t, "GPU-a,GPU-b").Release()
		late.wantGranted(t, "GPU-a")
	})
}

func TestGivingUpUnblocksTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir())
		acquire(t, a, Request{Cores: 20}).wantGranted(t, "")
		large := acquire(t, a, Request{Cores: 20}).wantWaiting(t, "20 of the cores")
		small := acquire(t, a, Request{Cores: 1}).wantWaiting(t, "1 of the cores")
		acquire(t, a, Request{GPUShare: whole}).wantGranted(t, "") // The box has no GPU.

		large.cancel()
		if !large.returned() || !errors.Is(large.err, context.Canceled) {
			t.Errorf("got %v, want Canceled", large.err)
		}
		small.wantGranted(t, "")
	})
}

func TestTwoWorkersShareOneMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		one, two := newAllocator(t, dir, gpuA, gpuB), newAllocator(t, dir, gpuB, gpuA)
		hungry := Request{GPUShare: half, GPUMemory: 16 << 30, Cores: 4}
		held := acquire(t, one, hungry).wantGranted(t, "GPU-a")
		other := acquire(t, two, Request{GPUShare: whole, Cores: 4}).wantGranted(t, "GPU-b")
		if slices.ContainsFunc(held.CPUs, func(cpu int) bool { return slices.Contains(other.CPUs, cpu) }) {
			t.Errorf("CPUs %v and %v overlap", held.CPUs, other.CPUs)
		}
		waiting := acquire(t, two, hungry).wantWaiting(t, "0.5 GPU with 16 GiB")

		// A killed worker closes its files and leaves them behind.
		if err := held.ClaimFile().Close(); err != nil {
			t.Fatal(err)
		}
		<-time.After(recheckInterval)
		waiting.wantGranted(t, "GPU-a")
	})
}

func TestLostGPU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAllocator(t, t.TempDir(), gpuA, gpuB)
		onA := acquire(t, a, Request{GPUShare: whole}).wantGranted(t, "GPU-a")
		onB := acquire(t, a, Request{GPUShare: whole}).wantGranted(t, "GPU-b")
		one := acquire(t, a, Request{GPUShare: whole}).wantWaiting(t, "1 GPU")
		both := acquire(t, a, Request{GPUShare: 2 * whole}).wantWaiting(t, "2 GPU")

		broken := storiface.GPU{UUID: "GPU-a", Fault: "Xid 79"}
		a.SetGPUs([]storiface.GPU{broken, gpuB})
		<-onA.Lost()
		wantError(t, onA.Err(), "GPU-a went out of service: Xid 79")
		if onB.Err() != nil || !both.returned() || !errors.Is(both.err, ErrCannotFit) {
			t.Errorf("the other lease: %v; the request for two: %v", onB.Err(), both.err)
		}

		onA.Release()
		a.SetGPUs([]storiface.GPU{broken, {UUID: "GPU-new"}})
		one.wantGranted(t, "GPU-new")
		wantError(t, onB.Err(), "no longer listed")
	})
}

func TestImpossibleRequests(t *testing.T) {
	a := newAllocator(t, t.TempDir(), gpuA, gpuB)
	for want, request := range map[string]Request{
		"needs 33 cores, and there are 32": {Cores: 33},
		"needs 3 GPU, and 2 of 2":          {GPUShare: 3 * whole},
		"the largest with 24 GiB":          {GPUShare: half, GPUMemory: 25 << 30},
		"negative":                         {Cores: -1},
	} {
		_, err := a.Acquire(t.Context(), request)
		wantError(t, err, want)
	}
}

func TestEnvHidesTheOtherVendor(t *testing.T) {
	amd := Lease{GPUs: []storiface.GPU{{UUID: "AMD-0000:03:00.0", Ordinal: new(2)}}}
	nvidia := Lease{GPUs: []storiface.GPU{gpuA}}
	got := strings.Join(append(amd.Env(), nvidia.Env()...), " ")
	if want := "CUDA_VISIBLE_DEVICES= GPU_DEVICE_ORDINAL=2 CUDA_VISIBLE_DEVICES=GPU-a GPU_DEVICE_ORDINAL=-1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
