package placement

import (
	"math/bits"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// locations has the paths that hold each of a sector's files. It is all that the
// core keeps of a sector without a task, and it shares its lists with other sectors.
type locations [storiface.FileTypeCount]list[storiface.PathID]

func locationIndex(fileType storiface.SectorFileType) int { return bits.TrailingZeros(uint(fileType)) }

func (l locations) of(fileType storiface.SectorFileType) list[storiface.PathID] {
	return l[locationIndex(fileType)]
}

// only leaves out the files that are not of these types.
func (l locations) only(types storiface.SectorFileType) (kept locations) {
	for i := range l {
		if types.Has(1 << i) {
			kept[i] = l[i]
		}
	}
	return kept
}

// SetFiles records where a sector's files are, and places its tasks afresh.
func (c *Core) SetFiles(sector abi.SectorID, holders Holders) {
	var files locations
	for i := range files {
		files[i] = listOf(holders[1<<i])
	}
	if files == (locations{}) {
		delete(c.files, sector)
	} else {
		c.files[sector] = files
	}
	for _, e := range c.bySector[sector] {
		if e.class != nil {
			c.requeue(e)
		}
	}
}
