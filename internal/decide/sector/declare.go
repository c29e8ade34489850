package sector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// Declare is a host's word that a path has some of a sector's files. After an
// error, a host that has just fetched them leaves the other copies alone.
type Declare struct {
	Path    storiface.PathID
	Files   storiface.SectorFileType
	Primary bool
}

// Drop is a host's word that a path no longer has some of a sector's files.
type Drop struct {
	Path  storiface.PathID
	Files storiface.SectorFileType
}

// A declaration is that of one file.
type declaration struct {
	*path
	file           storiface.SectorFileType
	primary, stock bool
}

// endsWork reports whether the copy is the end of a task or a move. A primary one is, except
// from the scan of a long-term path. A stock worker scans only as it attaches the path.
func (d declaration) endsWork() bool {
	return d.primary && (!d.canStore || (d.stock && !d.mayBeInStockScan()))
}

func (m *Machine) checkAttached(id storiface.PathID) error {
	if p := m.paths[id]; p == nil || !p.attached {
		return fmt.Errorf("no path %.128q is attached", id)
	}
	return nil
}

func (o Drop) carryOut(c *command) error {
	for _, file := range o.Files.Each() {
		c.sector.unlist(o.Path, file)
	}
	c.sector.reviewLater(o.Files)
	return nil
}

func (o Declare) carryOut(c *command) (err error) {
	s := c.sector
	if err := s.m.checkAttached(o.Path); err != nil {
		return err
	}
	if s.isBeingDeleted(o.Path, o.Files) || o.awaitsReport(c) {
		return errPending
	}
	if s.survey != nil {
		s.survey.notBefore = s.m.now // a file may have been mended
	}
	for _, file := range o.Files.Each() {
		err = errors.Join(err, s.vet(declaration{s.m.path(o.Path), file, o.Primary, s.isOnStockWorker(o.Path)}))
	}
	s.reviewLater(o.Files)
	return err
}

// awaitsReport holds back what may be a running task's output, on a path that no worker has reported yet.
func (o Declare) awaitsReport(c *command) bool {
	s, j := c.sector, c.sector.job
	if j == nil || j.call == nil || !j.files().Has(o.Files) || len(s.watchPath(o.Path).hosts) > 0 {
		return false
	}
	if p := s.m.path(o.Path); !p.isReadable() && (p.canStore || !o.Primary) {
		return false // it is the scan
	}
	mayBeOld := slices.Contains(s.record.UsedPaths, o.Path) && !s.record.Pinned().Has(o.Files)
	if s.processOf(j.call) == nil || mayBeOld {
		return false
	}
	if c.since.IsZero() {
		s.m.emit(CheckWorker{j.call.origin.session})
	}
	return !c.hasLasted(s.m.config.RetryInterval)
}

// vet lists a declared copy, or notes what else it is.
func (s *state) vet(d declaration) error {
	r := s.record
	isLocation := r.IsLocation(d.id, d.file)
	switch {
	case d.primary && !d.canStore && r.Pinned().Has(d.file):
		if !isLocation {
			s.markDirty(d.id)
			s.noteLeftover(d.id, d.file)
		} else if !r.isForeign(d.id, d.file) {
			s.list(d.id, d.file, false)
		}
		return fmt.Errorf("the %s file of sector %d is in long-term storage, and can only be copied", d.file, r.Number)
	case !isLocation && s.isOutputOnNewPath(d):
		s.edit(func(next *Record) {
			next.setForeign(d.id, next.Custody.Foreign[d.id]&^d.file)
			next.addLocation(d.file, d.id)
		})
	case r.standsInFor(d.id, d.file):
		s.takeBack(d.file)
	case !r.belongsInIndex(d.id, d.file, d.primary && !d.endsWork()):
		return s.vetUnlisted(d)
	}
	s.list(d.id, d.file, d.primary)
	return nil
}

// isOutputOnNewPath reports whether a copy comes from the sector's present task, on a path that its worker has gained since it was given the task.
func (s *state) isOutputOnNewPath(d declaration) bool {
	j, r := s.job, s.record
	if j == nil || j.call == nil || !j.files().Has(d.file) {
		return false
	}
	if r.Pinned().Has(d.file) && (d.primary || !d.canSeal) {
		return false // a task only borrows it
	}
	// A path that the sector has used before has its leftovers, unless the task has just put another of its files there.
	// Copies of a stored file are all alike, so it does not matter which call has brought one.
	isTasks := func(file storiface.SectorFileType) bool { return r.IsLocation(d.id, file) }
	mayBeOld := !r.Pinned().Has(d.file) && !slices.ContainsFunc(j.files().Each(), isTasks)
	if r.isOurs(d.id, d.file) && (s.isLeftover(d.id, d.file) || mayBeOld) {
		return false
	}
	// Only the end of some work can be told from what the path's scan declares. Anything else must come after the scan.
	w := s.processOf(j.call)
	return w != nil && slices.Contains(w.Paths, d.id) && (d.endsWork() || (d.isReadable() && !r.isForeign(d.id, d.file)))
}

// vetUnlisted deals with a copy that does not belong in the index.
func (s *state) vetUnlisted(d declaration) error {
	// A call that was given up can end on a path that its worker has gained meanwhile.
	if d.endsWork() && d.scanned && !slices.Contains(s.record.UsedPaths, d.id) && s.mayStillWriteTo(d.id) {
		s.edit(func(next *Record) { next.UsedPaths = union(next.UsedPaths, d.id) })
	}
	r := s.record
	replaced := fmt.Errorf("the %s file of sector %d has been replaced meanwhile", d.file, r.Number)
	switch ours := r.isOurs(d.id, d.file); {
	case ours && d.endsWork():
		s.markDirty(d.id)
	// A task borrows a stored file only onto its locations. A copy elsewhere is an earlier flow's, or was put there by hand.
	case ours && r.InFlow() && (!r.Pinned().Has(d.file) || slices.Contains(r.DirtyPaths, d.id)):
	case ours && !r.InFlow() && (!r.leftClean(d.id) || r.Stored.Has(d.file)):
	case d.endsWork():
		return replaced
	case slices.ContainsFunc(r.UsedPaths, func(id storiface.PathID) bool { return slices.Contains(d.sharedWith, string(id)) }):
		return nil // it may be the sector's own file, seen through another path
	default:
		s.markForeign(d.id, d.file)
		return nil
	}
	// A copy that is declared a second time may have been fetched anew.
	if d.endsWork() || (s.isLeftover(d.id, d.file) && (d.primary || d.stock)) {
		s.noteOverwritten(d.id, d.file)
	}
	s.noteLeftover(d.id, d.file)
	if d.endsWork() && (d.stock || !s.record.isInCheckpoint(d.id, d.file)) {
		return replaced
	}
	return nil
}

// markDirty notes that a call which was given up has left a copy on a path.
func (s *state) markDirty(id storiface.PathID) {
	if s.record.leftClean(id) && slices.Contains(s.record.UsedPaths, id) {
		s.edit(func(next *Record) { next.DirtyPaths = union(next.DirtyPaths, id) })
	}
}
