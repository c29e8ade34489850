package sector

import (
	"cmp"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// A worker that returns after it was given up brings copies of a sector's files from an
// earlier step, which look just like the current ones. So a file's locations are stored before
// a worker touches it, and the index hears only of the copies that the record accounts for.

// A fileCopy is one of a sector's files on one path, as its host has declared it.
// Foreign files are not among them, since those are in the record.
type fileCopy struct {
	path storiface.PathID
	file storiface.SectorFileType
	// leftover is nil for a copy that is listed.
	leftover *leftover
	primary  bool
	// unfinished is set for a cache in long-term storage once it has been seen not to be finalized.
	unfinished bool
}

func (s *state) findCopy(id storiface.PathID, file storiface.SectorFileType) (at int, found bool) {
	return slices.BinarySearchFunc(s.copies, id, func(c fileCopy, id storiface.PathID) int {
		return cmp.Or(cmp.Compare(c.path, id), cmp.Compare(c.file, file))
	})
}

func (s *state) isListed(id storiface.PathID, file storiface.SectorFileType) bool {
	at, found := s.findCopy(id, file)
	return found && s.copies[at].leftover == nil
}

func (s *state) isLeftover(id storiface.PathID, file storiface.SectorFileType) bool {
	at, found := s.findCopy(id, file)
	return found && s.copies[at].leftover != nil
}

// listed and leftovers give the copies of some files, by path.
func (s *state) listed(files storiface.SectorFileType) []fileCopy {
	return s.copiesThat(func(c fileCopy) bool { return c.leftover == nil && files.Has(c.file) })
}

func (s *state) leftovers(files storiface.SectorFileType) []fileCopy {
	return s.copiesThat(func(c fileCopy) bool { return c.leftover != nil && files.Has(c.file) })
}

func (s *state) copiesThat(match func(fileCopy) bool) (found []fileCopy) {
	for _, c := range s.copies {
		if match(c) {
			found = append(found, c)
		}
	}
	return found
}

// available gives the sector's files that are in reach.
func (s *state) available() (files storiface.SectorFileType) {
	for _, c := range s.copies {
		if c.leftover == nil && s.inReach(c.path) {
			files |= c.file
		}
	}
	return files & (s.record.Stored | filesIn(s.record.Locations))
}

func (s *state) putCopy(c fileCopy) {
	c.path = s.m.path(c.path).id // so that 100,000 sectors share one string
	at, _ := s.findCopy(c.path, c.file)
	s.copies, s.changed = slices.Insert(s.copies, at, c), true
}

// forgetCopy returns the copy, which is blank if there was none.
func (s *state) forgetCopy(id storiface.PathID, file storiface.SectorFileType) (c fileCopy) {
	at, found := s.findCopy(id, file)
	if !found {
		return c
	}
	c = s.copies[at]
	if c.leftover != nil {
		c.leftover.forget()
	}
	s.copies, s.changed = slices.Delete(s.copies, at, at+1), true
	return c
}

// list puts a copy into the index. A path that has been detached declares it again when it returns.
func (s *state) list(id storiface.PathID, file storiface.SectorFileType, primary bool) {
	old := s.forgetCopy(id, file)
	// A task would fetch another copy over a stored one that is not primary.
	primary = primary || s.record.isStoredOn(id, file)
	if s.isAttached(id) {
		s.putCopy(fileCopy{path: id, file: file, primary: primary || old.primary})
		s.emit(List{id, s.id(), file, primary})
	}
}

func (s *state) unlist(id storiface.PathID, file storiface.SectorFileType) {
	if s.isListed(id, file) {
		s.forgetCopy(id, file)
		s.emit(Unlist{id, s.id(), file})
	}
}

// noteLeftover takes a copy out of the index. If it is ours, it is deleted once that is safe.
func (s *state) noteLeftover(id storiface.PathID, file storiface.SectorFileType) {
	s.unlist(id, file)
	if s.record.isOurs(id, file) && !s.isLeftover(id, file) {
		s.putCopy(fileCopy{path: id, file: file, leftover: &leftover{inquiry: inquiry{sector: s, lane: ForCleanUp}}})
	}
}

// relist makes the copies agree with a record that has changed.
func (s *state) relist() {
	r := s.record
	for _, c := range slices.Clone(s.copies) {
		switch {
		case c.leftover == nil:
			if !r.belongsInIndex(c.path, c.file, c.primary && s.isLongTerm(c.path)) {
				s.noteLeftover(c.path, c.file)
			}
		case !r.isOurs(c.path, c.file):
			s.forgetCopy(c.path, c.file)
		case r.IsLocation(c.path, c.file):
			s.list(c.path, c.file, false)
		}
	}
}

// belongsInIndex reports whether a copy may be listed. fromLongTermScan is for a primary copy on a long-term path.
func (r *Record) belongsInIndex(id storiface.PathID, file storiface.SectorFileType, fromLongTermScan bool) bool {
	switch {
	case r.isForeign(id, file):
		return !r.InFlow() && r.Stored == noFiles // where it cannot pass for the sector's
	case r.IsLocation(id, file):
		return true
	case r.Stored.Has(file):
		// Operators move stored files between paths by hand. While the sector has tasks, those
		// could read or replace another miner's file, so it must first have matched its checksum.
		return !r.InFlow() && (!r.isOurs(id, file) || (fromLongTermScan && !slices.Contains(r.DirtyPaths, id)))
	}
	return !r.InFlow() && !r.isOurs(id, file)
}

// lookAtLocations asks a file's locations whether they have it. Those that cannot tell are in neither list.
func (q *inquiry) lookAtLocations(file storiface.SectorFileType) (have, lack []storiface.PathID) {
	s := q.sector
	for _, id := range s.record.Locations[file] {
		if !s.inReach(id) {
			continue
		}
		if s.needsListing(id, file) {
			lack = append(lack, id) // a stock worker knows of nothing but the index
			continue
		}
		if err := q.look(id, file, Size).Err; err == nil {
			have = append(have, id)
		} else if isMissing(err) {
			lack = append(lack, id)
		}
	}
	return have, lack
}
