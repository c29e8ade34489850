package child

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/proof/sdr"
)

// labellingFile, in a Child's Dir, has the native engine's latest progress.
const labellingFile = "labelling.json"

// labellingInterval spares a small sector hundreds of writes. A 32GiB one finishes a chunk less often.
const labellingInterval = 250 * time.Millisecond

// nativeEngine is nil unless the request asks for it.
func nativeEngine(req Request, dir string) *sdr.Engine {
	if req.Passes == 0 {
		return nil
	}
	var said time.Time
	return &sdr.Engine{
		Passes: req.Passes, Parents: parents.DefaultDir(), KeepReceipts: req.KeepReceipts,
		Waiting: func(reason string) { sayWaiting(dir, reason) },
		Progress: func(p sdr.Progress) {
			if p.Done == 1 || time.Since(said) >= labellingInterval {
				said = time.Now()
				sayLabelling(dir, p)
			}
		},
	}
}

// sayLabelling may fail: the task goes on all the same.
func sayLabelling(dir string, labelling sdr.Progress) {
	path := filepath.Join(dir, labellingFile)
	encoded, err := json.Marshal(labelling)
	if err == nil && os.WriteFile(path+".new", encoded, 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
}

func readLabelling(dir string) (labelling sdr.Progress) {
	encoded, _ := os.ReadFile(filepath.Join(dir, labellingFile))
	_ = json.Unmarshal(encoded, &labelling) // most tasks have none
	labelling.Warning = oneLine(labelling.Warning)
	return labelling
}

// dismissedFile, in a Child's Dir, is empty.
const dismissedFile = "dismissed"

// Dismiss is Abort for a task that no later worker is to start again.
func (d *Detached) Dismiss() error {
	_ = os.WriteFile(filepath.Join(d.dir, dismissedFile), nil, 0o600) // a task that never began has no directory
	return d.Abort()
}

// Killed reports whether a task that is done was ended from outside: by a signal, for
// lack of memory, or with its machine. Its own failures, its time limit and Dismiss do not count.
func (d *Detached) Killed() bool {
	if _, err := os.Lstat(filepath.Join(d.dir, dismissedFile)); err == nil {
		return false
	}
	end, stored := d.ending()
	signalled := strings.HasSuffix(end.Status, "signal: killed") || strings.HasSuffix(end.Status, "signal: terminated")
	return !stored || end.Interrupted || end.OutOfMemory || signalled && end.OverLimit == 0
}

// Reset lets another task be detached in the directory of one that is done.
func (d *Detached) Reset() error {
	if err := d.sweep(); err != nil {
		return err
	}
	for _, name := range []string{aliveFIFO, abortFIFO, waitingFile, labellingFile, tempDir} {
		if err := os.RemoveAll(filepath.Join(d.dir, name)); err != nil {
			return err
		}
	}
	return nil
}
