package worker

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// The rule is the miner's. The worker applies it too, because a stock miner has
// none, and no miner hears of a PoSt that was repeated here.
const (
	// maxStrikes is how many tasks in a row a card may fail that are then done without it.
	maxStrikes = 3
	asideFor   = time.Hour
	// A failure that has not been made good here in this time was retried elsewhere.
	failureMemory = 48 * time.Hour
)

// A work is one task of one sector, over all of its attempts.
type work struct {
	sector abi.SectorID
	task   storiface.TaskType
}

// suspects tells a bad card from a bad sector. It is safe for concurrent use.
type suspects struct {
	mu sync.Mutex
	// failed has the cards on which each work has failed, and when.
	failed  map[work]map[string]time.Time
	strikes map[string]int
	// asideUntil has the cards that have struck out, and byMiner those that the miner has set aside.
	asideUntil map[string]time.Time
	byMiner    []string
}

func newSuspects() *suspects {
	return &suspects{failed: map[work]map[string]time.Time{}, strikes: map[string]int{}, asideUntil: map[string]time.Time{}}
}

// failedOn lists the cards that a retry should avoid.
func (s *suspects) failedOn(w work) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.failed[w]))
}

func (s *suspects) noteFailure(w work, cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.failed, func(_ work, cards map[string]time.Time) bool {
		maps.DeleteFunc(cards, func(_ string, at time.Time) bool { return time.Since(at) > failureMemory })
		return len(cards) == 0
	})
	for _, card := range cards {
		if s.failed[w] == nil {
			s.failed[w] = map[string]time.Time{}
		}
		s.failed[w][card] = time.Now()
	}
}

// noteSuccess counts a strike against each other card on which the work has
// failed, and reports whether one has struck out.
func (s *suspects) noteSuccess(w work, cards []string) (struckOut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, card := range cards {
		delete(s.failed[w], card)
		delete(s.strikes, card)
	}
	for card := range s.failed[w] {
		if s.strikes[card]++; s.strikes[card] >= maxStrikes {
			s.asideUntil[card], struckOut = time.Now().Add(asideFor), true
		}
	}
	delete(s.failed, w)
	return struckOut
}

// setByMiner takes the miner's list. A card that has left it, as when an operator puts it back, is back here too.
func (s *suspects) setByMiner(cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, card := range s.byMiner {
		if !slices.Contains(cards, card) {
			delete(s.asideUntil, card)
		}
	}
	s.byMiner = slices.Clone(cards)
}

// aside returns the cards that get no new task, and a warning for each that the miner does not show itself.
func (s *suspects) aside() (cards, warnings []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cards = slices.Clone(s.byMiner)
	for _, card := range slices.Sorted(maps.Keys(s.asideUntil)) {
		if until := s.asideUntil[card]; time.Now().Before(until) && !slices.Contains(s.byMiner, card) {
			cards = append(cards, card)
			warnings = append(warnings, fmt.Sprintf("%s is set aside until %s: %d tasks in a row failed on it and were then done without it",
				card, until.Format(time.TimeOnly), s.strikes[card]))
		}
	}
	return cards, warnings
}
