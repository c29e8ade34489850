package paths

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// networkTypes are the file systems whose source means the same on every host.
var networkTypes = []string{"nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "fuse.glusterfs"}

// A filesystem is the pool of free space that a directory draws on.
type filesystem struct {
	device uint64
	// id is FsStat.Filesystem.
	id string
}

// findFilesystem returns known, which may be nil, unless dir has been mounted anew.
func findFilesystem(dir string, known *filesystem) (*filesystem, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return nil, &os.PathError{Op: "stat", Path: dir, Err: err}
	}
	if known != nil && known.device == stat.Dev {
		return known, nil
	}
	// Without a mount ID or /proc, the device and the host's name have to do.
	var extended unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_MNT_ID, &extended)
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	host, _ := os.Hostname()

	pool, networked := poolOf(string(mounts), strconv.FormatUint(extended.Mnt_id, 10))
	if !networked {
		// Containers share their kernel's devices, and cloned disks share their UUIDs.
		pool = cmp.Or(string(boot), host) + cmp.Or(pool, fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	}
	return &filesystem{stat.Dev, fmt.Sprintf("%016x", xxh3.HashString(pool))}, nil
}

// poolOf names what a mount takes its space from, or nothing if it is not listed.
// The list gives all subvolumes of a btrfs one device, which stat does not.
func poolOf(mountinfo, mountID string) (pool string, networked bool) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		mount, backing := strings.Fields(before), strings.Fields(after)
		if len(mount) < 3 || len(backing) < 2 || mount[0] != mountID {
			continue
		}
		switch kind, source := backing[0], backing[1]; {
		case slices.Contains(networkTypes, kind):
			return source, true
		case kind == "zfs":
			pool, _, _ = strings.Cut(source, "/")
			return pool, false
		}
		return mount[2], false
	}
	return "", false
}
