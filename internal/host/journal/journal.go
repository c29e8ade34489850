package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// A journal keeps a directory for each call, until its result is acknowledged.
type journal string

const (
	recordFile = "call.json"
	scratchDir = "scratch"
)

// A record is a call on disk. Result is nil while it runs.
type record struct {
	ID     storiface.CallID
	Method Method
	Task   storiface.TaskType
	// Keyed is set if the miner chose the ID, and so may send it again.
	Keyed   bool      `json:",omitempty"`
	Started time.Time `json:",omitzero"`
	// Checkpoint is what a later process needs to carry the work on.
	Checkpoint json.RawMessage `json:",omitempty"`
	Result     *Result
}

func (j journal) dir(id storiface.CallID) string { return filepath.Join(string(j), id.ID.String()) }

func (j journal) scratch(id storiface.CallID) string { return filepath.Join(j.dir(id), scratchDir) }

func (j journal) write(r record) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(j.scratch(r.ID), 0o700); err != nil {
		return err
	}
	// The temporary file goes with the call, whatever instant the process is killed at.
	if err := renameio.WriteFile(filepath.Join(j.dir(r.ID), recordFile), encoded, 0o600, renameio.WithTempDir(j.dir(r.ID))); err != nil {
		return err
	}
	return errors.Join(paths.Sync(j.dir(r.ID)), paths.Sync(string(j)))
}

// forget deletes the record first, so that no call is ever resumed from a part of its directory.
func (j journal) forget(id storiface.CallID) error {
	if err := os.Remove(filepath.Join(j.dir(id), recordFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(j.dir(id))
}

func (j journal) callDirs() ([]string, error) {
	entries, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var dirs []string
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(string(j), entry.Name()))
	}
	return dirs, err
}

func (j journal) read() ([]record, error) {
	dirs, err := j.callDirs()
	if err != nil {
		return nil, err
	}
	var records []record
	for _, dir := range dirs {
		var r record
		encoded, err := os.ReadFile(filepath.Join(dir, recordFile))
		if err == nil {
			err = json.Unmarshal(encoded, &r)
		}
		if err == nil && (j.dir(r.ID) != dir || !r.Method.known()) {
			err = errors.New("it is another call's record, or that of a later version")
		}
		if err == nil {
			records = append(records, r)
			continue
		}
		// Nobody would ever collect this call's child, or keep a second writer from its files.
		if err := abortChild(filepath.Join(dir, scratchDir)); err != nil {
			return nil, err
		}
		if errors.Is(err, fs.ErrNotExist) { // half made, or half forgotten
			err = os.RemoveAll(dir)
			if err == nil {
				continue
			}
		}
		// The miner gives the call up by itself, and that is no reason to keep the whole box idle.
		log.Warnw("skipping a call that cannot be read", "dir", dir, "error", err)
	}
	return records, nil
}

func abortChild(scratch string) error {
	task := child.Adopt(scratch)
	defer task.Close()
	return task.Dismiss()
}

// CountChildren tells how many of the calls in dir have a running child.
func CountChildren(dir string) (running int, err error) {
	dirs, err := journal(dir).callDirs()
	for _, call := range dirs {
		if child.Running(filepath.Join(call, scratchDir)) {
			running++
		}
	}
	return running, err
}

// AbortChildren ends the children of the calls in dir. The next Runner hands
// those calls back as interrupted, and keeps the results that were finished.
func AbortChildren(dir string) error {
	dirs, err := journal(dir).callDirs()
	var aborts errgroup.Group
	for _, call := range dirs {
		aborts.Go(func() error { return abortChild(filepath.Join(call, scratchDir)) })
	}
	return errors.Join(err, aborts.Wait())
}
