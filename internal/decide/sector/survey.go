package sector

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// The index says where a file was, not that it is still there, or whole. So a copy
// is deleted only once its survivors, the files that will then hold its data, have
// just been read. That takes minutes, so one survey serves all of a sector's leftovers.

const (
	// sightingLifetime is how long a reading counts as just done.
	sightingLifetime = time.Minute
	// rereadPause keeps a damaged file from being read over and over.
	rereadPause = time.Hour
)

// A survey reads stored files for the sake of leftovers.
type survey struct {
	procedure
	// seen has the latest reading of each stored file, by a survey or by a command.
	seen      map[storiface.SectorFileType]sighting
	running   bool
	notBefore time.Time

	// wanted has the files that the running survey is for, and unread those that it has yet to read.
	wanted, unread storiface.SectorFileType
	// failure, unless nil, is about the file for which it is looking among the leftovers.
	failure *notWholeError
	// readInVain is set once it has read a whole file that did not match.
	readInVain bool
}

// A sighting is a copy that was read, and matched its checksum.
type sighting struct {
	path storiface.PathID
	at   time.Time
}

// A notWholeError names a stored file of which no copy has passed its check.
type notWholeError struct{ FileCheck }

func (e *notWholeError) Error() string {
	return fmt.Sprintf("its %s file is %s (%s)", e.File, e.Status, e.Detail)
}

func (s *state) ownSurvey() *survey {
	if s.survey == nil {
		s.survey = &survey{procedure: s.newProcedure(ForCleanUp), seen: map[storiface.SectorFileType]sighting{}}
	}
	return s.survey
}

func (s *state) isSurveying() bool { return s.survey != nil && s.survey.running }

// unseen gives those of some files that have not just been read.
func (s *state) unseen(files storiface.SectorFileType) storiface.SectorFileType {
	if s.survey == nil {
		return files
	}
	for file, seen := range s.survey.seen {
		if s.m.now.Sub(seen.at) < sightingLifetime {
			files &^= file
		}
	}
	return files
}

// startSurvey has some files read, and those that other leftovers need. It returns
// errPending if a survey is running now, and errUnseen if the last was in vain and too recent.
func (s *state) startSurvey(files storiface.SectorFileType) error {
	v := s.ownSurvey()
	if !v.running && s.m.now.Before(v.notBefore) {
		return errUnseen
	}
	if !v.running {
		v.wanted = s.unseen(files) | s.unseenSurvivors()
		v.running, v.unread, v.readInVain, s.changed = true, v.wanted, false, true
	}
	return errPending
}

func (s *state) unseenSurvivors() (files storiface.SectorFileType) {
	for _, c := range s.leftovers(AllFiles) {
		if s.isDisposable(c) {
			files |= s.record.survivorsOf(c.file)
		}
	}
	return s.unseen(files)
}

// unexpectedLeftovers gives those in reach that the sector cannot have left behind.
func (s *state) unexpectedLeftovers() []fileCopy {
	return s.copiesThat(func(c fileCopy) bool { return c.leftover != nil && s.record.leftClean(c.path) && s.inReach(c.path) })
}

func (s *state) continueSurvey() {
	v := s.survey
	if !s.isSurveying() {
		if len(s.commands) == 0 && !s.record.InFlow() && s.leftovers(AllFiles) == nil {
			s.survey = nil
		}
		return
	}
	if isPending(v.inTurn(v.readSurvivors, v.identifyUnexpected)) {
		return
	}
	v.reset()
	v.running, s.changed = false, true
	switch {
	case v.readInVain:
		v.notBefore = s.m.now.Add(rereadPause)
	case s.unseen(v.wanted)|s.unseenSurvivors() != noFiles || s.unexpectedLeftovers() != nil:
		v.notBefore = s.m.now.Add(s.m.config.RetryInterval)
	}
}

// readSurvivors also looks among the leftovers for a survivor that is not whole.
func (v *survey) readSurvivors() error {
	s := v.sector
	for v.unread &= s.record.Stored; v.unread != noFiles || v.failure != nil; v.forget() {
		if v.failure == nil {
			err := v.readBack(v.unread)
			v.failure, _ = errors.AsType[*notWholeError](err)
			if v.failure == nil {
				return err
			}
			v.unread &^= v.failure.File | (v.failure.File - 1) // those before it have passed
			continue
		}
		found, misread := v.recoverFromLeftover(v.failure.File, v.failure.Status == FileUnreachable)
		if v.waits() {
			return errPending
		}
		if found && v.failure.Status == FileDamaged {
			s.setDamagedApart(v.failure.FileCheck)
		}
		if !found && (misread || v.failure.Status == FileDamaged) {
			s.log(Warning, "old copies are kept, since what should outlive them is not whole", "reason", v.failure)
			v.readInVain = true
		}
		v.failure = nil
	}
	return nil
}

