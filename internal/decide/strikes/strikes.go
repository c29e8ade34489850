// Package strikes tells a bad box or GPU from a bad sector.
//
// A failure alone says nothing: the sector may be at fault. It becomes a strike
// against the suspect on which it happened only once the same work has been done
// without that suspect. A suspect with Limit strikes in a row is set aside for AsideFor.
//
// The miner applies this rule to its workers, and a worker under a stock miner to its own GPUs.
package strikes

import (
	"maps"
	"slices"
	"time"
)

const (
	// Limit is how many strikes in a row set a suspect aside.
	Limit = 3
	// AsideFor lets a suspect that has been mended come back without an operator.
	// One more strike then sets it aside again.
	AsideFor = time.Hour
	// Memory is how long a failure is remembered while its work is not done.
	Memory = 48 * time.Hour
)

// A Tally holds the failures of work that is not done yet, and each suspect's strikes.
// Work names one task of one sector, over all of its attempts. It is not safe for concurrent use.
type Tally[Work, Suspect comparable] struct {
	failures map[Work][]failure[Suspect]
	records  map[Suspect]Record
}

// A failure is the latest of one work on one suspect.
type failure[Suspect any] struct {
	suspect Suspect
	at      time.Time
	excused bool
}

// A Record is a suspect's strikes in a row, and the time of the last.
type Record struct {
	Count int
	Last  time.Time
}

// New returns an empty Tally.
func New[Work, Suspect comparable]() *Tally[Work, Suspect] {
	return &Tally[Work, Suspect]{failures: map[Work][]failure[Suspect]{}, records: map[Suspect]Record{}}
}

// NoteFailure remembers where work has failed. An excused failure has a known
// cause elsewhere, such as a full disk, and never becomes a strike.
func (t *Tally[Work, Suspect]) NoteFailure(now time.Time, work Work, suspects []Suspect, excused bool) {
	t.dropFailures(func(other Work, f failure[Suspect]) bool {
		return now.Sub(f.at) > Memory || other == work && slices.Contains(suspects, f.suspect)
	})
	for _, suspect := range suspects {
		t.failures[work] = append(t.failures[work], failure[Suspect]{suspect, now, excused})
	}
}

// FailedOn lists where work has failed, in the order of the failures.
func (t *Tally[Work, Suspect]) FailedOn(work Work) (suspects []Suspect) {
	for _, f := range t.failures[work] {
		suspects = append(suspects, f.suspect)
	}
	return suspects
}

// NoteSuccess turns the work's failures into strikes, except against the suspects that
// may have taken part in the success. It returns those that are now to be set aside.
func (t *Tally[Work, Suspect]) NoteSuccess(now time.Time, work Work, tookPart func(Suspect) bool) (struckOut []Suspect) {
	for _, f := range t.failures[work] {
		if f.excused || tookPart(f.suspect) {
			continue
		}
		record := Record{Count: t.records[f.suspect].Count + 1, Last: now}
		t.records[f.suspect] = record
		if record.Count >= Limit {
			struckOut = append(struckOut, f.suspect)
		}
	}
	delete(t.failures, work)
	return struckOut
}

// Of returns a suspect's strikes.
func (t *Tally[Work, Suspect]) Of(suspect Suspect) Record { return t.records[suspect] }

// Clear wipes the strikes of suspects that have been seen to work.
func (t *Tally[Work, Suspect]) Clear(suspects ...Suspect) {
	for _, suspect := range suspects {
		delete(t.records, suspect)
	}
}

// Pardon wipes the strikes of the suspects that match, and their failures too.
func (t *Tally[Work, Suspect]) Pardon(matches func(Suspect) bool) {
	maps.DeleteFunc(t.records, func(suspect Suspect, _ Record) bool { return matches(suspect) })
	t.dropFailures(func(_ Work, f failure[Suspect]) bool { return matches(f.suspect) })
}

func (t *Tally[Work, Suspect]) dropFailures(matches func(Work, failure[Suspect]) bool) {
	for work, failures := range t.failures {
		t.failures[work] = slices.DeleteFunc(failures, func(f failure[Suspect]) bool { return matches(work, f) })
		if len(t.failures[work]) == 0 {
			delete(t.failures, work)
		}
	}
}
