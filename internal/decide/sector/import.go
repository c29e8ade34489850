package sector

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// An imported sector is one whose files were found on the paths, and have been checked against its
// CommR. One that is new to the miner comes with Added. Import is for one that the miner has a record of.

// Import replaces a record that is behind the disks: that of a sector which has since been finished or updated,
// whose files lotus-miner has taken, or which was imported without checksums. Record is sealed, and has the files' locations.
type Import struct{ Record *Record }

// CheckImportable refuses a record that no import may replace.
func (r *Record) CheckImportable() error {
	switch err := r.Exists(); {
	case err != nil:
		return err
	case r.InFlow() && r.Stored != noFiles:
		return fmt.Errorf("sector %d is in %s: wait for that, or run `miner sectors cancel %[1]d`", r.Number, r.State())
	case r.InFlow() && r.Error == "":
		return fmt.Errorf("this miner is sealing a sector %d, which is in %s", r.Number, r.State())
	}
	return nil
}

// CheckSameSector refuses another sector of the same number, and an earlier state of this one.
func (r *Record) CheckSameSector(found *Record) error {
	differs := func(ours, theirs string) bool { return ours != "" && ours != theirs }
	switch {
	case differs(r.CommR, found.CommR), differs(r.CommD, found.CommD), r.Chain == nil && differs(string(r.Ticket), string(found.Ticket)):
		return fmt.Errorf("this miner has another sector %d than the one with CommR %s", r.Number, found.CommR)
	case r.IsUpdated() && r.LatestCommR() != found.LatestCommR():
		return fmt.Errorf("sector %d has been updated to CommR %s, which is not %s", r.Number, r.LatestCommR(), found.LatestCommR())
	}
	return nil
}

// RemadeCaches gives the stored caches that a rebuild which this record does not know may have made again: the recorded
// copies are out of reach, and one with another checksum lies beside the replica. Only an import can tell, by a proof.
func (r *Record) RemadeCaches(inReach func(storiface.PathID) bool) (caches storiface.SectorFileType) {
	for replica, itsCache := range map[storiface.SectorFileType]storiface.SectorFileType{sectorKey: cache, storiface.FTUpdate: storiface.FTUpdateCache} {
		hasNamesake := func(id storiface.PathID) bool { return r.isForeign(id, itsCache) && inReach(id) }
		if slices.ContainsFunc(r.Locations[replica], hasNamesake) && !slices.ContainsFunc(r.Locations[itsCache], inReach) {
			caches |= itsCache
		}
	}
	return caches & r.Stored
}

func (o Import) carryOut(c *command) error {
	s := c.sector
	return c.onFiles(func() error {
		r := s.record
		if err := r.CheckImportable(); err != nil {
			return err
		}
		if err := r.CheckSameSector(o.Record); err != nil {
			return err
		}
		if s.job != nil {
			return fmt.Errorf("the %s of sector %d has not stopped yet", s.job.step.name(), r.Number)
		}
		s.commit(s.mergeImported(*o.Record))
		for _, file := range s.record.Stored.Each() {
			for _, id := range s.record.Locations[file] {
				s.list(id, file, true)
			}
		}
		s.log(Info, "the sector's files are imported", "files", s.record.Stored.String())
		return nil
	})
}

// mergeImported keeps what only the old record knows. Its files in scratch space become leftovers, and all others that were not imported are set apart.
func (s *state) mergeImported(next Record) Record {
	old := s.record
	next.Priority, next.GivenUp = old.Priority, old.GivenUp
	next.UsedPaths, next.DirtyPaths = union(old.UsedPaths, next.UsedPaths...), old.DirtyPaths
	if old.CommD != "" && len(old.Pieces) > 0 {
		next.Pieces = old.Pieces // which the catalog knows
	}
	if !old.InFlow() {
		next.Proof, next.InsecureParams, next.Archived = old.Proof, old.InsecureParams, old.Archived
		next.SealedAt = old.SealedAt
	}
	if old.IsUpdated() {
		next.Update = old.Update
	}
	if len(old.Custody.Released) > 0 {
		next.Custody.Released = old.Custody.Released
	}
	for _, id := range old.foreignPaths() {
		next.setForeign(id, next.Custody.Foreign[id]|old.Custody.Foreign[id])
	}
	next.Custody.FromLotus = next.Custody.FromLotus || old.Custody.FromLotus
	for _, c := range s.copies {
		if s.isLongTerm(c.path) || !old.InFlow() {
			next.setForeign(c.path, next.Custody.Foreign[c.path]|c.file)
		}
	}
	for _, file := range next.Stored.Each() {
		for _, id := range next.Locations[file] {
			next.addStoredLocation(file, id)
		}
	}
	s.noteDirtyPaths(&next)
	return next
}

// vetImported has the files that the index lists for a new, sealed sector declared to it.
func (s *state) vetImported(found map[storiface.PathID]storiface.SectorFileType) {
	for _, id := range slices.Sorted(maps.Keys(found)) {
		for _, file := range found[id].Each() {
			if s.record.belongsInIndex(id, file, false) {
				s.list(id, file, false)
			} else {
				s.emit(Unlist{id, s.id(), file})
				s.markForeign(id, file)
			}
		}
	}
}
