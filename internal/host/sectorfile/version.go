package sectorfile

import (
	"errors"
	"os"
	"syscall"
)

// A Version tells a cache from any later one under its name, and from itself once an entry
// has come or gone. It is the directory's time of change, which is the same on every host
// of a network mount, and which no program can set.
type Version int64

// OpenCache opens a cache's directory. Opening makes NFS ask the server, which a stat does not.
func OpenCache(name string) (*os.File, Version, error) {
	dir, err := os.Open(name)
	if err != nil {
		return nil, 0, err
	}
	info, err := dir.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, dir.Close())
	}
	return dir, Version(info.Sys().(*syscall.Stat_t).Ctim.Nano()), nil
}
