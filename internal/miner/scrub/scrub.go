// Package scrub checks all stored sectors in turn, slowly, so that damage is found before a PoSt or a reader meets it.
package scrub

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

const (
	noteName = "scrub"
	// maxFindings bounds what a dead disk can put into the database. The log has them all.
	maxFindings = 1000
	// longestIdle is how often a miner without stored sectors looks for one.
	longestIdle = time.Minute
)

// Config is what a Scrubber works with.
type Config struct {
	// Interval is how long a round takes, unless the disks are slower. Zero turns the scrub off.
	Interval time.Duration
	// Settle is how long the paths get to attach after a start.
	Settle  time.Duration
	Sectors Sectors
	Notes   Notes
}

// Sectors is the pipeline.
type Sectors interface {
	View(abi.SectorNumber) (*sector.View, error)
	Views(from abi.SectorNumber) iter.Seq[*sector.View]
	Check(ctx context.Context, number abi.SectorNumber, quick bool) (api.SectorCheck, error)
}

// Notes keeps the scrub's place.
type Notes interface {
	Note(ctx context.Context, name string, into any) error
	SetNote(ctx context.Context, name string, value any) error
}

// A Scrubber is safe for concurrent use.
type Scrubber struct {
	Config
	// saving orders the changes, each of which is stored. Readers take only mu.
	saving   sync.Mutex
	mu       sync.Mutex
	progress progress
}

// progress is what a restart goes on from.
type progress struct {
	// Next is the lowest number that this round has yet to check, at DueAt.
	Next             abi.SectorNumber
	DueAt            time.Time
	Checked, Skipped int
	LastRoundEnded   time.Time
	// Findings are by number.
	Findings []api.SectorCheck
}

// Open loads the scrub's place.
func Open(ctx context.Context, config Config) (*Scrubber, error) {
	s := &Scrubber{Config: config}
	return s, config.Notes.Note(ctx, noteName, &s.progress)
}

// Run returns once ctx has ended, or at once if the scrub is off.
func (s *Scrubber) Run(ctx context.Context) {
	if s.Interval <= 0 {
		return
	}
	// A shorter interval than the last miner's counts at once.
	pause := max(s.Settle, min(time.Until(s.place().DueAt), s.Interval/time.Duration(max(s.count(), 1))))
	for timing.Pause(ctx, pause) {
		count := s.count()
		if count == 0 {
			pause = min(s.Interval, longestIdle)
			continue
		}
		dueAt := time.Now().Add(s.Interval / time.Duration(count))
		s.checkNext(ctx, dueAt)
		pause = time.Until(dueAt)
	}
}

func (s *Scrubber) place() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

func (s *Scrubber) stored(from abi.SectorNumber) iter.Seq[abi.SectorNumber] {
	return func(yield func(abi.SectorNumber) bool) {
		for view := range s.Sectors.Views(from) {
			if view.Stored != storiface.FTNone && !yield(view.Number) {
				return
			}
		}
	}
}

func (s *Scrubber) count() (count int) {
	for range s.stored(0) {
		count++
	}
	return count
}

func (s *Scrubber) first(from abi.SectorNumber) (abi.SectorNumber, bool) {
	for number := range s.stored(from) {
		return number, true
	}
	return 0, false
}

func (s *Scrubber) checkNext(ctx context.Context, dueAt time.Time) {
	number, found := s.first(s.place().Next)
	judged := false
	if found {
		check, err := s.Check(ctx, number, false)
		if ctx.Err() != nil {
			return
		}
		judged = err == nil && (check.OK || isDamaged(check))
	}
	_, more := s.first(number + 1)
	s.edit(ctx, func(p *progress) bool {
		p.Next, p.DueAt = number+1, dueAt
		if judged {
			p.Checked++
		} else {
			p.Skipped++
		}
		if !found || !more {
			log.Infow("a round of the scrub has ended", "checked", p.Checked, "skipped", p.Skipped, "damaged", len(p.Findings))
			*p = progress{DueAt: dueAt, LastRoundEnded: time.Now(), Findings: p.Findings}
		}
		return true
	})
}

// isDamaged is false for a sector whose only trouble is a path that is out of reach.
func isDamaged(check api.SectorCheck) bool {
	return slices.ContainsFunc(check.Files, func(f api.FileCheck) bool { return f.Status == api.FileDamaged || f.Status == api.FileMissing })
}

// Check examines a sector, for the scrub or for the operator. Either's full check adds or clears its finding.
func (s *Scrubber) Check(ctx context.Context, number abi.SectorNumber, quick bool) (api.SectorCheck, error) {
	check, err := s.Sectors.Check(ctx, number, quick)
	view, viewErr := s.Sectors.View(number)
	if err != nil || quick || viewErr != nil || view.IsRebuilding() {
		return check, err
	}
	s.edit(ctx, func(p *progress) bool {
		at, known := slices.BinarySearchFunc(p.Findings, number, func(f api.SectorCheck, n abi.SectorNumber) int { return cmp.Compare(f.Number, n) })
		switch {
		case check.OK && known:
			p.Findings = slices.Delete(slices.Clone(p.Findings), at, at+1)
		case isDamaged(check) && !known:
			log.Errorw("a stored sector is damaged: `miner sectors check` says what to do", "sector", number)
			p.Findings = slices.Insert(slices.Clone(p.Findings), at, check)
			p.Findings = p.Findings[:min(len(p.Findings), maxFindings)]
		default:
			return false
		}
		return true
	})
	return check, nil
}

// edit stores the progress if a function has changed it.
func (s *Scrubber) edit(ctx context.Context, change func(*progress) bool) {
	s.saving.Lock()
	defer s.saving.Unlock()
	next := s.place()
	if !change(&next) {
		return
	}
	s.mu.Lock()
	s.progress = next
	s.mu.Unlock()
	if err := s.Notes.SetNote(ctx, noteName, next); err != nil && ctx.Err() == nil {
		log.Warnw("the scrub's progress is not stored", "error", err)
	}
}

// Findings leaves out the sectors that have been removed since.
func (s *Scrubber) Findings() []api.SectorCheck {
	checks := []api.SectorCheck{}
	for _, f := range s.place().Findings {
		if _, err := s.Sectors.View(f.Number); err == nil {
			checks = append(checks, f)
		}
	}
	return checks
}

// Status says how far the scrub has come.
func (s *Scrubber) Status(context.Context) (api.Scrub, error) {
	p := s.place()
	return api.Scrub{
		Interval: s.Interval, Sectors: s.count(), Checked: p.Checked, Skipped: p.Skipped, LastRoundEnded: p.LastRoundEnded, Findings: s.Findings(),
	}, nil
}
