package db

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func TestSpeedsOutlastARestartButNotTheirMachine(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s, ctx := open(), t.Context()
		want := scheduler.Speeds{Machine: uuid.New(), Link: 1.25e9, Tasks: []scheduler.TaskSpeed{
			{Task: storiface.TTPreCommit1, SectorSize: 32 << 30, Duration: 210 * time.Minute, Samples: 9},
		}}
		err := errors.Join(
			s.SaveMachines(ctx, []api.Machine{{ID: want.Machine, LastContact: time.Now()}}),
			s.SaveSpeeds(ctx, []scheduler.Speeds{{Machine: want.Machine, Link: 1}, {Machine: uuid.New(), Link: 2}}),
			s.SaveSpeeds(ctx, []scheduler.Speeds{want}))
		if err != nil {
			t.Fatal(err)
		}
		got, err := open().Speeds(ctx)
		if diff := cmp.Diff([]scheduler.Speeds{want}, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
}
