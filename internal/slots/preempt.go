package slots

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/gpushare"
	"github.com/sealyard/sealyard/storiface"
)

// The proofs library looks for these in TMPDIR. A PoSt locks the first, which
// makes other SNARKs free the GPU and wait. Whoever uses the GPU holds the second.
const (
	priorityLock = "bellman.priority.lock"
	gpuLock      = "bellman.gpu.lock"
)

// claimGPUs places a request. An urgent one that finds no room displaces tasks
// that yield if that is enough, and otherwise any that is not urgent itself.
func (u usage) claimGPUs(gpus []storiface.GPU, request Request) (c claim, ok bool) {
	c = claim{Urgent: request.Urgent, Yields: request.Yields}
	c.GPUs, ok = u.packGPUs(gpus, request)
	if !ok && request.Urgent {
		c.GPUs, ok = u.without(func(other claim) bool { return other.Yields }).packGPUs(gpus, request)
	}
	if !ok && request.Urgent {
		c.GPUs, ok = u.without(func(other claim) bool { return !other.Urgent }).packGPUs(gpus, request)
	}
	if len(c.GPUs) > 0 && (c.Urgent || c.Yields) {
		c.Locks = u.locksFor(c.GPUs[0].Device)
	}
	return c, ok
}

func (u usage) without(displaced func(claim) bool) usage {
	rest := newUsage()
	for _, c := range u.claims {
		if !displaced(c) {
			rest.add(c)
		}
	}
	return rest
}

// locksFor names the locks that count on a device. A task with several devices
// has only one pair, which those who join it on any of them must use too.
func (u usage) locksFor(device string) string {
	for _, c := range u.claims {
		if c.Locks != "" && slices.ContainsFunc(c.GPUs, func(slice gpushare.Slice) bool { return slice.Device == device }) {
			return c.Locks
		}
	}
	return device
}

// openGPULocks leaves out a file that cannot be had. The task then runs beside
// the other one, which is better than not at all.
func (d lockDir) openGPULocks(c claim) map[string]*os.File {
	if c.Locks == "" {
		return nil
	}
	names := []string{priorityLock}
	// Tasks that were meant to share a device must not take turns on it.
	if c.Urgent || c.GPUs[0].Share == gpushare.Whole {
		names = append(names, gpuLock)
	}
	locks := map[string]*os.File{}
	for _, name := range names {
		if file := openForAll(filepath.Join(string(d), url.PathEscape(c.Locks)+"."+name)); file != nil {
			locks[name] = file
		}
	}
	return locks
}

// openForAll opens an empty file that every user may open for writing, as the library does.
func openForAll(path string) *os.File {
	const mode = 0o666
	if file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err == nil {
		_ = file.Chmod(mode) // without it, only other users' workers go without
		return file
	}
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err != nil || info.Mode() != mode || info.Size() > 0 {
		_ = file.Close()
		return nil
	}
	return file
}
