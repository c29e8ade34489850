package sector

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// DropGrace lets a path that is being attached again declare its files, before one counts as gone.
const DropGrace = 5 * time.Second

// A search is a job's wait for inputs that are out of reach.
type search struct {
	inquiry
	// since is when they were first missed, and askAt when their locations may be asked again.
	since, askAt time.Time
}

// checkInputs returns why a job that has not started must give up waiting for its files, if it must.
func (j *job) checkInputs() error {
	missing := j.inputs() &^ j.sector.available()
	if missing == noFiles {
		j.search.forget()
		j.search.since = time.Time{}
		return nil
	}
	if j.search.since.IsZero() {
		j.search.since = j.sector.m.now
	}
	for _, file := range missing.Each() {
		if err := j.checkMissing(file); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) checkMissing(file storiface.SectorFileType) error {
	s := j.sector
	hasWaited := func(patience time.Duration) bool { return s.reached(j.search.since.Add(patience)) }
	copies, locations := s.listed(file), s.record.Locations[file]
	patience := s.m.config.WorkerTimeout
	switch {
	case len(copies) > 0 && !slices.ContainsFunc(copies, func(c fileCopy) bool { return !s.isLost(c.path) }):
		patience = s.m.config.RetryInterval // its worker has had its timeout
	case len(copies) > 0 || !s.allInReach(locations):
	case j.step.deletes() || len(locations) == 0:
		return errStranded
	case hasWaited(DropGrace) && j.isGone(file):
		return &storiface.CallError{Damaged: file, Message: "its " + file.String() + " file is gone from the worker that had it"}
	}
	if hasWaited(patience) {
		return errStranded
	}
	return nil
}

// isGone asks the locations of a file that the index lacks, and lists it again where it is found.
func (j *job) isGone(file storiface.SectorFileType) bool {
	s, search := j.sector, &j.search
	if !s.reached(search.askAt) {
		return false
	}
	have, lack := search.lookAtLocations(file)
	if search.waits() {
		return false
	}
	search.forget()
	search.askAt = s.m.now.Add(s.m.config.RetryInterval)
	s.reached(search.askAt)
	for _, id := range have {
		if s.record.belongsInIndex(id, file, false) {
			s.list(id, file, false)
		}
	}
	return len(lack) == len(s.record.Locations[file])
}
