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

const (
	// maxStrikes is how many tasks in a row a card may fail that are then done without it.
	// This is our miner's rule, which the worker applies itself under a stock one.
	maxStrikes = 3
	// doubtFor is how long a card is passed over, or set aside, before it gets another chance.
	doubtFor = time.Hour
	// A failure that has not been made good here in this time was retried elsewhere.
	failureMemory = 48 * time.Hour
)

// A work is one task of one sector, over all of its attempts.
type work struct {
	sector abi.SectorID
	task   storiface.TaskType
}

// A failure is a work's last on one card.
type failure struct {
	at time.Time
	// excused is set if the cause is known to lie elsewhere, such as in a full disk.
	excused bool
}

// A cardRecord is what stands against a card. A task that it does well wipes it.
type cardRecord struct {
	strikes                           int
	failedAt, fellBackAt, struckOutAt time.Time
}

// suspects tells a bad card from a bad sector. It is safe for concurrent use.
type suspects struct {
	mu       sync.Mutex
	failures map[work]map[string]failure
	records  map[string]cardRecord
}

func newSuspects() *suspects {
	return &suspects{failures: map[work]map[string]failure{}, records: map[string]cardRecord{}}
}

// failedOn lists the cards that a retry should avoid.
func (s *suspects) failedOn(w work) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.failures[w]))
}

func (s *suspects) noteFailure(w work, cards []string, excused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.failures, func(_ work, byCard map[string]failure) bool {
		maps.DeleteFunc(byCard, func(_ string, f failure) bool { return time.Since(f.at) > failureMemory })
		return len(byCard) == 0
	})
	for _, card := range cards {
		if s.failures[w] == nil {
			s.failures[w] = map[string]failure{}
		}
		s.failures[w][card] = failure{time.Now(), excused}
		if !excused {
			s.edit(card, func(r *cardRecord) { r.failedAt = time.Now() })
		}
	}
}

func (s *suspects) noteFallback(cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, card := range cards {
		s.edit(card, func(r *cardRecord) { r.failedAt, r.fellBackAt = time.Now(), time.Now() })
	}
}

// noteSuccess counts a strike against each other card on which the work has failed.
func (s *suspects) noteSuccess(w work, cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, card := range cards {
		delete(s.failures[w], card)
		delete(s.records, card)
	}
	for card, f := range s.failures[w] {
		if f.excused {
			continue
		}
		s.edit(card, func(r *cardRecord) {
			if r.strikes++; r.strikes >= maxStrikes {
				r.struckOutAt = time.Now()
			}
		})
	}
	delete(s.failures, w)
}

func (s *suspects) edit(card string, change func(*cardRecord)) {
	record := s.records[card]
	change(&record)
	s.records[card] = record
}

// recently lists the cards for which a time in their record is within doubtFor.
func (s *suspects) recently(when func(cardRecord) time.Time) (cards []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for card, record := range s.records {
		if time.Since(when(record)) < doubtFor {
			cards = append(cards, card)
		}
	}
	slices.Sort(cards)
	return cards
}

func (s *suspects) failed() []string {
	return s.recently(func(r cardRecord) time.Time { return r.failedAt })
}

func (s *suspects) fellBack() []string {
	return s.recently(func(r cardRecord) time.Time { return r.fellBackAt })
}

func (s *suspects) struckOut() []string {
	return s.recently(func(r cardRecord) time.Time { return r.struckOutAt })
}

// applySuspicions tells the slots which cards are set aside or in doubt, and returns
// a warning for each that no miner shows.
func (b *box) applySuspicions() (warnings []string) {
	b.applying.Lock()
	defer b.applying.Unlock()
	aside := b.asideByMiner
	if b.miner.stock.Load() {
		aside = b.suspects.struckOut()
		for _, card := range aside {
			warnings = append(warnings, fmt.Sprintf("%s is set aside for an hour, or until the worker restarts: %d tasks in a row failed on it and were then done without it",
				card, maxStrikes))
		}
	}
	b.slots.SetAside(aside)
	if err := b.slots.Doubt(slices.Concat(aside, b.suspects.failed())); err != nil {
		warnings = append(warnings, "cannot tell other workers on this machine of a failing GPU: "+err.Error())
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
