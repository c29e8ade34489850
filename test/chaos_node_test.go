//go:build ffi

package test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A node is a daemon to which things can be done.
type node struct {
	name, repo string
	shell      shell
	args       []string
	// links are its ways in and out. The miner has none of its own.
	links []*link

	// life is held while the daemon is down, and disk while its disk is full.
	life, disk sync.Mutex
	process    *process
}

// smallDisk mounts a file system for a repo, and reports whether that is allowed.
func (c *cluster) smallDisk(name string) bool {
	must(c.t, os.Mkdir(c.path(name), 0o700))
	if unix.Mount("tmpfs", c.path(name), "tmpfs", 0, "size=64m,mode=700") != nil {
		return false
	}
	c.t.Cleanup(func() { must(c.t, unix.Unmount(c.path(name), unix.MNT_DETACH)) })
	return true
}

func (n *node) start() { n.process = n.shell.start(n.name, n.args...) }

// kill leaves the daemon down until restart is called.
func (n *node) kill() (restart func()) {
	n.life.Lock()
	if !n.process.running() {
		n.shell.t.Errorf("%s ended by itself", n.name)
	}
	n.process.stop(syscall.SIGKILL)
	return func() {
		defer n.life.Unlock()
		n.start()
	}
}

// died is true of a daemon that has ended without being killed.
func (n *node) died() bool {
	n.life.Lock()
	defer n.life.Unlock()
	return !n.process.running()
}

func (n *node) cut() (heal func()) {
	healIn, healOut := n.links[0].cut(), n.links[1].cut()
	return func() {
		healIn()
		healOut()
	}
}

// fill takes all the room on the disk with the daemon's repo, journal and sectors.
func (n *node) fill() (free func()) {
	n.disk.Lock()
	name := filepath.Join(n.repo, "ballast")
	ballast, err := os.Create(name)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		n.shell.t.Errorf("filling the disk of %s: %v", n.name, err)
	}
	return func() {
		defer n.disk.Unlock()
		if err := errors.Join(ballast.Close(), os.Remove(name)); err != nil {
			n.shell.t.Error(err)
		}
	}
}