// recoverFromLeftover has a leftover count that matches a stored file's checksum, as after a move
// by hand. One in scratch space does not stand in for a copy that is only out of reach.
func (v *survey) recoverFromLeftover(file storiface.SectorFileType, longTermOnly bool) (found, misread bool) {
	s := v.sector
	want := s.record.Checksums[file]
	isLongTerm := func(c fileCopy) bool { return s.isLongTerm(c.path) }
	candidates := s.copiesThat(func(c fileCopy) bool { return c.leftover != nil && c.file == file && isLongTerm(c) })
	if !longTermOnly {
		candidates = append(candidates, slices.DeleteFunc(s.leftovers(file), isLongTerm)...)
	}
	for _, c := range candidates {
		if want == "" || !s.inReach(c.path) {
			continue
		}
		read := v.look(c.path, file, Checksum)
		if read.Err == nil && read.Checksum == want && v.adopt(c.path, file) {
			return true, false
		}
		misread = misread || (read.Err == nil && read.Checksum != want)
	}
	return false, misread
}

// setDamagedApart keeps a damaged copy, but not in the index, where a PoSt or a task would take it for as good as the whole one.
func (s *state) setDamagedApart(damaged FileCheck) {
	s.log(Warning, "a damaged copy is kept, but no longer counts, since a whole one has been found", "file", damaged.File.String(), "path", damaged.Path)
	s.edit(func(next *Record) { next.setForeign(damaged.Path, next.Custody.Foreign[damaged.Path]|damaged.File) })
}

// identifyUnexpected has each copy that was put on a path by hand count if it matches its checksum, and else marks it as foreign.
func (v *survey) identifyUnexpected() error {
	s := v.sector
	for _, c := range s.unexpectedLeftovers() {
		read := v.look(c.path, c.file, Checksum)
		adopted := read.Err == nil && read.Checksum == s.record.Checksums[c.file] && v.adopt(c.path, c.file)
		switch {
		case v.waits():
			return errPending
		case adopted:
		case isMissing(read.Err):
			s.forgetCopy(c.path, c.file)
		case read.Err != nil:
			v.readInVain = true
		default:
			s.markForeign(c.path, c.file)
		}
	}
	return nil
}

// readBack compares some stored files with their checksums, and notes the copies that
// pass. Its error is a notWholeError for the first file of which none does.
func (q *inquiry) readBack(files storiface.SectorFileType) error {
	s := q.sector
	whole := map[storiface.SectorFileType]sighting{}
	var failure *notWholeError
	for _, file := range files.Each() {
		found := q.findWhole(file)
		if !found.passes() {
			failure = &notWholeError{found}
			break
		}
		whole[file] = sighting{found.Path, s.m.now}
	}
	if q.waits() {
		return errPending
	}
	seen := s.ownSurvey().seen
	for file, sighting := range whole {
		seen[file] = sighting
	}
	if failure == nil {
		return nil
	}
	delete(seen, failure.File)
	return failure
}

// findWhole passes over the copies that a task has borrowed, since those are about to go.
func (q *inquiry) findWhole(file storiface.SectorFileType) FileCheck {
	s := q.sector
	worst := s.checkUnlisted(file)
	for _, c := range s.listed(file) {
		if storedAt, inFlow := s.record.StoredAt[file]; inFlow && !s.isLongTerm(c.path) && !slices.Contains(storedAt, c.path) {
			continue
		}
		found := FileCheck{File: file, Path: c.path, Status: FileUnreachable, Detail: "path " + string(c.path) + " is out of reach"}
		if s.inReach(c.path) {
			found = q.checkCopy(c, false)
		}
		if found.passes() {
			return found
		}
		if worst.Status != FileUnreachable || worst.Path == c.path {
			worst = found
		}
	}
	return worst
}

// rereadReplica comes before a release, whose task may have waited for hours since the command read the replica.
func rereadReplica(j *job) error {
	j.waiting = "its replica is being read before the unsealed copy goes"
	files := j.input.decodable()
	if len(j.asked) == 0 && j.sector.unseen(files) == noFiles {
		return nil
	}
	err := j.readBack(files)
	if failure, ok := errors.AsType[*notWholeError](err); ok && failure.Status == FileUnreachable {
		return fetchError{err}
	}
	return err
}
