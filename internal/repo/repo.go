// Package repo is a daemon's directory: its lock, and the files by which clients find it.
package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/lan"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	lockFile    = "repo.lock"
	addressFile = "api"
	tokenFile   = "token"
	// Lotus's commands accept a directory as a repo only if it has this entry.
	lotusMarker = "keystore"
)

// ErrNotRunning means that no daemon has published its address in a repo.
var ErrNotRunning = errors.New("no daemon is running")

// A Repo is a directory and a port that this process holds.
type Repo struct {
	Dir      string
	Listener net.Listener
	lock     *os.File
}

// Open takes a repo and a port. A new repo is created only once the port is ours.
func Open(dir, listen string) (r *Repo, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	r = &Repo{Dir: dir}
	defer func(opening *Repo) {
		if err != nil {
			opening.release()
		}
	}(r)

	// A second run usually wants the same port too, but the repo is the cause to name.
	if _, err := os.Stat(filepath.Join(dir, lockFile)); err == nil {
		if err := r.takeLock(); err != nil {
			return nil, err
		}
	}
	if r.Listener, err = lan.Listen(listen); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, lotusMarker), 0o700); err != nil {
		return nil, fmt.Errorf("creating the repo: %w", err)
	}
	if err := r.takeLock(); err != nil {
		return nil, err
	}
	return r, r.Withdraw()
}

// takeLock takes both kinds of lock, which do not see each other: Lotus's daemons use fcntl.
func (r *Repo) takeLock() (err error) {
	if r.lock != nil {
		return nil
	}
	if r.lock, err = os.OpenFile(filepath.Join(r.Dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return fmt.Errorf("locking the repo: %w", err)
	}
	if err = unix.Flock(int(r.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.FcntlFlock(r.lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return fmt.Errorf("the repo %s is locked by a daemon that is already running; stop it, or choose another with --repo", r.Dir)
	} else if err != nil {
		return fmt.Errorf("locking the repo: %w", err)
	}
	return nil
}

// Publish tells clients where the daemon serves. The address goes last, since they wait for it.
func (r *Repo) Publish(e api.Endpoint) error {
	if err := renameio.WriteFile(filepath.Join(r.Dir, tokenFile), []byte(e.Token), 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(r.Dir, addressFile), []byte(e.Address), 0o644)
}

// Withdraw tells clients that the daemon does not serve.
func (r *Repo) Withdraw() error {
	if err := os.Remove(filepath.Join(r.Dir, addressFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close withdraws the address, and gives up the port and the repo.
func (r *Repo) Close() error {
	defer r.release()
	return r.Withdraw()
}

func (r *Repo) release() {
	if r.Listener != nil {
		_ = r.Listener.Close() // its server may have closed it
	}
	_ = r.lock.Close() // it is nil if it was never taken
}

// Endpoint reads what the daemon of a repo has published.
func Endpoint(dir string) (api.Endpoint, error) {
	var parts [2]string
	for i, name := range []string{addressFile, tokenFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return api.Endpoint{}, fmt.Errorf("%w in %s", ErrNotRunning, dir)
		}
		if err != nil {
			return api.Endpoint{}, err
		}
		parts[i] = units.Trim(string(text))
	}
	e, err := api.ParseEndpoint(api.Endpoint{Address: parts[0], Token: parts[1]}.String())
	if err != nil {
		return e, fmt.Errorf("the api and token files in %s: %w", dir, err)
	}
	return e, nil
}
