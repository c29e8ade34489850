package sector

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// ScanPatience is how long a new sector waits for a path to declare its files.
	ScanPatience = 30 * time.Second
	// pathSilence is how long a path may go without a report, and still count as being scanned.
	pathSilence = 50 * time.Second
	// MaxCount is how many sectors can be added at once.
	MaxCount = 100_000
)

// Reserve sets numbers aside for new sectors, until Added or Unreserve. It is answered in Reply.Numbers.
// They are consecutive from First, or those of Among that are free, or else the next free ones.
type Reserve struct {
	ID    CommandID
	Count int
	First *abi.SectorNumber
	Among []abi.SectorNumber
	// Importing is for the one number First, whose files are on the paths.
	Importing bool
}

// Unreserve gives back numbers that have not been used.
type Unreserve struct{ Numbers []abi.SectorNumber }

// Added starts sectors that have been stored under reserved numbers. One that is sealed has been imported.
// It is answered with a Reply.
type Added struct {
	ID      CommandID
	Records []Record
}

// numbers has what the machine must know to give out a sector number that no path has files for.
type numbers struct {
	highest  abi.SectorNumber
	reserved map[abi.SectorNumber]bool
	// unknown has the listed files of this actor's sectors that the database lacks.
	unknown map[abi.SectorNumber]map[storiface.PathID]storiface.SectorFileType
	// highestOn has the highest such number that each path has held. While the path
	// is out of reach, any number up to that one may be taken there.
	highestOn map[storiface.PathID]abi.SectorNumber
	unsaved   map[storiface.PathID]bool
	waiting   []reservation
}

type reservation struct {
	Reserve
	deadline time.Time
}

func newNumbers(stored []ForeignNumber) numbers {
	n := numbers{
		reserved: map[abi.SectorNumber]bool{}, unknown: map[abi.SectorNumber]map[storiface.PathID]storiface.SectorFileType{},
		highestOn: map[storiface.PathID]abi.SectorNumber{}, unsaved: map[storiface.PathID]bool{},
	}
	for _, row := range stored {
		n.highestOn[row.Path] = row.Highest
	}
	return n
}

func (n *numbers) noteDeclared(number abi.SectorNumber, id storiface.PathID, files storiface.SectorFileType) {
	n.unknown[number] = withEntry(n.unknown[number], id, n.unknown[number][id]|files)
	if number > n.highestOn[id] && number <= abi.MaxSectorNumber {
		n.highestOn[id], n.unsaved[id] = number, true
	}
}

func (n *numbers) noteDropped(number abi.SectorNumber, id storiface.PathID, files storiface.SectorFileType) {
	n.unknown[number] = withEntry(n.unknown[number], id, n.unknown[number][id]&^files)
	if len(n.unknown[number]) == 0 {
		delete(n.unknown, number)
	}
}

func (n *numbers) forgetPath(id storiface.PathID) {
	for number := range n.unknown {
		n.noteDropped(number, id, storiface.FTAll)
	}
}

func (n *numbers) takeUnsaved() (rows []ForeignNumber) {
	for _, id := range slices.Sorted(maps.Keys(n.unsaved)) {
		rows = append(rows, ForeignNumber{id, n.highestOn[id]})
	}
	clear(n.unsaved)
	return rows
}

func (n *numbers) deadline() time.Time {
	if len(n.waiting) == 0 {
		return time.Time{}
	}
	return n.waiting[0].deadline
}

func (e Reserve) apply(m *Machine) {
	m.numbers.waiting = append(m.numbers.waiting, reservation{e, m.now.Add(ScanPatience)})
}

func (e Unreserve) apply(m *Machine) {
	for _, number := range e.Numbers {
		delete(m.numbers.reserved, number)
	}
}

func (e Added) apply(m *Machine) {
	for i := range e.Records {
		number := e.Records[i].Number
		s := m.track(&e.Records[i])
		s.show()
		if found := m.numbers.unknown[number]; s.record.InFlow() {
			// A path may have been attached since the number was given out.
			for _, id := range slices.Sorted(maps.Keys(found)) {
				s.emit(Unlist{id, s.id(), found[id]})
				s.markForeign(id, found[id])
			}
		} else {
			s.vetImported(found)
		}
		delete(m.numbers.unknown, number)
		delete(m.numbers.reserved, number)
	}
	m.decideDue()
	m.emit(Reply{Command: e.ID})
}

// giveNumbers answers the reservations, once no path is in the middle of declaring its files.
func (m *Machine) giveNumbers() {
	for n := &m.numbers; len(n.waiting) > 0; n.waiting = n.waiting[1:] {
		next := n.waiting[0]
		reply := Reply{Command: next.ID}
		switch scanning := m.pathBeingScanned(); {
		case scanning == "":
			reply.Numbers, reply.Err = m.chooseNumbers(next.Reserve)
		case m.now.Before(next.deadline):
			return
		default:
			reply.Err = fmt.Errorf("no sector number is given out until path %s has declared its files: try again, or look at its daemon's log", scanning)
		}
		for _, number := range reply.Numbers {
			n.reserved[number] = true
		}
		m.emit(reply)
	}
}

// pathBeingScanned passes over one whose host has gone silent meanwhile, which is out of reach instead.
func (m *Machine) pathBeingScanned() (first storiface.PathID) {
	for id, p := range m.paths {
		if p.attached && !p.scanned && !p.failing && m.now.Sub(p.reportedAt) <= pathSilence && (first == "" || id < first) {
			first = id
		}
	}
	return first
}

func (m *Machine) chooseNumbers(r Reserve) (chosen []abi.SectorNumber, _ error) {
	if r.Importing {
		if m.sectors[*r.First] != nil || m.numbers.reserved[*r.First] {
			return nil, fmt.Errorf("sector %d has been added meanwhile", *r.First)
		}
		return []abi.SectorNumber{*r.First}, nil
	}
	if r.Among != nil {
		chosen = slices.DeleteFunc(slices.Clone(r.Among), func(number abi.SectorNumber) bool { return m.checkUnused(number) != nil })
		return chosen[:min(len(chosen), r.Count)], nil
	}
	next := m.highestTaken() + 1
	if r.First != nil {
		next = *r.First
	} else if next > abi.MaxSectorNumber-MaxCount {
		next = 1 // someone took a number at the very top, so fill the gaps
	}
	for ; len(chosen) < r.Count; next++ {
		if next > abi.MaxSectorNumber {
			return nil, fmt.Errorf("sector number %d is above the largest, %d", next, abi.MaxSectorNumber)
		}
		if err := m.checkUnused(next); err == nil {
			chosen = append(chosen, next)
		} else if r.First != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// highestTaken includes the numbers on the paths for which the index cannot speak.
func (m *Machine) highestTaken() abi.SectorNumber {
	highest := m.numbers.highest
	for id, number := range m.numbers.highestOn {
		if !m.path(id).isReadable() {
			highest = max(highest, number)
		}
	}
	return highest
}

// checkUnused also looks at the paths, since sealing would overwrite a sector that another program left there.
func (m *Machine) checkUnused(number abi.SectorNumber) error {
	switch paths := m.numbers.unknown[number]; {
	case m.sectors[number] != nil || m.numbers.reserved[number]:
		return fmt.Errorf("sector number %d is already used", number)
	case m.config.WasLost != nil && m.config.WasLost(number):
		return fmt.Errorf("sector number %d is already used: it was given to a sector that the database has lost", number)
	case len(paths) > 0:
		return fmt.Errorf("sector number %d is already used: path %s has its files", number, slices.Min(slices.Collect(maps.Keys(paths))))
	}
	return nil
}
