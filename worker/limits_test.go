package worker

import (
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/storiface"
)

func TestTimeLimitsFitTheSectorSize(t *testing.T) {
	const small, large, largest = abi.RegisteredSealProof_StackedDrg2KiBV1_1, abi.RegisteredSealProof_StackedDrg32GiBV1_1, abi.RegisteredSealProof_StackedDrg64GiBV1_1
	chosen := map[storiface.TaskType]time.Duration{storiface.TTUnseal: 0}
	for _, c := range []struct {
		task  storiface.TaskType
		proof abi.RegisteredSealProof
		piece abi.PaddedPieceSize
		hours time.Duration
	}{
		{storiface.TTPreCommit1, small, 0, 2},
		{storiface.TTPreCommit1, large, 0, 48},
		{storiface.TTCommit2, largest, 0, 24},
		{storiface.TTDataCid, 0, 32 << 30, 6},
		{storiface.TTUnseal, large, 0, 0},
	} {
		request := child.Request{Task: c.task, Sector: storiface.SectorRef{ProofType: c.proof}, PieceSize: c.piece.Unpadded()}
		if got := timeLimit(chosen, request); got != c.hours*time.Hour {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
