package worker

import (
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/storiface"
)

// The default time limits are for a task that hangs, not for one that is slow.
// They allow for a box without SHA extensions or a GPU.
const (
	// These are for a sector of referenceSize, and scale with the size.
	sdrLimit   = 48 * time.Hour
	gpuLimit   = 12 * time.Hour
	otherLimit = 6 * time.Hour

	referenceSize = 32 << 30
	// leastLimit is for small sectors, whose SNARKs take minutes all the same.
	leastLimit = 2 * time.Hour
)

// timeLimit is how long a task's child may run. Zero is no limit.
func timeLimit(chosen map[storiface.TaskType]time.Duration, request child.Request) time.Duration {
	if limit, ok := chosen[request.Task]; ok {
		return limit
	}
	limit := otherLimit
	switch request.Task {
	case storiface.TTPreCommit1, storiface.TTUnseal:
		limit = sdrLimit
	case storiface.TTPreCommit2, storiface.TTCommit2,
		storiface.TTReplicaUpdate, storiface.TTProveReplicaUpdate2, storiface.TTRegenSectorKey:
		limit = gpuLimit
	}
	sectorSize, _ := request.Sector.ProofType.SectorSize() // the child refuses an unknown proof
	size := max(uint64(sectorSize), uint64(request.PieceSize.Padded()))
	return max(leastLimit, time.Duration(float64(limit)*float64(size)/referenceSize))
}
