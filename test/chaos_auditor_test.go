//go:build ffi

package test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"
)

// provingFiles are those of a cache that PoSt reads.
var provingFiles = []string{"p_aux", "sc-02-data-tree-r-last.dat"}

// rightBytes is what a sector's files must hold: what an undisturbed cluster made of the same data and ticket.
type rightBytes struct {
	// data is nil for an empty sector.
	data, unsealed, sealed []byte
	cache                  map[string][]byte
}

// An auditor reads the disks, and asks the miner nothing. It counts only files under
// Lotus's names: what lies in the trash or under a private name is not safe.
type auditor struct {
	staging string
	right   map[abi.SectorNumber]rightBytes

	// mu is also held while the test itself moves files.
	mu    sync.Mutex
	disks []string
	// acknowledged has the sectors that must be recoverable, and whether each has been called Sealed.
	acknowledged map[abi.SectorNumber]bool
	foreign      map[string][]byte
	audits       int
}

func sectorName(number abi.SectorNumber) string { return fmt.Sprint("s-t01000-", number) }

func holds(name string, want []byte) bool {
	got, err := os.ReadFile(name)
	return err == nil && bytes.Equal(got, want)
}

func (a *auditor) someDiskHolds(name string, want []byte) bool {
	return slices.ContainsFunc(a.disks, func(disk string) bool { return holds(filepath.Join(disk, name), want) })
}

func (a *auditor) hasReplica(number abi.SectorNumber) bool {
	right, name := a.right[number], sectorName(number)
	return a.someDiskHolds("sealed/"+name, right.sealed) && !slices.ContainsFunc(provingFiles, func(file string) bool {
		return !a.someDiskHolds("cache/"+name+"/"+file, right.cache[file])
	})
}

func (a *auditor) hasData(number abi.SectorNumber) bool {
	right, name := a.right[number], sectorName(number)
	return right.data == nil || holds(filepath.Join(a.staging, number.String(), "piece-at-0"), right.data) ||
		a.someDiskHolds("unsealed/"+name, right.unsealed) || a.someDiskHolds("sealed/"+name, right.sealed)
}

// audit lists what is lost. A file that moves while the disks are read can be missed once, so it looks again.
func (a *auditor) audit() (lost []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.audits++
	found := func(look func(abi.SectorNumber) bool, number abi.SectorNumber) bool {
		for range 3 {
			if look(number) {
				return true
			}
		}
		return false
	}
	for _, number := range slices.Sorted(maps.Keys(a.acknowledged)) {
		if a.acknowledged[number] {
			if !found(a.hasReplica, number) { // from which its data can be had too
				lost = append(lost, fmt.Sprintf("sector %d is Sealed, and no disk has its replica with the right bytes", number))
			}
		} else if !found(a.hasData, number) {
			lost = append(lost, fmt.Sprintf("the data of sector %d is on no disk", number))
		}
	}
	for name, content := range a.foreign {
		if !holds(name, content) {
			lost = append(lost, fmt.Sprintf("the foreign file %s has changed or gone", name))
		}
	}
	return lost
}

// locked runs a change to what the auditor expects, or to the disks, between two audits.
func (a *auditor) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}
