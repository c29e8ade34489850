package sector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// errUnseen puts a deletion off until its survivors have been read.
var errUnseen = errors.New("the copy that is to outlive it has not been seen whole")

// errReadInVain is errUnseen after a whole file has been read, which is not soon done again.
var errReadInVain = errors.New("no whole copy of the sector's data would outlive it")

// A leftover is the way of one old copy to its deletion.
type leftover struct {
	inquiry
	// askedWith is the record as of its first question about the upload, so that a change to the record does not repeat the reading.
	askedWith *Record
	deletion  *request
	// arrivesBy is until when its last deletion, which got no answer, may still take effect.
	arrivesBy time.Time
	// problem is why it is still there. It is not tried again before retryAt.
	problem error
	retryAt time.Time
}

// cleanUp deletes the leftovers that can go, and notes the paths that are then clean.
func (s *state) cleanUp() {
	s.continueSurvey()
	for _, c := range s.leftovers(AllFiles) {
		if s.isDisposable(c) {
			_ = s.dispose(c) // the leftover keeps its problem, and is tried again
		} else if !s.isClearingAway(c) {
			c.leftover.forget()
		}
	}
	dirty := slices.DeleteFunc(slices.Clone(s.record.DirtyPaths), s.isClean)
	if len(dirty) < len(s.record.DirtyPaths) {
		s.edit(func(next *Record) { next.DirtyPaths = dirty })
	}
}

// isDisposable reports whether a leftover may go although it is in no task's way.
func (s *state) isDisposable(c fileCopy) bool {
	r := s.record
	if j := s.job; j != nil && j.call != nil && j.files().Has(c.file) && s.needsListing(c.path, c.file) && c.leftover.deletion == nil {
		return false // it would be listed while it is deleted, and the task might fetch it
	}
	return s.inReach(c.path) && !r.isInCheckpoint(c.path, c.file) && !r.isFallback(c.path, c.file) && !r.Custody.MayBeDone
}

// isCleaningUp reports whether a leftover's deletion, or a reading that it needs, is under way.
func (s *state) isCleaningUp() bool {
	return s.isDeleting() || s.isSurveying() || slices.ContainsFunc(s.leftovers(AllFiles), func(c fileCopy) bool { return c.leftover.waits() })
}

// isClean reports whether a path has no leftover of the sector, and cannot turn out to have one.
func (s *state) isClean(id storiface.PathID) bool {
	hasLeftover := slices.ContainsFunc(s.copies, func(c fileCopy) bool { return c.path == id && c.leftover != nil })
	return s.inReach(id) && !hasLeftover && !s.mayStillWriteTo(id) && s.hasReportedSinceCutShort(id)
}

// hasReportedSinceCutShort waits for the scan with which a host declares what a stopped call could no longer declare itself.
// On a shared mount the next report may be another host's, so all are given some time.
func (s *state) hasReportedSinceCutShort(id storiface.PathID) bool {
	if s.cutShortAt.IsZero() || s.m.path(id).reportedAt.After(s.cutShortAt.Add(TransitTime)) {
		return true
	}
	s.reached(s.m.now.Add(s.m.config.RetryInterval))
	return false
}

// noteDirtyPaths stores on which paths a sector that comes to rest may have left a copy.
func (s *state) noteDirtyPaths(next *Record) {
	for _, id := range next.UsedPaths {
		leavesCopy := slices.ContainsFunc(s.copies, func(c fileCopy) bool { return c.path == id && !next.IsLocation(id, c.file) })
		if leavesCopy || !s.isClean(id) || s.jobMayWriteTo(id) {
			next.DirtyPaths = union(next.DirtyPaths, id)
		}
	}
}

// jobMayWriteTo is for a call that is about to be given up.
func (s *state) jobMayWriteTo(id storiface.PathID) bool {
	if s.job == nil || s.job.call == nil || s.job.call.phase == ended {
		return false
	}
	w := s.processOf(s.job.call)
	return w != nil && slices.Contains(w.Paths, id)
}

// dispose takes a leftover a step further. It returns errPending until the copy is gone, or else why it stays for now.
func (s *state) dispose(c fileCopy) error {
	l := c.leftover
	if !s.isLeftover(c.path, c.file) {
		return nil
	}
	if l.deletion != nil {
		return s.awaitDeletion(c)
	}
	if s.isBeingDeleted(c.path, c.file) {
		return errPending // as a wrong download
	}
	if !s.reached(l.retryAt) {
		return l.problem
	}
	err := s.checkNotFinished(&l.inquiry)
	if !s.isLeftover(c.path, c.file) {
		return nil // it has turned out to be foreign
	}
	if err == nil {
		err = s.checkNotMissed(c)
	}
	var deletion Delete
	if err == nil {
		deletion, err = s.justify(c)
	}
	if isPending(err) || l.waits() {
		return errPending
	}
	l.forget()
	l.askedWith = nil
	if err != nil {
		pause := s.m.config.RetryInterval
		if errors.Is(err, errReadInVain) {
			pause = rereadPause
		}
		return s.putOff(l, pause, fmt.Errorf("an old %s file of sector %d stays on path %s: %w", c.file, s.record.Number, c.path, err))
	}
	l.deletion = s.send(deletion)
	return errPending
}

