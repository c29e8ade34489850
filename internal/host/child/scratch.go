package child

import (
	"os"
	"path/filepath"
	"strings"
)

// A Scratch holds the directories of children that do not outlive their daemon.
type Scratch string

// ScratchPrefix tells our directories from whatever else an operator keeps in a repo's tmp.
const ScratchPrefix = "sealyard-task-"

// OpenScratch makes dir if there is room, and clears away what a killed daemon left there.
func OpenScratch(dir string) (Scratch, error) {
	switch err := os.MkdirAll(dir, 0o700); {
	case isFull(err):
		return Scratch(dir), nil
	case err != nil:
		return "", err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		left := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ScratchPrefix) && KillLeftover(left) == nil {
			_ = os.RemoveAll(left) // it is small, and the next start tries again
		}
	}
	return Scratch(dir), err
}

// NewDir makes a directory for a Child, and a function that removes it. A full
// disk must stop neither a PoSt nor the task that would free it, so the system's
// temporary directory stands in.
func (s Scratch) NewDir() (dir string, remove func(), err error) {
	parent := string(s)
	if fullDisk([]string{filepath.Join(parent, tempDir)}) != "" {
		parent = ""
	}
	if dir, err = os.MkdirTemp(parent, ScratchPrefix); err != nil {
		dir, err = os.MkdirTemp("", ScratchPrefix)
	}
	return dir, func() { _ = os.RemoveAll(dir) }, err
}
