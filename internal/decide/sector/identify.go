package sector

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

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
		if _, err := c.reviewForeign(); err != nil {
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

// checkIdentified comes before a flow. That would unlist a copy that identifyCopies could not tell, and PoSt may have no other.
func (s *state) checkIdentified() error {
	r := s.record
	for _, c := range s.listed(r.Stored) {
		if !slices.ContainsFunc(s.listed(c.file), func(other fileCopy) bool { return r.IsLocation(other.path, other.file) }) {
			return fmt.Errorf("the only %s file of sector %d is on path %s now, and has not matched its checksum there: `miner sectors check %[2]d` says more", c.file, r.Number, c.path)
		}
	}
	return nil
}

// setUnidentifiedApart has the copies count as foreign that neither identifyCopies nor a survey has told, before tasks or deletions could touch them.
func (s *state) setUnidentifiedApart(next *Record) {
	for _, c := range s.copies {
		if !s.record.IsLocation(c.path, c.file) && (c.leftover == nil || s.record.leftClean(c.path)) {
			next.setForeign(c.path, next.Custody.Foreign[c.path]|c.file)
		}
	}
}

// A review is the machine's own command to run reviewForeign. It finds the end of a move by hand whose beginning looked foreign.
type review struct {
	// A review that could not read a file is repeated at retryAt, after a pause that doubles.
	pause   time.Duration
	retryAt time.Time
}

func (o *review) carryOut(c *command) error {
	s := c.sector
	if !s.reached(o.retryAt) {
		return errPending
	}
	unread := false
	if err := c.onFiles(func() (err error) { unread, err = c.reviewForeign(); return err }); err != nil || !unread {
		return err
	}
	c.reset()
	o.pause = min(max(2*o.pause, s.m.config.RetryInterval), rereadPause)
	o.retryAt = s.m.now.Add(o.pause)
	s.reached(o.retryAt)
	return errPending
}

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
		if earlier, ok := c.order.(*review); ok && !c.done {
			c.reset() // what it has seen is old
			*earlier, s.changed = review{}, true
			return
		}
	}
	s.commands, s.changed = append(s.commands, &command{procedure: s.newProcedure(ForCleanUp), order: &review{}}), true
}

// reviewForeign forgets the foreign files of a sealed sector that are gone, and those whose name one of its own has taken.
// It reports whether one that might replace a missing file could not be read.
func (q *inquiry) reviewForeign() (unread bool, err error) {
	s, next := q.sector, *q.sector.record
	if err := q.checkForeignGone(&next); err != nil {
		return false, err
	}
	if !maps.Equal(next.Custody.Foreign, s.record.Custody.Foreign) {
		s.commit(next)
	}
	for _, id := range next.foreignPaths() {
		for _, file := range (next.Custody.Foreign[id] & next.Stored).Each() {
			have, lack := q.lookAtLocations(file)
			if slices.ContainsFunc(have, s.isLongTerm) || !s.isAttached(id) {
				continue
			}
			// One in scratch space does not stand in for a copy that is only out of reach.
			if !s.isLongTerm(id) && len(have)+len(lack) < len(next.Locations[file]) {
				continue
			}
			read := q.look(id, file, Checksum)
			if read.Err == nil && read.Checksum == next.Checksums[file] {
				q.adopt(id, file)
			}
			unread = unread || (read.Err != nil && !isMissing(read.Err) && !errors.Is(read.Err, ErrRefused))
		}
	}
	return unread, nil
}

// identifyCopy takes a copy for the sector's own only if it matches its checksum. A finalized
// cache is 450 times smaller than its replica, so another miner's sector is told by that.
func (q *inquiry) identifyCopy(c fileCopy) (own, foreign bool) {
	s, r := q.sector, q.sector.record
	if !r.Stored.Has(c.file) {
		return false, true
	}
	if c.file != cache && s.isListed(c.path, cache) && !r.IsLocation(c.path, cache) {
		if _, foreign := q.identifyCopy(fileCopy{path: c.path, file: cache}); foreign {
			return false, true
		}
	}
	_, lack := q.lookAtLocations(c.file)
	originalGone, want := len(lack) == len(r.Locations[c.file]), r.Checksums[c.file]
	if want == "" {
		return lack != nil && originalGone, false // it was moved here, for all that can be known
	}
	read := q.look(c.path, c.file, Checksum)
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
