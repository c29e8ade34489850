package sector

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// One task takes all of its files to one box. Where the paths' filters may send a sector's unsealed file to
// another box than its replica, the step that stores them has two tasks: first for the replica and its cache, which a
// PoSt reads on one box, and then for the unsealed file. Each is a move like any other, under the same rules.

// theFilters is the topic of the settings that can keep a sector's files apart.
type theFilters struct{}

// noteFilters follows a path's settings, which are blank for one that has been removed.
func (m *Machine) noteFilters(p *path, config storiface.PathConfig) {
	storesByType := config.CanStore && len(config.AllowTypes)+len(config.DenyTypes) > 0
	if storesByType == p.storesByType && slices.Equal(config.AllowTo, p.allowTo) {
		return
	}
	if p.storesByType {
		m.storingByType--
	}
	if storesByType {
		m.storingByType++
	}
	p.storesByType, p.allowTo = storesByType, config.AllowTo
	m.notify(theFilters{})
}

// divideMove has the replica go first, if the files may have to part. A task that waits is withdrawn for that.
func (s *state) divideMove() {
	r := s.record
	if !r.InFlow() || !r.step().stores() || r.Error != "" {
		return
	}
	files := r.step().readsOf(r)
	if j := s.job; !files.Has(unsealed) || files == unsealed || j != nil && (j.running || j.stopping != nil || j.task.begun) {
		return
	}
	s.watch(theFilters{})
	if s.m.storingByType > 0 || s.sourcesSendApart(files) {
		next := *r
		next.Custody.Moving = files &^ unsealed
		s.redirect(next, detour("its files are to be stored one after the other, since the paths' filters tell them apart"))
	}
}

// sourcesSendApart reports whether the paths that hold some files differ in the groups that they send to.
func (s *state) sourcesSendApart(files storiface.SectorFileType) bool {
	copies := s.listed(files)
	return slices.ContainsFunc(copies, func(c fileCopy) bool {
		return !slices.Equal(s.m.path(c.path).allowTo, s.m.path(copies[0].path).allowTo)
	})
}

// nowMoving narrows a step's files to those of the present task, if the step is a move that has been divided.
func (s *step) nowMoving(r *Record, files storiface.SectorFileType) storiface.SectorFileType {
	if r.Step == s.id && files.Has(r.Custody.Moving) {
		return files & r.Custody.Moving
	}
	return files
}

// leftToMove gives the file that a job's step has yet to store, once the job has succeeded.
func (j *job) leftToMove(r *Record) storiface.SectorFileType {
	if !j.step.stores() {
		return noFiles
	}
	return j.step.reads(r) & unsealed &^ j.reads
}
