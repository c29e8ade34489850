package worker

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/storiface"
)

func pc2Of(number int) work {
	return work{abi.SectorID{Number: abi.SectorNumber(number)}, storiface.TTPreCommit2}
}

func (s *suspects) failThenSucceed(number int, bad, good string) {
	s.noteFailure(pc2Of(number), []string{bad}, false)
	s.noteSuccess(pc2Of(number), []string{good})
}

func (s *suspects) wantAside(t *testing.T, want ...string) {
	t.Helper()
	if got := s.struckOut(); !slices.Equal(got, want) {
		t.Errorf("%q are set aside, want %q", got, want)
	}
}

func TestACardIsSetAsideForWhatOthersThenDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSuspects()
		for number := range 5 {
			s.noteFailure(pc2Of(100+number), []string{"a"}, false) // bad sectors
			s.failThenSucceed(number, "a", "a")                    // bad luck
		}
		s.noteFailure(pc2Of(1), []string{"a"}, true) // a full disk
		s.noteSuccess(pc2Of(1), []string{"b"})
		s.failThenSucceed(1, "a", "b")
		s.failThenSucceed(2, "a", "b")
		s.wantAside(t)
		s.failThenSucceed(3, "a", "b")
		s.wantAside(t, "a")

		time.Sleep(strikes.AsideFor)
		s.wantAside(t)
		s.failThenSucceed(4, "a", "b")
		s.wantAside(t, "a")
	})
}
