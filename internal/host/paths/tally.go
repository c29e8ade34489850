package paths

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// fewEntries is the size up to which a directory is measured whenever its size is asked for.
	fewEntries = 32
	// recountInterval is how soon a larger directory is listed again, for what other hosts and people have changed.
	recountInterval = time.Minute
	// longestTrust is how long an entry that has not changed for weeks goes without being measured.
	longestTrust = 24 * time.Hour
)

// A tally knows the size of a directory that grows with the number of sectors, at a
// cost that does not. This host tells it of each change, and a recount in the background finds the rest.
type tally struct {
	dir string
	// measure gives an entry's size and its time of modification, which is zero for an entry that does not count.
	measure func(name string) (int64, time.Time)

	mu      sync.Mutex
	entries map[string]tallied
	total   int64
	// complete is set once every entry has been measured.
	complete   bool
	recounting bool
	recountAt  time.Time
}

type tallied struct {
	bytes              int64
	modified, measured time.Time
}

// isStale trusts a size for a tenth of the time for which its entry had not changed.
func (e tallied) isStale() bool {
	return time.Since(e.measured) >= min(e.measured.Sub(e.modified)/10, longestTrust)
}

func newTally(dir string, measure func(name string) (int64, time.Time)) *tally {
	return &tally{dir: dir, measure: measure, entries: map[string]tallied{}}
}

// bytes is the directory's size. Until the first count of a large one is complete, that is too little.
func (t *tally) bytes() (total int64, complete bool) {
	began := time.Now()
	names, err := listNames(t.dir, fewEntries+1)
	if err == nil && len(names) <= fewEntries {
		t.count(names, began, func(tallied) bool { return true })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(names) > fewEntries && !t.recounting && !began.Before(t.recountAt) {
		t.recounting = true
		go t.recount()
	}
	// What cannot be listed cannot be counted, now or later.
	return t.total, t.complete || err != nil
}

func (t *tally) recount() {
	began := time.Now()
	if names, err := listNames(t.dir, -1); err == nil {
		t.count(names, began, tallied.isStale)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recounting, t.recountAt = false, time.Now().Add(recountInterval)
}

// count brings the tally in line with a listing, and measures the entries that are new or due.
func (t *tally) count(names []string, listedAt time.Time, due func(tallied) bool) {
	var changed []string
	listed := make(map[string]bool, len(names))
	t.mu.Lock()
	for _, name := range names {
		listed[name] = true
		if entry, known := t.entries[name]; !known || due(entry) {
			changed = append(changed, name)
		}
	}
	for name, entry := range t.entries {
		if !listed[name] && !entry.measured.After(listedAt) {
			t.total -= entry.bytes
			delete(t.entries, name)
		}
	}
	t.mu.Unlock()

	for _, name := range changed {
		t.update(name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.complete = true
}

// update measures one entry, which may have come, changed or gone.
func (t *tally) update(name string) {
	entry := tallied{measured: time.Now()}
	entry.bytes, entry.modified = t.measure(filepath.Join(t.dir, name))
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.entries[name]
	if old.measured.After(entry.measured) {
		return
	}
	t.total += entry.bytes - old.bytes
	t.entries[name] = entry
	if entry.modified.IsZero() {
		delete(t.entries, name)
	}
}

// distrust has every entry measured again, as soon as the size is asked for.
func (t *tally) distrust() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recountAt = time.Time{}
	for name, entry := range t.entries {
		entry.measured = time.Time{}
		t.entries[name] = entry
	}
}

// hasOlder reports whether an entry was last modified before a time.
func (t *tally) hasOlder(limit time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range t.entries {
		if entry.modified.Before(limit) {
			return true
		}
	}
	return false
}

// listNames gives up to limit names, or all for a negative one. A directory that does not exist has none.
func listNames(dir string, limit int) ([]string, error) {
	file, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}
