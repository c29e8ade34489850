package pc1bench

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/sdr"
)

// A Box is what limits how many PC1s run at once.
type Box struct {
	// Cores leaves out their second threads: a core has one SHA unit.
	Cores  int
	Memory uint64
	Disk   Disk
}

// An Outlook is what a box would make of a number of passes, if it ran only PC1. It is modelled.
type Outlook struct {
	Passes int
	// Memory is for each PC1, and Shared for the graph and its plan in the page cache.
	Memory, Shared uint64
	AtOnce         int
	// ReadRate is the bytes a second that they would read together, if the disk kept up.
	ReadRate      float64
	SectorsPerDay float64
	// Limit is memory, cores or disk.
	Limit string
}

// OutlookOf assumes that a node takes as long as it did, whatever the sector's size and the box's load.
func OutlookOf(box Box, size abi.SectorSize, passes int, nodeTime time.Duration) Outlook {
	needs := sdr.NeedsOf(size, passes)
	o := Outlook{Passes: passes, Memory: needs.Memory, Shared: needs.Shared, Limit: "memory"}
	o.AtOnce = int((box.Memory - min(box.Memory, needs.Shared)) / needs.Memory)
	if o.AtOnce > box.Cores {
		o.AtOnce, o.Limit = box.Cores, "cores"
	}
	perSecond := float64(o.AtOnce) / (nodeTime.Seconds() * float64(labelsOf(size)))
	o.ReadRate = perSecond * float64(needs.Read)
	if onDisk := float64(needs.Read)/box.Disk.ReadRate + float64(needs.Written)/box.Disk.WriteRate; perSecond > 1/onDisk {
		perSecond, o.Limit = 1/onDisk, "disk"
	}
	o.SectorsPerDay = perSecond * (24 * time.Hour).Seconds()
	return o
}

// worthMorePasses is the gain that pays for reading that much more.
const worthMorePasses = 1.05

// Best takes outlooks in the order of sdr.Passes. It is zero if none fits in memory.
func Best(outlooks []Outlook) (best Outlook) {
	for _, o := range outlooks {
		if o.SectorsPerDay > worthMorePasses*best.SectorsPerDay {
			best = o
		}
	}
	return best
}
