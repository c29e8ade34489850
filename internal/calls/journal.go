package calls

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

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
	Result *Result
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
	return renameio.WriteFile(filepath.Join(j.dir(r.ID), recordFile), encoded, 0o600)
}

func (j journal) forget(id storiface.CallID) error { return os.RemoveAll(j.dir(id)) }

func (j journal) read() ([]record, error) {
	entries, err := os.ReadDir(string(j))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []record
	for _, entry := range entries {
		dir := filepath.Join(string(j), entry.Name())
		var r record
		encoded, err := os.ReadFile(filepath.Join(dir, recordFile))
		if errors.Is(err, fs.ErrNotExist) { // half made, or half forgotten
			if err = os.RemoveAll(dir); err == nil {
				continue
			}
		}
		if err == nil {
			err = json.Unmarshal(encoded, &r)
		}
		if err != nil {
			// The miner gives the call up by itself, and that is no reason to keep the whole box idle.
			log.Warnw("skipping a call that cannot be read", "dir", dir, "error", err)
			continue
		}
		records = append(records, r)
	}
	return records, nil
}
