package transfer

import (
	"cmp"
	"fmt"

	"github.com/sealyard/sealyard/storiface"
)

// A Removal says why a copy is deleted. The host that deletes it logs that.
type Removal struct {
	Reason string
	// Survivor describes the copy of the data that outlives it, if there is one.
	Survivor string
	// SkipTrash deletes at once what would go to a long-term path's trash.
	SkipTrash bool
}

// Outliving is Survivor for a log.
func (why Removal) Outliving() string { return cmp.Or(why.Survivor, "nothing") }

// Released is the Removal of an unsealed copy that the miner has released.
var Released = Removal{Reason: "the unsealed copy is released", Survivor: "the sector's replica"}

// CopyOn is the Survivor that is a file on a path.
func CopyOn(id storiface.PathID, types storiface.SectorFileType) string {
	return fmt.Sprintf("%s on path %s", types, id)
}

// MadeAnew is why an earlier copy of a task's output goes.
var MadeAnew = Removal{Reason: "a task makes it anew", Survivor: "the task's input"}
