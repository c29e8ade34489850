package hardware

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// unifiedHierarchy stands for cgroup v2 where a v1 controller would be named.
const unifiedHierarchy = ""

// underCgroups applies the limits of this process's cgroups and of all their
// ancestors. A machine may use both versions at once, for different controllers.
func (c capacity) underCgroups(root fs.FS) capacity {
	groups := cgroups{
		membership: readText(root, "proc/self/cgroup"),
		mounts:     readText(root, "proc/self/mountinfo"),
	}
	for _, dir := range groups.dirs(unifiedHierarchy) {
		quota, period, _ := strings.Cut(readText(root, dir+"/cpu.max"), " ")
		c.limitCPUs(quota, period)
		c.limitMemoryV2(root, dir)
	}
	for _, dir := range groups.dirs("cpu") {
		c.limitCPUs(readText(root, dir+"/cpu.cfs_quota_us"), readText(root, dir+"/cpu.cfs_period_us"))
	}
	for _, dir := range groups.dirs("memory") {
		c.limitMemoryV1(root, dir)
	}
	return c
}

func (c *capacity) limitCPUs(quotaText, periodText string) {
	quota, quotaErr := strconv.Atoi(quotaText)
	period, periodErr := strconv.Atoi(periodText)
	if quotaErr == nil && periodErr == nil && quota > 0 && period > 0 {
		c.cpus = min(c.cpus, (quota+period-1)/period)
	}
}

func (c *capacity) limitMemoryV2(root fs.FS, dir string) {
	if limit, ok := readNumber(root, dir+"/memory.max"); ok {
		usage, _ := readNumber(root, dir+"/memory.current")
		stat := readCounters(root, dir+"/memory.stat")
		c.memory.limitTo(limit, minus(usage, stat["active_file"]+stat["inactive_file"]+stat["slab_reclaimable"]))
	}
	if limit, ok := readNumber(root, dir+"/memory.swap.max"); ok {
		usage, _ := readNumber(root, dir+"/memory.swap.current")
		c.swap.limitTo(limit, usage)
	}
}

func (c *capacity) limitMemoryV1(root fs.FS, dir string) {
	// Version 1 writes "no limit" as a number just under 2^63.
	const unlimited = 1 << 62

	limit, ok := readNumber(root, dir+"/memory.limit_in_bytes")
	if !ok || limit >= unlimited {
		return
	}
	usage, _ := readNumber(root, dir+"/memory.usage_in_bytes")
	stat := readCounters(root, dir+"/memory.stat")
	c.memory.limitTo(limit, minus(usage, stat["total_active_file"]+stat["total_inactive_file"]))

	// It limits swap only as a sum with memory.
	if sumLimit, ok := readNumber(root, dir+"/memory.memsw.limit_in_bytes"); ok {
		sumUsage, _ := readNumber(root, dir+"/memory.memsw.usage_in_bytes")
		c.swap.limitTo(minus(sumLimit, limit), minus(sumUsage, usage))
	}
}

// cgroups holds the text of /proc/self/cgroup and /proc/self/mountinfo.
type cgroups struct{ membership, mounts string }

// dirs returns the directory of our cgroup for a controller, followed by those
// of its ancestors, as far up as they are mounted.
func (g cgroups) dirs(controller string) []string {
	group, ok := g.group(controller)
	if !ok {
		return nil
	}
	for line := range strings.Lines(g.mounts) {
		mountedGroup, mountPoint, ok := cgroupMount(line, controller)
		if !ok {
			continue
		}
		// A container is often shown only its own part of the hierarchy.
		below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(mountedGroup, "/")+"/")
		if !ok {
			continue
		}
		var dirs []string
		for dir := path.Clean(below); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(".", mountPoint, dir))
			if dir == "." || dir == "/" {
				return dirs
			}
		}
	}
	return nil
}

// group finds our cgroup among lines of the form "ID:controllers:path".
func (g cgroups) group(controller string) (group string, ok bool) {
	for line := range strings.Lines(g.membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2], true
		}
	}
	return "", false
}

// cgroupMount reads a line of mountinfo, if it mounts the controller.
func cgroupMount(line, controller string) (group, mountPoint string, ok bool) {
	mountText, filesystemText, _ := strings.Cut(line, " - ")
	mount, filesystem := strings.Fields(mountText), strings.Fields(filesystemText)
	if len(mount) < 5 || len(filesystem) < 2 {
		return "", "", false
	}
	kind, options := filesystem[0], strings.Split(filesystem[len(filesystem)-1], ",")
	if controller == unifiedHierarchy {
		ok = kind == "cgroup2"
	} else {
		ok = kind == "cgroup" && slices.Contains(options, controller)
	}
	return mountEscapes.Replace(mount[3]), mountEscapes.Replace(mount[4]), ok
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
