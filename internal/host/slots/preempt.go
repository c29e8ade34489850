package slots

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

// The proofs library looks for these in TMPDIR. A PoSt locks the first, which
// makes other SNARKs free the GPU and wait. Whoever uses the GPU holds the second.
const (
	priorityLock = "bellman.priority.lock"
	gpuLock      = "bellman.gpu.lock"
)

// LotusPriorityLock is the file that a PoSt of a stock Lotus locks, if that has our TMPDIR.
func LotusPriorityLock() string { return filepath.Join(os.TempDir(), priorityLock) }

// claimGPUs places a request. An urgent one that finds no room displaces tasks
// that yield if that is enough, and otherwise any of a lower rank.
func (u usage) claimGPUs(gpus []storiface.GPU, request Request) (c claim, ok bool) {
	c = claim{Urgent: request.Urgent, Foremost: request.Foremost, Yields: request.Yields}
	c.GPUs, ok = u.packGPUs(gpus, request)
	if !ok && request.Urgent {
		c.GPUs, ok = u.without(func(other claim) bool { return other.Yields }).packGPUs(gpus, request)
	}
	if !ok && request.Urgent {
		c.GPUs, ok = u.without(func(other claim) bool { return !other.Urgent }).packGPUs(gpus, request)
	}
	if !ok && request.Foremost {
		c.GPUs, ok = u.without(func(other claim) bool { return !other.Foremost }).packGPUs(gpus, request)
	}
	if len(c.GPUs) > 0 && (c.Urgent || c.Yields) {
		c.Locks = u.locksFor(c)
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

// locksFor names the locks that count on a claim's devices. A task with several
// devices has only one pair, which those who join it on any of them must use too.
func (u usage) locksFor(c claim) string {
	neighbours := slices.DeleteFunc(slices.Clone(u.claims), func(other claim) bool { return !c.sharesGPUWith(other) })
	if c.Foremost && slices.ContainsFunc(neighbours, func(other claim) bool { return other.Urgent }) {
		return "" // a PoSt never lets go of the locks before its end
	}
	for _, other := range neighbours {
		if other.Locks != "" {
			return other.Locks
		}
	}
	return c.GPUs[0].Device
}

func (c claim) sharesGPUWith(other claim) bool {
	return slices.ContainsFunc(c.GPUs, func(ours gpushare.Slice) bool {
		return slices.ContainsFunc(other.GPUs, func(theirs gpushare.Slice) bool { return ours.Device == theirs.Device })
	})
}

// openGPULocks leaves out a file that cannot be had. The task then runs beside
// the other one, which is better than not at all.
func (d lockDir) openGPULocks(c claim) map[string]*os.File {
	if c.Locks == "" {
		return nil
	}
	// Each SNARK sizes its buffers to 80% of the card, so even those with a part of it take turns.
	names := []string{priorityLock, gpuLock}
	if c.Foremost {
		names = names[:1] // It tells a SNARK to let go, and does not wait for one that is slow to, or hangs.
	}
	locks := map[string]*os.File{}
	for _, name := range names {
		if file := openForAll(filepath.Join(string(d), url.PathEscape(c.Locks)+"."+name)); file != nil {
			locks[name] = file
		}
	}
	// A task that yields to a stock Lotus holds this for as long as Lotus's PoSt lasts.
	if priority := locks[priorityLock]; c.Foremost && priority != nil && osfile.IsLocked(priority) {
		_ = priority.Close()
		delete(locks, priorityLock)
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
