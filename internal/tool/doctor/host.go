package doctor

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/units"
)

// wantedOpenFiles is what a stock lotus-worker insists on.
const wantedOpenFiles = 100_000

func checkHost(host hardware.Host, err error) Finding {
	if err != nil {
		return Finding{"host", Failure, err.Error(), "mount /proc and /sys/fs/cgroup"}
	}
	return Finding{"host", OK, fmt.Sprintf("%d CPUs, %s of memory (other programs use %s), %s of swap",
		host.CPUs, units.Bytes(host.MemPhysical), units.Bytes(host.MemUsed), units.Bytes(host.MemSwap)), ""}
}

func checkMachine(host hardware.Host) []Finding {
	id, err := hardware.MachineID()
	if err != nil {
		return []Finding{{"machine ID", Failure, err.Error(), "set SEALYARD_MACHINE_ID to a UUID that no other box has"}}
	}
	workers, err := slots.Workers(slots.DefaultLockDir(), id)
	return []Finding{{"machine ID", OK, id, ""}, checkWorkers(workers, err, host)}
}

func checkWorkers(workers []slots.Worker, err error, host hardware.Host) Finding {
	const check = "workers"
	if err != nil {
		return Finding{check, Failure, err.Error(), "set SEALYARD_LOCK_DIR to a directory that every worker of this box can write"}
	}
	if len(workers) == 0 {
		return Finding{check, OK, "none is running on this box", ""}
	}
	var names []string
	var offered uint64
	for _, worker := range workers {
		names, offered = append(names, worker.Name), offered+worker.Memory
	}
	running := "running on this box: " + strings.Join(names, ", ")
	if offered <= host.MachineMemory {
		return Finding{check, OK, running, ""}
	}
	return Finding{check, Warning,
		fmt.Sprintf("%s; together they can overcommit its memory (%s offered, %s installed)", running, units.Bytes(offered), units.Bytes(host.MachineMemory)),
		"run one worker, or give each a cgroup limit"}
}

func checkSHA(present bool, err error) Finding {
	const check = "SHA extensions"
	switch {
	case err != nil:
		return Finding{check, Warning, "unknown: " + err.Error(), "mount /proc"}
	case !present:
		return Finding{check, Warning, "absent, so PC1 is several times slower", "leave PC1 to other boxes: worker run --precommit1=false"}
	}
	return Finding{check, OK, "present", ""}
}

// openFileLimit is the hard limit, since a Go program raises its own to that.
func openFileLimit() (uint64, error) {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return limit.Max, err
}

func checkOpenFiles(limit uint64, err error) Finding {
	const check = "open files"
	mend := fmt.Sprintf("set LimitNOFILE=%d in the systemd unit, or nofile in /etc/security/limits.conf", wantedOpenFiles)
	switch {
	case err != nil:
		return Finding{check, Warning, "unknown: " + err.Error(), mend}
	case limit < wantedOpenFiles:
		return Finding{check, Warning, fmt.Sprintf("the limit is %d, below %d", limit, wantedOpenFiles), mend}
	}
	return Finding{check, OK, fmt.Sprintf("the limit is %d", limit), ""}
}
