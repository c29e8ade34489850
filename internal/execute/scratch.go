package execute

import (
	"os"
	"path/filepath"
)

// A Scratch holds the directories of children that do not outlive their daemon.
type Scratch string

// OpenScratch makes dir, and clears away what a killed daemon left there.
func OpenScratch(dir string) (Scratch, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		left := filepath.Join(dir, entry.Name())
		if KillLeftover(left) == nil {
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
	if dir, err = os.MkdirTemp(parent, "sealyard-task-"); err != nil {
		dir, err = os.MkdirTemp("", "sealyard-task-")
	}
	return dir, func() { _ = os.RemoveAll(dir) }, err
}
