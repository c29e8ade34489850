package sectorfile

import (
	"context"
	"slices"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Locks is a table of locks on sector files: readers share, a writer excludes, and a
// request takes all of its files together. The zero value is ready for use.
type Locks struct {
	mu      sync.Mutex
	sectors map[abi.SectorID]*sectorLock
}

type sectorLock struct {
	storiface.SectorLock
	// released is closed and replaced whenever a holder lets go.
	released chan struct{}
}

// Lock waits until it can take all of the files together. unlock may be called more than once.
func (t *Locks) Lock(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) (unlock func(), err error) {
	if err := CheckTypes(read | write); err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		unlock, released := t.Try(sector, read, write)
		if unlock != nil {
			return unlock, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// Try takes the lock, or returns a channel that is closed when it may be free.
func (t *Locks) Try(sector abi.SectorID, read, write storiface.SectorFileType) (unlock func(), released <-chan struct{}) {
	if read|write == storiface.FTNone {
		return func() {}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.sectors[sector]
	if held == nil {
		held = &sectorLock{SectorLock: storiface.SectorLock{Sector: sector}, released: make(chan struct{})}
		if t.sectors == nil {
			t.sectors = map[abi.SectorID]*sectorLock{}
		}
		t.sectors[sector] = held
	}
	if readers, writers := typesHeld(held.Read), typesHeld(held.Write); writers.Has(read|write) || readers.Has(write) {
		return nil, held.released
	}
	count(&held.Read, read, 1)
	count(&held.Write, write, 1)
	return sync.OnceFunc(func() { t.release(held, read, write) }), nil
}

func (t *Locks) release(held *sectorLock, read, write storiface.SectorFileType) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count(&held.Read, read, -1)
	count(&held.Write, write, -1)
	close(held.released)
	held.released = make(chan struct{})
	if typesHeld(held.Read)|typesHeld(held.Write) == storiface.FTNone {
		delete(t.sectors, held.Sector)
	}
}

// List gives the locks that are held, by sector.
func (t *Locks) List() storiface.SectorLocks {
	t.mu.Lock()
	defer t.mu.Unlock()
	locks := make([]storiface.SectorLock, 0, len(t.sectors))
	for _, held := range t.sectors {
		locks = append(locks, held.SectorLock)
	}
	slices.SortFunc(locks, func(a, b storiface.SectorLock) int { return CompareSectors(a.Sector, b.Sector) })
	return storiface.SectorLocks{Locks: locks}
}

func count(holders *[storiface.FileTypeCount]uint, types storiface.SectorFileType, change int) {
	for bit := range holders {
		if types.Has(1 << bit) {
			holders[bit] = uint(int(holders[bit]) + change)
		}
	}
}

func typesHeld(holders [storiface.FileTypeCount]uint) (types storiface.SectorFileType) {
	for bit, n := range holders {
		if n > 0 {
			types |= 1 << bit
		}
	}
	return types
}
