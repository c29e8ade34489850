package sector

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// A file under a sector's name need not be this sector's: a path may come from
// another miner, or the database may be older than the disks. Such a file is
// foreign. It is stored as that, never listed for the sector, and never deleted.

// yieldsToForeign reports whether a foreign file stops a sector: one that is not
// sealed yet would take its name. After the hand-over the file may be lotus-miner's copy.
func (r *Record) yieldsToForeign() bool {
	return r.InFlow() && r.Stored == noFiles && (r.Chain == nil || r.Chain.Offered == "")
}

func (r *Record) foreignReason(id storiface.PathID) string {
	return fmt.Sprintf("path %s holds files of another sector %d, or of this one from after the database was last written: "+
		"move them off the path and run `miner sectors retry %[2]d`, or run `miner sectors remove %[2]d`, which leaves them", id, r.Number)
}

func (r *Record) foreignPaths() []storiface.PathID {
	return slices.Sorted(maps.Keys(r.Custody.Foreign))
}

// markForeign stores that some files on a path are not the sector's. A task
// that is running goes on, since its worker leaves them alone.
func (s *state) markForeign(id storiface.PathID, files storiface.SectorFileType) {
	next := *s.record
	known, stops := next.Custody.Foreign[id], next.yieldsToForeign() && next.Error == ""
	if files&^known == noFiles && !stops {
		return
	}
	s.log(Warning, "keeping files that this miner did not put there", "files", files.String(), "path", id)
	next.setForeign(id, known|files)
	if stops {
		next.Error = next.foreignReason(id)
	}
	if stops && (s.job == nil || !s.job.running) {
		s.redirect(next, detour(next.Error))
	} else {
		s.commit(next)
	}
}

// stopForForeign stops a sector whose worker has found a foreign file in its way.
func (r *Record) stopForForeign(failure *storiface.CallError) {
	r.setForeign(failure.ForeignOn, r.Custody.Foreign[failure.ForeignOn]|failure.Foreign)
	r.stop("%s: move it off the path and run `miner sectors retry %d`", headline(failure), r.Number)
}

// foreignIn returns a failure that names a foreign file. One that has turned
// out to be a leftover is deleted before the next attempt instead.
func (s *state) foreignIn(err error) *storiface.CallError {
	failure, _ := callErrorIn(err)
	if !AllFiles.Has(failure.Foreign) || s.isLeftover(failure.ForeignOn, failure.Foreign) {
		return nil
	}
	if !s.inReach(failure.ForeignOn) && s.record.isOurs(failure.ForeignOn, failure.Foreign) {
		return nil // the path has yet to declare what the sector left there
	}
	return &failure
}

// checkForeignGone takes the foreign files that have been moved away out of a record, and fails for
// one that is still in the sector's way. Those out of reach stop it again when they return.
func (q *inquiry) checkForeignGone(r *Record) error {
	s := q.sector
	for _, id := range r.foreignPaths() {
		if !s.inReach(id) {
			continue
		}
		for _, file := range r.Custody.Foreign[id].Each() {
			switch err := q.look(id, file, Size).Err; {
			case isPending(err):
				return err
			// A stock worker has only one answer for all that it cannot send.
			case isMissing(err), errors.Is(err, ErrRefused) && s.isOnStockWorker(id):
				r.setForeign(id, r.Custody.Foreign[id]&^file)
			case r.yieldsToForeign():
				return errors.New(r.foreignReason(id))
			}
		}
	}
	return nil
}

// checkNotFinished comes before anything is done to the files of a sector that was never
// finalized. If a long-term path has a finalized cache all the same, the record is behind
// the disk, and the files in long-term storage are the finished sector.
func (s *state) checkNotFinished(q *inquiry) error {
	if s.record.everFinalized() {
		return nil
	}
	for i, c := range s.copies {
		if c.file != cache || c.unfinished || !s.isLongTerm(c.path) || !s.inReach(c.path) || s.isOnStockWorker(c.path) {
			continue
		}
		switch found := q.look(c.path, cache, Finalized); {
		case found.Finalized:
			s.disownLongTerm()
			return nil
		case found.Err != nil && !isMissing(found.Err):
			return found.Err
		}
		s.copies[i].unfinished = true
	}
	return nil
}

func (s *state) disownLongTerm() {
	for _, c := range s.copiesThat(func(c fileCopy) bool { return s.isLongTerm(c.path) }) {
		s.markForeign(c.path, c.file)
	}
}

// disownPossibleResults stops a sector that an old database has unfinished, if files that may be its
// result are in a task's way. They are never deleted, so the task would wait for nothing.
func (s *state) disownPossibleResults(files storiface.SectorFileType, paths []storiface.PathID) {
	if !s.record.Custody.MayBeDone || !s.record.yieldsToForeign() {
		return
	}
	for _, c := range s.leftovers(files) {
		if s.isLongTerm(c.path) && slices.Contains(paths, c.path) {
			s.markForeign(c.path, c.file)
		}
	}
}

// disownDroppedFlow is for a flow that an old database has unfinished. What looks like its leftovers may
// be its finished result, and a path that is out of reach may bring that back in the middle of a later flow.
func (s *state) disownDroppedFlow(next *Record) {
	next.forgetUsedPaths()
	for _, id := range next.UsedPaths {
		if !s.inReach(id) {
			next.setForeign(id, next.Custody.Foreign[id]|AllFiles&^next.Stored)
		}
	}
}
