package worker

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/storiface"
)

// distrustFor is how long a card that has failed is passed over, before it gets another chance.
const distrustFor = time.Hour

// A work is one task of one sector, over all of its attempts.
type work struct {
	sector abi.SectorID
	task   storiface.TaskType
}

// suspects holds what stands against the box's cards. A task that a card does
// well wipes its record. It is safe for concurrent use.
type suspects struct {
	mu    sync.Mutex
	tally *strikes.Tally[work, string]
	// These hold, for each card, when it last did so.
	failedAt, fellBackAt, struckOutAt map[string]time.Time
}

func newSuspects() *suspects {
	return &suspects{
		tally:    strikes.New[work, string](),
		failedAt: map[string]time.Time{}, fellBackAt: map[string]time.Time{}, struckOutAt: map[string]time.Time{},
	}
}

// failedOn lists the cards that a retry should avoid.
func (s *suspects) failedOn(w work) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally.FailedOn(w)
}

// noteFailure excuses a failure whose cause is known to lie elsewhere, such as in a full disk.
func (s *suspects) noteFailure(w work, cards []string, excused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.NoteFailure(time.Now(), w, cards, excused)
	if !excused {
		stamp(s.failedAt, cards)
	}
}

func (s *suspects) noteFallback(cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamp(s.failedAt, cards)
	stamp(s.fellBackAt, cards)
}

// noteSuccess counts a strike against each other card on which the work has failed.
func (s *suspects) noteSuccess(w work, cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamp(s.struckOutAt, s.tally.NoteSuccess(time.Now(), w, func(card string) bool { return slices.Contains(cards, card) }))
	s.tally.Clear(cards...)
	for _, card := range cards {
		delete(s.failedAt, card)
		delete(s.fellBackAt, card)
		delete(s.struckOutAt, card)
	}
}

func stamp(times map[string]time.Time, cards []string) {
	for _, card := range cards {
		times[card] = time.Now()
	}
}

func (s *suspects) failed() []string    { return s.within(distrustFor, s.failedAt) }
func (s *suspects) fellBack() []string  { return s.within(distrustFor, s.fellBackAt) }
func (s *suspects) struckOut() []string { return s.within(strikes.AsideFor, s.struckOutAt) }

// within lists the cards whose time is less than period ago.
func (s *suspects) within(period time.Duration, times map[string]time.Time) (cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for card, at := range times {
		if time.Since(at) < period {
			cards = append(cards, card)
		}
	}
	slices.Sort(cards)
	return cards
}

// applySuspicions tells the slots which cards are set aside or distrusted, and returns
// a warning for each that no miner shows.
func (b *box) applySuspicions() (warnings []string) {
	b.applying.Lock()
	defer b.applying.Unlock()
	aside := b.asideByMiner
	if b.miner.stock.Load() {
		aside = b.suspects.struckOut()
		for _, card := range aside {
			warnings = append(warnings, fmt.Sprintf("%s is set aside for an hour, or until the worker restarts: %d tasks in a row failed on it and were then done without it",
				card, strikes.Limit))
		}
	}
	b.slots.SetAside(aside)
	if err := b.slots.Distrust(slices.Concat(aside, b.suspects.failed())); err != nil {
		warnings = append(warnings, "cannot tell other workers on this box of a failing GPU: "+err.Error())
	}
	return warnings
}

// setAsideByMiner takes the cards that our miner does not count.
func (b *box) setAsideByMiner(cards []string) {
	b.applying.Lock()
	b.asideByMiner = slices.Clone(cards)
	b.applying.Unlock()
	b.applySuspicions()
}
