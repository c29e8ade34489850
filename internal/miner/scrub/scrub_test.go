package scrub

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A shelf has stored sectors, numbered from 0, and the scrub's note.
type shelf struct {
	statuses []api.FileStatus
	checked  []abi.SectorNumber
	note     []byte
}

func (*shelf) View(number abi.SectorNumber) (*sector.View, error) {
	return &sector.View{Record: &sector.Record{Number: number, Stored: storiface.FTSealed}}, nil
}

func (s *shelf) Views(from abi.SectorNumber) iter.Seq[*sector.View] {
	return func(yield func(*sector.View) bool) {
		for number := from; int(number) < len(s.statuses); number++ {
			if view, _ := s.View(number); !yield(view) {
				return
			}
		}
	}
}

func (s *shelf) Check(_ context.Context, number abi.SectorNumber, _ bool) (api.SectorCheck, error) {
	s.checked = append(s.checked, number)
	status := s.statuses[number]
	return api.SectorCheck{Number: number, OK: status == api.FileGood, Files: []api.FileCheck{{Status: status}}}, nil
}

func (s *shelf) Note(_ context.Context, _ string, into any) error {
	if s.note == nil {
		return nil
	}
	return json.Unmarshal(s.note, into)
}

func (s *shelf) SetNote(_ context.Context, _ string, value any) (err error) {
	s.note, err = json.Marshal(value)
	return err
}

// scrubFor starts a scrub that checks one sector an hour, and stops it after some time.
func (s *shelf) scrubFor(t *testing.T, lifetime time.Duration) api.Scrub {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	defer cancel()
	scrubber, err := Open(ctx, Config{Interval: time.Duration(len(s.statuses)) * time.Hour, Sectors: s, Notes: s})
	if err != nil {
		t.Fatal(err)
	}
	scrubber.Run(ctx)
	status, err := scrubber.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return status
}

func TestARoundKeepsItsPaceAndItsPlaceAndSkipsWhatIsOutOfReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &shelf{statuses: []api.FileStatus{api.FileGood, api.FileUnreachable, api.FileDamaged, api.FileGood}}
		if got := s.scrubFor(t, 90*time.Minute); got.Checked != 1 || got.Skipped != 1 || len(got.Findings) != 0 {
			t.Errorf("before the restart: got %+v", got)
		}
		if got := s.scrubFor(t, 4*time.Hour); len(got.Findings) != 1 || got.Findings[0].Number != 2 || got.LastRoundEnded.IsZero() {
			t.Errorf("after the restart: got %+v", got)
		}
		if want := []abi.SectorNumber{0, 1, 2, 3, 0, 1}; !slices.Equal(s.checked, want) {
			t.Errorf("checked %v, want %v", s.checked, want)
		}
	})
}

func TestTheListOfDamagedSectorsIsBounded(t *testing.T) {
	logging.SetAllLoggers(logging.LevelFatal) // each finding is logged
	synctest.Test(t, func(t *testing.T) {
		s := &shelf{statuses: slices.Repeat([]api.FileStatus{api.FileMissing}, 1001)}
		if got := s.scrubFor(t, 1001*time.Hour-time.Minute); len(s.checked) != 1001 || len(got.Findings) != 1000 {
			t.Errorf("got %d findings from %d checks", len(got.Findings), len(s.checked))
		}
	})
}