// awaitDeletion meets only failures, since noteDeleted has forgotten a copy that is gone.
func (s *state) awaitDeletion(c fileCopy) error {
	l := c.leftover
	err := l.deletion.result().Err
	if isPending(err) {
		return err
	}
	if l.problem == nil {
		s.log(Warning, "a file will be deleted when its worker answers", "file", c.file.String(), "path", c.path, "error", err)
	}
	l.deletion, l.arrivesBy = nil, s.m.now.Add(TransitTime)
	pause := s.m.config.RetryInterval
	// A stock worker deletes whatever has the name when the request arrives, so nothing may get that name before then.
	if s.isOnStockWorker(c.path) {
		pause = max(pause, TransitTime)
	}
	return s.putOff(l, pause, fmt.Errorf("deleting an old copy of sector %d: %w", s.record.Number, err))
}

// mayYetBeDeleted reports whether a deletion that got no answer may still be on its way.
func (s *state) mayYetBeDeleted(c fileCopy) bool { return !s.reached(c.leftover.arrivesBy) }

func (s *state) putOff(l *leftover, pause time.Duration, problem error) error {
	l.problem, l.retryAt = problem, s.m.now.Add(pause)
	s.reached(l.retryAt)
	return problem
}

// lookAgainForSurvivors ends the long pause of the leftovers for which no whole copy of the data was found.
func (s *state) lookAgainForSurvivors() {
	for _, c := range s.leftovers(AllFiles) {
		if errors.Is(c.leftover.problem, errReadInVain) {
			c.leftover.retryAt = time.Time{}
		}
	}
}

func (s *state) noteDeleted(d Delete) {
	survivor := cmp.Or(d.Survivor, "nothing")
	s.log(Info, "a copy is deleted", "files", d.File.String(), "path", d.Path, "reason", d.Reason, "outlived by", survivor)
	s.forgetCopy(d.Path, d.File)
}

// justify returns the deletion of a leftover, if the rules allow it now.
func (s *state) justify(c fileCopy) (d Delete, err error) {
	r, q := s.record, &c.leftover.inquiry
	d = Delete{Path: c.path, File: c.file, Reason: "the sector has gone on without this copy"}
	if r.rebuilt().Has(c.file) && r.isFallback(c.path, c.file) {
		d.Reason = "the sector is rebuilt, and a new file takes its place"
	}
	survivors := r.survivorsOf(c.file)
	switch {
	case r.leftClean(c.path):
		return d, s.startSurvey(noFiles) // which says whose it is
	case r.Custody.MayBeDone && s.isLongTerm(c.path):
		return d, errUnseen // it may be the flow's finished result
	case r.Step == StepRemoved:
		d.Reason, d.SkipTrash = "the operator removed the sector", r.Custody.SkipTrash
	case survivors != noFiles:
		if !r.Stored.Has(c.file) {
			d.Reason = "the file is released"
		}
		d.Survivor, err = s.checkSurvivors(q, survivors)
	case r.Chain != nil && r.Chain.Downloaded:
		d.Survivor = "lotus-miner's copy"
	case !r.isStaged() || !r.HasData():
		d.Survivor = "nothing, as it holds none of the sector's data"
	default:
		d.Survivor, err = c.leftover.findData(c.file)
	}
	return d, err
}

// findData describes a copy from which a sector that is being sealed or updated can begin again. A cache holds none of the data, so for that nothing is read.
func (l *leftover) findData(file storiface.SectorFileType) (survivor string, err error) {
	r, read := l.sector.record, !file.Has(cache|storiface.FTUpdateCache)
	if l.askedWith == nil {
		l.askedWith = r
	}
	upload := l.ask(CheckUpload{l.askedWith, read}).Err
	if upload == nil || isPending(upload) {
		return "the miner's copy of the data", upload
	}
	have, _ := l.lookAtLocations(unsealed)
	for _, id := range have {
		// Without a checksum, AP has not ended or ran on a stock worker.
		if want := r.Custody.Made[unsealed]; want != "" && !r.step().streams() && (!read || l.look(id, unsealed, KeptChecksum).Checksum == want) {
			return describeCopy(id, unsealed), nil
		}
	}
	if read {
		return "", errReadInVain
	}
	return "", errUnseen
}

// survivorsOf gives the stored files that must be whole before a copy of a file goes.
func (r *Record) survivorsOf(file storiface.SectorFileType) storiface.SectorFileType {
	// The pieces of a sector that was sealed elsewhere are not known.
	mayHoldData := r.HasData() || len(r.Pieces) == 0
	switch {
	case r.Stored == noFiles, r.Downloads().Has(file):
		return noFiles
	case r.rebuilt().Has(file):
		return r.Pinned() & unsealed
	case r.Stored.Has(file):
		return file
	case file == unsealed && mayHoldData && !r.isStaged(), file == sectorKey:
		return r.decodable()
	}
	return noFiles
}

// checkSurvivors requires that some stored files were just read, and have not been moved since. It describes them.
func (s *state) checkSurvivors(q *inquiry, files storiface.SectorFileType) (string, error) {
	if s.unseen(files) != noFiles {
		q.forget() // what it has seen would be old by then
		return "", s.startSurvey(files)
	}
	seen := s.survey.seen
	for _, file := range files.Each() {
		err := errUnseen
		if s.isListed(seen[file].path, file) {
			err = q.look(seen[file].path, file, Size).Err
		}
		if isPending(err) {
			return "", err
		}
		if err != nil {
			delete(seen, file)
			return "", errUnseen
		}
	}
	return describeCopy(seen[files.Each()[0]].path, files), nil
}

func describeCopy(id storiface.PathID, files storiface.SectorFileType) string {
	return fmt.Sprintf("%s on path %s", files, id)
}
