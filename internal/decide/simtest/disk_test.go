package simtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	noFiles     = storiface.FTNone
	unsealed    = storiface.FTUnsealed
	sealed      = storiface.FTSealed
	cache       = storiface.FTCache
	update      = storiface.FTUpdate
	updateCache = storiface.FTUpdateCache
	replica     = sealed | cache
	updated     = update | updateCache
)

type fileKey struct {
	sector abi.SectorNumber
	file   storiface.SectorFileType
}

func (k fileKey) String() string { return fmt.Sprintf("the %s file of %d", k.file, k.sector) }

func compareKeys(a, b fileKey) int {
	return cmp.Or(cmp.Compare(a.sector, b.sector), cmp.Compare(a.file, b.file))
}

// A content is what a file holds. On a real disk, they all look alike.
type content struct {
	form form
	// source is the ticket that a replica was made with, or what an unsealed file or an update holds.
	source string
	rotten bool
}

type form string

const (
	unfinished form = "unfinished"
	plain      form = "plain"
	labelled   form = "labelled"
	torn       form = "half encoded"
	encoded    form = "encoded"
	trimmed    form = "trimmed"
)

// The sources other than tickets.
const (
	zeros    = "zeros"
	userData = "the data"
	foreign  = "another miner's"
)

func (c content) String() string {
	if c.rotten {
		return "rotten " + string(c.form) + " " + c.source
	}
	return string(c.form) + " " + c.source
}

// kept is the content without what FIN deletes.
func (c content) kept() content {
	if c.form == trimmed {
		c.form = encoded
	}
	return c
}

// An inode is a file's identity, which a delete names.
type inode struct {
	content
	// users counts the tasks that have it open, on each box.
	users map[*box]int
	// undeclared is set for one that was put there by hand, until a miner has heard of it.
	undeclared bool
}

// A disk is the directory of one path, which several boxes may mount.
type disk struct {
	*world
	config    storiface.PathConfig
	unmounted bool
	// jammed has a disk refuse new files, although its reports show nothing.
	jammed bool
	// Until unservedUntil, the miner cannot look at its files, although its hosts are alive.
	unservedUntil time.Duration
	// scanned is set once any miner has heard of all of its files.
	scanned bool
	// reportedFailing is set while its last report was a failure.
	reportedFailing bool
	files           map[fileKey]*inode
	// fences has the call that last took each file over. It stays for a file that has its name and is not declared.
	fences map[fileKey]*call
	trash  []trashed
	// staged has the copies that moves have made, before they get their names.
	staged map[fileKey]content
}

type trashed struct {
	storiface.TrashedFile
	*inode
}

var (
	errUnmounted = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "the path is not mounted"}
	errAbsent    = sector.Mark(errors.New("the file is not there"), sector.ErrMissing)
)

func (w *world) addDisk(name string, canSeal, canStore bool) *disk {
	d := &disk{world: w, files: map[fileKey]*inode{}, fences: map[fileKey]*call{}, staged: map[fileKey]content{}}
	d.config = storiface.PathConfig{ID: storiface.PathID(name), Weight: 1, CanSeal: canSeal, CanStore: canStore}
	w.disks = append(w.disks, d)
	return d
}

func (w *world) disk(id storiface.PathID) *disk {
	return w.disks[slices.IndexFunc(w.disks, func(d *disk) bool { return d.config.ID == id })]
}

func (d *disk) keys() []fileKey { return slices.SortedFunc(maps.Keys(d.files), compareKeys) }

// host returns a box that mounts the disk and can be reached, or nil.
func (d *disk) host() *box {
	if i := slices.IndexFunc(d.boxes, func(b *box) bool { return b.reachable() && slices.Contains(b.disks, d) }); i >= 0 {
		return d.boxes[i]
	}
	return nil
}

// put is the product's doing, so the checker watches it. A file that had the name is deleted.
func (d *disk) put(key fileKey, held content, by string) {
	d.remove(key, by, false)
	d.files[key] = &inode{content: held}
}

// remove is the product's doing too. What leaves a long-term path goes to its trash.
func (d *disk) remove(key fileKey, by string, skipTrash bool) {
	old := d.files[key]
	if old == nil {
		return
	}
	d.logf("%s deletes %s (%s) on %s", by, key, old.content, d.config.ID)
	if d.truth(key.sector).repeated && !d.config.CanStore {
		delete(d.files, key) // only long-term paths are searched for the finished sector
	}
	d.watch(key.sector, by, func() { delete(d.files, key) })
	if old.source == foreign {
		d.breakf("%s has deleted %s on %s, which is another miner's", by, key, d.config.ID)
	}
	if d.config.CanStore && !skipTrash {
		file := storiface.TrashedFile{Path: d.config.ID, Sector: sectorID(key.sector), Type: key.file, Deleted: d.now().Add(time.Duration(len(d.trash)))}
		d.trash = append(d.trash, trashed{file, old})
	}
}

// rewrite changes a file in place.
func (d *disk) rewrite(key fileKey, file *inode, held content, by string) {
	if file.source == foreign {
		d.breakf("%s has written to %s on %s, which is another miner's", by, key, d.config.ID)
	}
	d.watch(key.sector, by, func() { file.content = held })
}

// removeNamed is a host's part of a delete. One of ours refuses a file that is newer than the one that was seen, or in use.
func (d *disk) removeNamed(host *box, key fileKey, seen *inode, by string, skipTrash bool) error {
	switch file := d.files[key]; {
	case d.unmounted:
		return errUnmounted
	case host.stock && (d.miner == nil || !d.miner.index.lists(d, key)):
		return errors.New("a stock worker deletes only what is listed")
	case file != nil && !host.stock && (file != seen || file.users[host] > 0):
		return errors.New("the file is in use, or is a newer one")
	}
	d.remove(key, by, skipTrash || host.stock)
	return nil
}

func (d *disk) health(unscanned bool) storiface.HealthReport {
	if d.unmounted {
		return storiface.HealthReport{Err: errUnmounted.Message}
	}
	return storiface.HealthReport{Stat: storiface.FsStat{Capacity: 1 << 40, Available: 1 << 40, Unscanned: unscanned}}
}
