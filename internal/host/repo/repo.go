// Package repo is a daemon's directory: its lock, and the files by which clients find it.
//
// One process at a time holds a repo, together with its port. While it serves, it
// publishes its address and a token there, under the names that Lotus's commands read.
package repo

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/lan"
)

const (
	lockFile = "repo.lock"
	// Lotus's commands accept a directory as a repo only if it has this entry.
	lotusMarker = "keystore"
)

// A Repo is a directory and a port that this process holds.
type Repo struct {
	Dir      string
	Listener net.Listener
	lock     *os.File

	publishing sync.Mutex
	// retry is set while the address waits for room on the disk.
	retry *time.Timer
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

// Lock keeps daemons out of a repo that exists, for a command that works on its files.
func Lock(dir string) (unlock func(), err error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("there is no repo: %w", err)
	}
	r := &Repo{Dir: dir}
	if err := r.takeLock(); err != nil {
		r.release()
		return nil, err
	}
	return r.release, nil
}

// takeLock takes both kinds of lock, which do not see each other: Lotus's daemons use fcntl.
func (r *Repo) takeLock() (err error) {
	if r.lock != nil {
		return nil
	}
	if r.lock, err = os.OpenFile(filepath.Join(r.Dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return fmt.Errorf("locking the repo: %w", err)
	}
	err = unix.Flock(int(r.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		err = unix.FcntlFlock(r.lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return fmt.Errorf("the repo %s is locked by a daemon that is already running; stop it, or choose another with --repo", r.Dir)
	} else if err != nil {
		return fmt.Errorf("locking the repo: %w", err)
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
