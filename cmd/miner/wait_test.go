package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

func TestASectorThatWillStopForItsSeedIsNotExpectedToFinish(t *testing.T) {
	var miner api.Miner
	miner.SectorExpectedFinish = func(context.Context, abi.SectorNumber) (time.Time, error) { return time.Now().Add(time.Hour), nil }
	for _, test := range []struct {
		sector api.Sector
		want   string
	}{
		{api.Sector{State: api.StateAddPiece}, "to need its seed in about"},
		{api.Sector{State: api.StatePreCommit1}, "to need its seed in about"},
		{api.Sector{State: api.StatePreCommit2}, "to need its seed in about"},
		{api.Sector{State: api.StatePreCommit1, Seed: "09"}, "to finish in about"},
		{api.Sector{State: api.StateRebuild}, "to finish in about"}, // a downloaded sector has no seed, and needs none
	} {
		if got := expectation(t.Context(), &miner, test.sector); !strings.Contains(got, test.want) {
			t.Errorf("%s with the seed %q: got %q, want %q", test.sector.State, test.sector.Seed, got, test.want)
		}
	}
}
