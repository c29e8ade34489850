package sector

import (
	"maps"

	"github.com/sealyard/sealyard/storiface"
)

// Operators move sealed sectors by hand, so a stored file that appears on another
// path is listed at once, for PoSt. It may as well be another miner's sector of the
// same number. Which it is matters only to the commands that could delete it.

// identifyCopies is the stage that makes a location of each listed copy that is the sector's
// own, and marks those that are foreign. One that cannot be told stays listed, and neither.
func (c *command) identifyCopies() error {
	s := c.sector
	if c.askedAt != s.record.Step {
		c.forget() // what was seen no longer tells
		c.askedAt = s.record.Step
	}
	if s.record.Step == StepSealed {
		if err := c.reviewForeign(); err != nil {
			return err
		}
	}
	var own, foreign []fileCopy
	for _, listed := range s.listed(AllFiles) {
		if s.record.IsLocation(listed.path, listed.file) {
			continue
		}
		switch isOwn, isForeign := c.identifyCopy(listed); {
		case isOwn:
			own = append(own, listed)
		case isForeign:
			foreign = append(foreign, listed)
		}
	}
	if c.waits() {
		return errPending
	}
	for _, found := range own {
		s.edit(func(next *Record) { next.addStoredLocation(found.file, found.path) })
		s.list(found.path, found.file, true)
	}
	for _, found := range foreign {
		s.markForeign(found.path, found.file)
	}
	return nil
}

// A review is the machine's own command to run reviewForeign. It finds the end of a move by hand whose beginning looked foreign.
type review struct{}

func (review) carryOut(c *command) error { return c.onFiles(c.reviewForeign) }

// reviewLater is for news of some files, which matters if they are stored and have foreign namesakes.
func (s *state) reviewLater(files storiface.SectorFileType) {
	var foreign storiface.SectorFileType
	for _, onPath := range s.record.Custody.Foreign {
		foreign |= onPath
	}
	if foreign&files&s.record.Pinned() == noFiles {
		return
	}
	for _, c := range s.commands {
		if _, ok := c.order.(review); ok && !c.done {
			c.reset() // what it has seen is old
			return
		}
	}
	s.commands, s.changed = append(s.commands, &command{procedure: s.newProcedure(ForCleanUp), order: review{}}), true
}

// reviewForeign forgets the foreign files of a sealed sector that are gone, and those whose name one of its own has taken.
func (q *inquiry) reviewForeign() error {
	s, next := q.sector, *q.sector.record
	if err := q.checkForeignGone(&next); err != nil {
		return err
	}
	if !maps.Equal(next.Custody.Foreign, s.record.Custody.Foreign) {
		s.commit(next)
	}
	for _, id := range next.foreignPaths() {
		for _, file := range (next.Custody.Foreign[id] & next.Stored).Each() {
			if have, _ := q.lookAtLocations(file); have != nil || !s.isAttached(id) {
				continue
			}
			if read := q.look(id, file, Checksum); read.Err == nil && read.Checksum == next.Checksums[file] {
				q.adopt(id, file)
			}
		}
	}
	return nil
}

// identifyCopy reads as little as it can: a finalized cache is 450 times smaller
// than its replica, and speaks for the other files on its path.
func (q *inquiry) identifyCopy(c fileCopy) (own, foreign bool) {
	s, r := q.sector, q.sector.record
	if !r.Stored.Has(c.file) {
		return false, true
	}
	witness, byCache := c.file, s.isListed(c.path, cache) && r.Checksums[cache] != ""
	if byCache {
		witness = cache
	}
	_, lack := q.lookAtLocations(witness)
	originalGone := len(lack) == len(r.Locations[witness])
	if !byCache && lack != nil && originalGone {
		return true, false // it was moved here
	}
	want := r.Checksums[witness]
	if want == "" {
		return false, false
	}
	read := q.look(c.path, witness, Checksum)
	// Once the original is gone, a copy that differs may be all that is left of the sector.
	return read.Err == nil && read.Checksum == want, read.Err == nil && read.Checksum != want && !originalGone
}

// adopt has a leftover or a foreign file count that has matched a stored file's checksum, and reports whether it does now.
func (q *inquiry) adopt(id storiface.PathID, file storiface.SectorFileType) bool {
	s := q.sector
	_, lack := q.lookAtLocations(file)
	if q.waits() || s.isBeingDeleted(id, file) || !s.record.Pinned().Has(file) {
		return false
	}
	s.edit(func(next *Record) { next.addStoredLocation(file, id) })
	for _, old := range lack {
		s.unlist(old, file)
	}
	s.list(id, file, true)
	s.log(Info, "a stored file was found on another path, and counts there", "file", file.String(), "path", id)
	return true
}
