//go:build ffi

package proofs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const layerPollInterval = 5 * time.Second

// parentCache is the directory in which the library keeps a graph for each
// proof type. It writes a graph in place, on first use, and trusts any file of
// the right name: one killed halfway would spoil every later sector.
//
// So a proof type's first run holds a lock, and leaves a note of the graphs
// that were there before it. Whoever finds that note deletes the others.
type parentCache string

func defaultParentCache() parentCache {
	// The library joins these two without a separator.
	fallback := cmp.Or(os.Getenv("FIL_PROOFS_CACHE_DIR"), "/var/tmp/") + "filecoin-parents"
	return parentCache(cmp.Or(os.Getenv("FIL_PROOFS_PARENT_CACHE"), fallback))
}

func (c parentCache) path(name string) string { return filepath.Join(string(c), name) }

func (c parentCache) pendingNote() string { return c.path("sealyard.pending") }

func (c parentCache) readyNote(proof abi.RegisteredSealProof) string {
	return c.path(fmt.Sprintf("sealyard-%d.ready", proof))
}

// guard calls seal, which may write the proof type's graph. Other first runs
// wait only until firstLayer appears, which shows that the graph is whole.
func (c parentCache) guard(proof abi.RegisteredSealProof, firstLayer string, seal func() error) error {
	lock, err := c.claim(proof)
	// Where we cannot write, neither can the library: someone else provides the graphs.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return seal()
	}
	if err != nil {
		return fmt.Errorf("preparing the parent cache: %w", err)
	}
	if lock == nil {
		return seal()
	}
	sealed := make(chan struct{})
	go func() {
		defer close(sealed)
		err = seal()
	}()
	if appears(firstLayer, sealed) {
		c.markReady(proof)
	}
	_ = lock.Close()
	<-sealed
	return err
}

// claim takes the lock for a first run. It returns none if the graph is ready.
func (c parentCache) claim(proof abi.RegisteredSealProof) (*flock.Flock, error) {
	if c.isReady(proof) {
		return nil, nil
	}
	if err := os.MkdirAll(string(c), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(c.path("sealyard.lock"), flock.SetPermissions(0o644))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	if c.isReady(proof) {
		return nil, lock.Close()
	}
	err := c.dropUnfinished()
	if err == nil {
		err = c.writeNote(c.pendingNote())
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func (c parentCache) isReady(proof abi.RegisteredSealProof) bool {
	noted, err := readNote(c.readyNote(proof))
	if err != nil || len(noted) == 0 {
		return false
	}
	graphs := c.graphs()
	return !slices.ContainsFunc(noted, func(stamp string) bool { return graphs[stamp] == "" })
}

// markReady may fail harmlessly: the next run is then guarded too.
func (c parentCache) markReady(proof abi.RegisteredSealProof) {
	if os.Remove(c.pendingNote()) == nil {
		_ = c.writeNote(c.readyNote(proof))
	}
}

func (c parentCache) dropUnfinished() error {
	before, err := readNote(c.pendingNote())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for stamp, name := range c.graphs() {
		if slices.Contains(before, stamp) {
			continue
		}
		if err := os.Remove(c.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// graphs maps a stamp of each graph file, which changes if it is written again, to its name.
func (c parentCache) graphs() map[string]string {
	graphs := map[string]string{}
	names, _ := fs.Glob(os.DirFS(string(c)), "v*-sdr-parent-*.cache") // fails only for a bad pattern
	for _, name := range names {
		if info, err := os.Stat(c.path(name)); err == nil {
			graphs[fmt.Sprintf("%s@%d", name, info.ModTime().UnixNano())] = name
		}
	}
	return graphs
}

func (c parentCache) writeNote(path string) error {
	stamps := strings.Join(slices.Sorted(maps.Keys(c.graphs())), "\n")
	return renameio.WriteFile(path, []byte(stamps), 0o644, renameio.WithTempDir(string(c)))
}

func readNote(path string) (stamps []string, err error) {
	note, err := os.ReadFile(path)
	return strings.Fields(string(note)), err
}

// appears waits for a file until done is closed.
func appears(path string, done <-chan struct{}) bool {
	for {
		select {
		case <-done:
			_, err := os.Stat(path)
			return err == nil
		case <-time.After(layerPollInterval):
			if _, err := os.Stat(path); err == nil {
				return true
			}
		}
	}
}
