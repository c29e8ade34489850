package moves

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/miner/db"
)

func TestOnlyErrorsOfNoKnownKindFailAMoveAfterTenMinutes(t *testing.T) {
	for err, want := range map[error]db.MoveState{
		errors.New("input/output error"): db.MoveFailed,
		sector.ErrBusy:                   db.MoveWaiting,
		api.ErrUnreachable:               db.MoveWaiting,
		sectorfile.ErrNoSpace:            db.MoveWaiting,
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &move{Move: db.Move{State: db.MoveWaiting}}
			for minute := range 11 {
				if got := m.outcome(err); got != db.MoveWaiting {
					t.Errorf("%v: got %v after %d minutes", err, got, minute)
				}
				time.Sleep(time.Minute)
			}
			if got := m.outcome(err); got != want {
				t.Errorf("%v: got %v in the end, want %v", err, got, want)
			}
		})
	}
}
