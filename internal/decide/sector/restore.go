package sector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A Trashed is a file in the trash, with the session of a worker that can reach it.
type Trashed struct {
	storiface.TrashedFile
	Session uuid.UUID
}

// Restore puts back the files that a sealed sector lacks, and the sector itself if it was
// removed. Reply.Restored lists the files. Use it through a pointer.
type Restore struct {
	// Trash has the sector's files, the oldest first.
	Trash []Trashed

	revived bool
	// chosen is the file that is being restored, if there is one. released is its old checksum, unless it counts as stored.
	chosen   *Trashed
	released string
}

func (o *Restore) carryOut(c *command) error {
	stages := []func() error{c.whenSettled(func() error { return o.revive(c.sector) })}
	for _, file := range AllFiles.Each() {
		stages = append(stages,
			c.whenSettled(func() error { return o.choose(c, file) }),
			c.whenSettled(func() error { return o.bringBack(c) }))
	}
	err := c.inTurn(stages...)
	if err == nil && c.reply.Restored == nil && !o.revived {
		return fmt.Errorf("no trash in reach has a file that sector %d lacks", c.sector.record.Number)
	}
	if r := c.sector.record; err == nil && o.revived && c.sector.lacks(r.decodable()) != noFiles {
		return fmt.Errorf("sector %d is restored, but no trash had its %s file: `miner sectors check %[1]d` says more", r.Number, c.sector.lacks(r.decodable()))
	}
	return err
}

// lacks gives those of some stored files that no path can have.
func (s *state) lacks(files storiface.SectorFileType) (lacking storiface.SectorFileType) {
	for _, file := range files.Each() {
		maybeOwn := slices.ContainsFunc(s.record.foreignPaths(), func(id storiface.PathID) bool { return s.record.isForeign(id, file) })
		if s.listed(file) == nil && s.allInReach(s.record.Locations[file]) && !maybeOwn {
			lacking |= file
		}
	}
	return lacking
}

// revive undoes the removal of a sealed sector, and refuses a sector that is being worked on.
func (o *Restore) revive(s *state) error {
	r := s.record
	switch {
	case r.Step != StepRemoved:
		return r.checkAtRest()
	case r.Custody.Removed == nil:
		return fmt.Errorf("sector %d cannot be restored: it was removed before it was sealed, or with --now", r.Number)
	case len(o.Trash)+len(s.copies)+len(r.Custody.Foreign) == 0:
		return fmt.Errorf("no trash in reach has a file of sector %d", r.Number)
	case slices.ContainsFunc(s.leftovers(AllFiles), s.mayYetBeDeleted):
		return errPending
	}
	next := *r.Custody.Removed
	next.Custody.Foreign, next.GivenUp, next.DirtyPaths = r.Custody.Foreign, r.GivenUp, union(next.DirtyPaths, r.DirtyPaths...)
	s.commit(next)
	s.log(Info, "a removed sector is restored")
	s.reviewLater(AllFiles)
	o.revived = true
	return nil
}

// choose picks a file that the sector lacks: from one of its locations if it can, and else the latest. It tells the record of the
// copy, which would otherwise be a leftover and go straight back. A released file is foreign until it has matched its old checksum.
func (o *Restore) choose(c *command, file storiface.SectorFileType) error {
	s, r := c.sector, c.sector.record
	o.chosen, o.released = nil, ""
	for i, t := range o.Trash {
		if t.Type == file && (o.chosen == nil || r.IsLocation(t.Path, file) || !r.IsLocation(o.chosen.Path, file)) {
			o.chosen = &o.Trash[i]
		}
	}
	isThere := func(listed fileCopy) bool {
		return s.inReach(listed.path) && !isMissing(c.look(listed.path, file, Size).Err)
	}
	if wanted := r.Stored.Has(file) || r.Custody.Released[file] != ""; o.chosen == nil || !wanted || (r.Stored.Has(file) && slices.ContainsFunc(s.listed(file), isThere)) {
		o.chosen = nil
		return nil
	}
	if err := r.checkAtRest(); err != nil {
		return err
	}
	if r.isForeign(o.chosen.Path, file) {
		if err := c.look(o.chosen.Path, file, Size).Err; !isMissing(err) {
			return fmt.Errorf("path %s has another file in the place of the %s file of sector %d: move that away first", o.chosen.Path, file, r.Number)
		}
	}
	s.edit(func(next *Record) {
		if next.Stored.Has(file) {
			next.addStoredLocation(file, o.chosen.Path)
		} else {
			o.released = next.Custody.Released[file]
			next.setForeign(o.chosen.Path, next.Custody.Foreign[o.chosen.Path]|file)
		}
	})
	return nil
}

func (o *Restore) bringBack(c *command) error {
	if o.chosen == nil {
		return nil
	}
	t := o.chosen
	err := c.ask(Untrash{*t}).Err
	if err == nil && o.released != "" {
		err = o.storeAgain(c)
	}
	if err != nil {
		return fmt.Errorf("restoring the %s file on path %s: %w", t.Type, t.Path, err)
	}
	c.reply.Restored = append(c.reply.Restored, t.TrashedFile)
	return nil
}

func (o *Restore) storeAgain(c *command) error {
	s, t := c.sector, o.chosen
	read := c.look(t.Path, t.Type, Checksum)
	switch {
	case read.Err != nil:
		return read.Err
	case read.Checksum != o.released:
		return errors.New("it is back on the path, but does not count, since it differs from the file that was released")
	}
	if err := s.record.checkAtRest(); err != nil {
		return err
	}
	s.edit(func(next *Record) {
		next.addStoredLocation(t.Type, t.Path)
		next.Stored, next.Checksums = next.Stored|t.Type, withEntry(next.Checksums, t.Type, read.Checksum)
	})
	s.list(t.Path, t.Type, true)
	return nil
}
