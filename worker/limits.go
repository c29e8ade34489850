package worker

import (
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// referenceSize is the sector size of the task table's time limits. They scale with the size.
	referenceSize = 32 << 30
	// leastLimit is for small sectors, whose SNARKs take minutes all the same.
	leastLimit = 2 * time.Hour
)

// timeLimit is how long a task's child may run. Zero is no limit.
func timeLimit(chosen map[storiface.TaskType]time.Duration, request child.Request) time.Duration {
	if limit, ok := chosen[request.Task]; ok {
		return limit
	}
	limit := request.Task.Traits().TimeLimit
	sectorSize, _ := request.Sector.ProofType.SectorSize() // the child refuses an unknown proof
	size := max(uint64(sectorSize), uint64(request.PieceSize.Padded()))
	return max(leastLimit, time.Duration(float64(limit)*float64(size)/referenceSize))
}
