package pc1bench

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const memoryInterval = 50 * time.Millisecond

// A meter measures one child, which must be the only one to end meanwhile.
type meter struct {
	began     time.Time
	cpuBefore time.Duration
	stopped   chan struct{}
	follower  sync.WaitGroup
	peak      uint64
}

func startMeter() *meter {
	return &meter{began: time.Now(), cpuBefore: childrensCPU(), stopped: make(chan struct{})}
}

// follow samples, because the kernel's own peak counts mapped files too.
func (m *meter) follow(pid int) {
	m.follower.Go(func() {
		for ticks := time.Tick(memoryInterval); ; {
			m.peak = max(m.peak, privateMemory(pid))
			select {
			case <-ticks:
			case <-m.stopped:
				return
			}
		}
	})
}

func (m *meter) stop() (took, cpu time.Duration, memory uint64) {
	close(m.stopped)
	m.follower.Wait()
	return time.Since(m.began), childrensCPU() - m.cpuBefore, m.peak
}

func childrensCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// privateMemory is zero for a process that has ended.
func privateMemory(pid int) (size uint64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, kibibytes, _ := bytes.Cut(status, []byte("RssAnon:"))
	_, _ = fmt.Sscan(string(kibibytes), &size)
	return size << 10
}
