package paths

import (
	"slices"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

// headroom is what a path has free beyond all reservations, with no partial and no
// trash deleted: on its file system, and under its MaxStorage. Either may be negative.
type headroom struct{ onDisk, underCap int64 }

func (h headroom) isShort() bool { return h.onDisk < 0 || h.underCap < 0 }

// space is one measurement of a path. Partials, trash and a shared tree-d that
// no cache links to count as available, since they give way to new work.
type space struct {
	storiface.FsStat
	free headroom
	// availableOnDisk is Available without regard to MaxStorage.
	availableOnDisk int64
	// counted has the reservations of this path and its neighbours that the figures allow for.
	counted map[*localPath]ledger
}

// measure finds a path's space, without a lock and at a cost that does not grow with its files.
func (l *Local) measure(p *localPath) (s space, err error) {
	if err := p.checkMounted(); err != nil {
		return s, err
	}
	if fault := p.unprepared.Load(); fault != nil {
		return s, *fault
	}
	if err := p.locateFilesystem(); err != nil {
		return s, err
	}
	s.Filesystem, s.MinerRepo = p.filesystem.Load().id, l.isMiner && osfile.Same(p.dir, l.repo)

	// Reservations are measured first, so that what is written meanwhile counts
	// twice rather than not at all.
	s.counted = map[*localPath]ledger{p: p.ledger()}
	s.Reserved = s.counted[p].unwritten()
	promised := s.Reserved
	var othersTrash int64
	for _, n := range l.neighboursOf(p) {
		s.counted[n.path] = n.ledger
		promised += n.unwritten
		othersTrash += n.trash
	}
	capacity, unused, err := hardware.FreeDisk(p.dir)
	if err != nil {
		return space{}, err
	}
	s.Trash = p.trashBytes()
	reclaimable := s.Trash
	for _, d := range l.partials(p) {
		reclaimable += diskUsage(d.name)
	}
	for _, tree := range p.unusedTrees() {
		reclaimable += diskUsage(tree)
	}
	s.free.onDisk = unused - promised
	s.Capacity, s.FSAvailable = max(1, capacity), unused+reclaimable+othersTrash
	s.availableOnDisk = s.FSAvailable - promised
	s.Available = max(0, s.availableOnDisk)
	if s.Max = int64(p.config().MaxStorage); s.Max > 0 {
		s.applyCap(p, reclaimable)
	}
	if err := p.checkWritable(); err != nil {
		s.Available, s.Unwritable = 0, err.Error()
	}
	return s, nil
}

// applyCap leaves no room on a path whose files have not all been counted yet.
func (s *space) applyCap(p *localPath, reclaimable int64) {
	var complete bool
	s.Used, complete = p.usedBytes()
	s.free.underCap = s.Max - s.Used - s.Trash - s.Reserved
	s.Available = max(0, min(s.Available, s.free.underCap+reclaimable))
	if !complete {
		s.Available = 0
	}
}

// availableNow takes off what has been reserved since the path was measured. The caller holds l.allocating.
func (s space) availableNow(p *localPath) int64 {
	var onPath, onDisk int64
	for other, then := range s.counted {
		since := other.ledger().everReserved - then.everReserved
		onDisk += since
		if other == p {
			onPath = since
		}
	}
	return max(0, min(s.Available-onPath, s.availableOnDisk-onDisk))
}

// A neighbour is what another path on the same file system means for a path's space.
type neighbour struct {
	path             *localPath
	ledger           ledger
	unwritten, trash int64
}

// neighboursOf takes one that is silent to have no trash, and to have written nothing yet.
func (l *Local) neighboursOf(p *localPath) []neighbour {
	neighbours, _ := inParallel(l.onSameFilesystem(p), func(other *localPath) (neighbour, error) {
		reserved := other.ledger()
		n, err := look(other.mount, slowLimit, func() (neighbour, error) {
			return neighbour{other, reserved, reserved.unwritten(), other.trashBytes()}, nil
		})
		if err != nil {
			n = neighbour{other, reserved, reserved.size(), 0}
		}
		return n, nil
	})
	return neighbours
}

// onSameFilesystem are the host's other paths on the same file system.
func (l *Local) onSameFilesystem(p *localPath) []*localPath {
	return slices.DeleteFunc(slices.Clone(l.attachedPaths()), func(other *localPath) bool {
		return other == p || other.filesystem.Load().id != p.filesystem.Load().id
	})
}
