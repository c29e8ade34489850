package params

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"

	"github.com/sealyard/sealyard/internal/osfile"
)

const (
	lockName       = "generate.lock"
	lockRetry      = 200 * time.Millisecond
	stagingPattern = ".generating-*"
)

func (s supply) generateSet(ctx context.Context, circuit Circuit, size abi.SectorSize, use Use, progress io.Writer) (Set, error) {
	c, err := s.manifest.subject(circuit, size)
	if err != nil {
		return Set{}, err
	}
	if size > largestInsecure {
		return Set{}, fmt.Errorf("%w: run %s", errInsecureTooLarge, c.command("fetch", use))
	}
	dir, err := c.dirToGenerateIn()
	if err != nil {
		return Set{}, err
	}
	if set, err := c.inspect(dir, use); err == nil {
		return set, nil
	}

	if err := markInsecure(dir); err != nil {
		return Set{}, fmt.Errorf("prepare the directory for insecure parameters: %w", err)
	}
	lock, err := lockDir(ctx, dir, progress)
	if err != nil {
		return Set{}, err
	}
	defer lock.Close()
	if set, err := c.inspect(dir, use); err == nil {
		return set, nil // the lock's last holder made it
	}

	_, _ = fmt.Fprintf(progress, "Generating the insecure %s for %s sectors in %s\n", circuit.Describe(use), size.ShortString(), dir)
	if err := s.generateFiles(ctx, c, use, dir); err != nil {
		return Set{}, fmt.Errorf("generate the %s: %w", circuit.Describe(use), err)
	}
	return c.inspect(dir, use)
}

// dirToGenerateIn is the insecure directory, provided that nothing official is at risk there.
func (c subject) dirToGenerateIn() (string, error) {
	dir, err := insecureDir()
	if err != nil {
		return "", err
	}
	official, err := officialDir()
	if err != nil {
		return "", err
	}
	present, err := c.inspect(dir, Verifying)
	holdsOfficialKey := err == nil && !present.Insecure
	isDir := func(other string) bool { return dir == other || osfile.Same(dir, other) } // neither need exist yet
	if holdsOfficialKey || isDir(official) || isDir(defaultOfficialDir) {
		return "", fmt.Errorf("%s is for official parameters: set %s to another directory", dir, insecureDirEnv)
	}
	return dir, nil
}

func lockDir(ctx context.Context, dir string, progress io.Writer) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, lockName))
	held, err := lock.TryLock()
	if err == nil && !held {
		_, _ = fmt.Fprintf(progress, "Waiting for another process that is generating parameters in %s\n", dir)
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

// generateFiles works in a staging directory, because the proofs library trusts
// any file that has the right name. The caller holds the lock.
func (s supply) generateFiles(ctx context.Context, c subject, use Use, dir string) error {
	removeStaging(dir) // of runs that were killed
	defer removeStaging(dir)
	staging, err := os.MkdirTemp(dir, stagingPattern)
	if err != nil {
		return err
	}

	var paramsPath string
	if use == Proving {
		paramsPath = filepath.Join(staging, c.paramsName)
	}
	done := make(chan error, 1)
	go func() { done <- s.generate(string(c.circuit), c.size, filepath.Join(staging, c.keyName), paramsPath) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return err
		}
	}

	for _, name := range c.files(use) {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// removeStaging ignores errors: what stays only takes space, until the next run.
func removeStaging(dir string) {
	names, _ := fs.Glob(os.DirFS(dir), stagingPattern)
	for _, name := range names {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
}
