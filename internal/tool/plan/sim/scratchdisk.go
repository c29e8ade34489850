package sim

import (
	"math"
	"time"

	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

// Traffic is the bytes that a task reads from a box's scratch disks and writes to them. A replica's
// way between boxes counts with the task before or after it. Tasks but PC1 and PC2 have next to none.
func Traffic(f *fleetfile.Fleet, kind *fleetfile.Kind, task storiface.TaskType) (read, written float64) {
	size, layers, replica := float64(f.SectorSize), float64(sdr.LayerCount(f.SectorSize)), float64(scratchOf(f, pc2))
	_, labels := kind.Tasks[pc1]
	_, encodes := kind.Tasks[pc2]
	switch {
	case task == pc1 && kind.Passes > 0:
		needs := sdr.NeedsOf(f.SectorSize, kind.Passes)
		// What of the graph and its plan has no memory set aside is read for each layer.
		uncached := needs.Shared - min(needs.Shared, kind.Resources.Need(pc1, f.Proof()).BaseMinMemory)
		read, written = float64(needs.Read)+layers*float64(uncached), float64(needs.Written)
	case task == pc1: // the data, and the layers for their checksums; the layers, tree-d and the sealed file
		read, written = (1+layers)*size, (layers+3)*size
	case task == pc2: // the layers, and the data twice; the replica and tree-c
		read, written = (layers+2)*size, (1+8.0/7)*size
	}
	if task == pc1 && !encodes {
		read += replica
	} else if task == pc2 && !labels {
		written += replica
	}
	return read, written
}

// diskTime is the seconds for which a task would have a box's scratch disks to itself. A rate that is not given costs none.
func diskTime(f *fleetfile.Fleet, kind *fleetfile.Kind, task storiface.TaskType) (seconds float64) {
	if kind.ScratchRead == 0 && kind.ScratchWrite == 0 {
		return 0
	}
	read, written := Traffic(f, kind, task)
	if kind.ScratchRead > 0 {
		seconds += read / kind.ScratchRead
	}
	if kind.ScratchWrite > 0 {
		seconds += written / kind.ScratchWrite
	}
	return seconds
}

// diskRate is the sectors a second that a box's disks let through a stage. Where no disk has a rate there is no such limit.
func (m *model) diskRate(task storiface.TaskType) func(modelBox) float64 {
	limited, kinds := false, map[*fleetfile.Kind]bool{}
	for _, b := range m.boxes {
		limited = limited || b.slots[task] > 0 && diskTime(m.Fleet, b.Kind, task) > 0
		if b.slots[pc1]+b.slots[pc2] > 0 {
			kinds[b.Kind] = true
		}
	}
	return func(b modelBox) float64 {
		if !limited {
			return math.Inf(1)
		}
		seconds := diskTime(m.Fleet, b.Kind, task)
		if len(kinds) == 1 && task == pc1 { // then these disks have each sector's PC2 to serve as well
			seconds += diskTime(m.Fleet, b.Kind, pc2)
		}
		return min(b.rate(task), 1/seconds)
	}
}

// A diskUser is a running task that needs a share of its box's disks. When the
// shares add up to more than the whole, all such tasks slow down alike.
type diskUser struct {
	job   *job
	share float64
	done  func()
	// left is the seconds of work to go at since, of which speed are done in a second.
	left, speed float64
	since       time.Duration
	// version tells the timer that counts from those set for an earlier speed.
	version int
}

// work calls done once a job has had its time, and its time on the disks.
func (s *simulation) work(j *job, b *box, takes time.Duration, done func()) {
	onDisk := diskTime(s.fleet, b.Kind, j.task.Type)
	if onDisk == 0 || j.halted {
		s.after(takes, done)
		return
	}
	seconds := max(takes.Seconds(), onDisk)
	b.diskUsers = append(b.diskUsers, &diskUser{job: j, share: onDisk / seconds, done: done, left: seconds, since: s.now})
	s.shareDisks(b)
}

// shareDisks drops the users that have halted, and sets the others' speed.
func (s *simulation) shareDisks(b *box) {
	var running []*diskUser
	var load float64
	for _, user := range b.diskUsers {
		if user.job.halted {
			user.version++
			continue
		}
		running, load = append(running, user), load+user.share
	}
	b.diskUsers = running
	for _, user := range running {
		speed := 1 / max(1, load)
		if speed == user.speed {
			continue
		}
		user.left = max(0, user.left-user.speed*(s.now-user.since).Seconds())
		user.speed, user.since = speed, s.now
		user.version++
		version := user.version
		s.after(time.Duration(math.Ceil(user.left/speed*float64(time.Second))), func() {
			if user.version == version {
				user.done()
			}
		})
	}
}
