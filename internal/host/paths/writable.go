package paths

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// avoidTime is how long a path gets no new files after it has refused one.
const avoidTime = 5 * time.Minute

// A writeFailure is a write that a path refused, although its permissions allow it.
type writeFailure struct {
	err error
	at  time.Time
}

// CheckWritable fails if this process could not create the files that a path is meant for. A full disk passes.
func CheckWritable(dir string, config storiface.PathConfig) error {
	const ofEverySector = storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache
	filter := storiface.PathConfig{AllowTypes: config.AllowTypes, DenyTypes: config.DenyTypes}
	for _, fileType := range storiface.FTAll.Each() {
		if !filter.Allows(fileType, 0) {
			continue
		}
		typeDir := filepath.Join(dir, fileType.String())
		needed := []string{typeDir, filepath.Join(typeDir, sectorfile.StagingDir)}
		if ofEverySector.Has(fileType) && absent(typeDir) {
			needed = []string{dir}
		}
		for _, name := range needed {
			// The slash makes a plain file in a directory's place an error.
			err := unix.Access(name+"/", unix.W_OK|unix.X_OK)
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("%s cannot be written: %w", name, err)
			}
		}
	}
	return nil
}

// checkWritable passes for a path that is attached only to be read.
func (p *localPath) checkWritable() error {
	config := p.config()
	if !config.CanSeal && !config.CanStore {
		return nil
	}
	if last := p.writeFailure.Load(); last != nil && time.Since(last.at) < avoidTime {
		return last.err
	}
	return CheckWritable(p.dir, config)
}

// makeDir makes a directory for new files. If the path refuses, the next attempt goes to another.
func (p *localPath) makeDir(name string, mode os.FileMode) error {
	err := os.MkdirAll(name, mode)
	if err == nil || sectorfile.IsFull(err) {
		return err
	}
	if away := p.checkMounted(); away != nil {
		return away
	}
	fault := pathFault{fmt.Errorf("%s cannot be written: %w", p.dir, err)}
	// A directory that vanished meanwhile says nothing about the next one.
	if !errors.Is(err, os.ErrNotExist) {
		p.writeFailure.Store(&writeFailure{fault, time.Now()})
	}
	return fault
}
