package pipeline

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// scanPatience is how long a new sector waits for a path to declare its files.
	scanPatience = 30 * time.Second
	scanPoll     = 50 * time.Millisecond
)

// foreignNumbers has, for each path, the highest number among the unknown sectors that it
// has held. While the path is out of reach, any number up to that one may be taken there.
type foreignNumbers struct {
	mu               sync.Mutex
	highest, unsaved map[storiface.PathID]abi.SectorNumber
}

func loadForeignNumbers(ctx context.Context, database Store) (*foreignNumbers, error) {
	stored, err := database.ForeignNumbers(ctx)
	f := &foreignNumbers{highest: map[storiface.PathID]abi.SectorNumber{}, unsaved: map[storiface.PathID]abi.SectorNumber{}}
	for _, row := range stored {
		f.highest[row.Path] = row.Highest
	}
	return f, err
}

func (f *foreignNumbers) note(id storiface.PathID, number abi.SectorNumber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if number > f.highest[id] && number <= abi.MaxSectorNumber {
		f.highest[id], f.unsaved[id] = number, number
	}
}

// save is left to the sweeps, since one scan can raise a path's number 100,000 times.
func (f *foreignNumbers) save(ctx context.Context, database Store) error {
	f.mu.Lock()
	unsaved := maps.Clone(f.unsaved)
	f.mu.Unlock()
	for id, number := range unsaved {
		if err := database.SaveForeignNumber(ctx, model.ForeignNumber{Path: id, Highest: number}); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.unsaved, func(id storiface.PathID, number abi.SectorNumber) bool { return unsaved[id] == number })
	return nil
}

// highestUnseen is the highest number on the paths for which the index cannot speak.
func (p *Pipeline) highestUnseen() (highest abi.SectorNumber) {
	f := p.foreignNumbers
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, number := range f.highest {
		if !p.Index.Readable(id) {
			highest = max(highest, number)
		}
	}
	return highest
}

// awaitScans returns once no path is in the middle of declaring its files.
func (p *Pipeline) awaitScans(ctx context.Context) error {
	for deadline := time.After(scanPatience); ; {
		id, scanning := p.Index.Scanning()
		if !scanning {
			return nil
		}
		select {
		case <-time.After(scanPoll):
		case <-deadline:
			return fmt.Errorf("no sector number is given out until path %s has declared its files: try again, or look at its host's log", id)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
