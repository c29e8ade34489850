package sector

import (
	"fmt"
	"maps"

	"github.com/sealyard/sealyard/storiface"
)

// A sealed sector rests between flows, and has only its stored files then.

func (r *Record) errAtLotus() error {
	return fmt.Errorf("sector %d is for the chain, so lotus-miner keeps its files: use `lotus-miner sectors` for this", r.Number)
}

func (r *Record) checkAtRest() error {
	switch {
	case r.Chain != nil:
		return r.errAtLotus()
	case r.Step == StepSealed && r.Error == "":
		return nil
	case r.Error != "" && r.Stored != noFiles:
		return fmt.Errorf("sector %d has failed: `miner sectors retry %[1]d` resumes its work, and `miner sectors cancel %[1]d` drops it", r.Number)
	}
	return fmt.Errorf("sector %d is in %s, and must be Sealed for this", r.Number, r.State())
}

// beginFlow puts a sector that has left its rest at a flow's first step.
func (s *state) beginFlow(next Record, first Step) {
	next.Step, next.StoredAt = first, Locations{}
	for _, file := range next.Pinned().Each() {
		next.StoredAt[file] = next.Locations[file]
	}
	s.setUnidentifiedApart(&next)
	s.retries = retries{}
	s.commit(next)
}

// release gives up a stored file. Its copies become leftovers.
func (r *Record) release(file storiface.SectorFileType) {
	r.unstore(file)
	r.setLocations(file)
}

func (r *Record) unstore(file storiface.SectorFileType) {
	if r.Stored.Has(file) {
		r.Stored &^= file
		r.Custody.Released = withEntry(r.Custody.Released, file, r.Checksums[file])
	}
}

// keepFallback comes before a flow takes a stored file's locations away. The file may only be out of reach.
func (r *Record) keepFallback(file storiface.SectorFileType) {
	if r.Stored.Has(file) {
		r.Custody.Fallback = r.Custody.Fallback.with(file, r.Locations[file])
	}
}

// useFallback has a file count as stored again, where it was before the present flow.
func (r *Record) useFallback(file storiface.SectorFileType) {
	paths := r.Custody.Fallback[file]
	r.setLocations(file, paths...)
	r.Stored, r.StoredAt = r.Stored|file, r.StoredAt.with(file, paths)
	r.Custody.Fallback = r.Custody.Fallback.with(file, nil)
}

// standsInFor reports whether a copy is the stored file that the present flow is making again.
func (r *Record) standsInFor(id storiface.PathID, file storiface.SectorFileType) bool {
	return r.isFallback(id, file) && !r.IsLocation(id, file) && !r.step().deletes() && !r.IsRebuilding()
}

// takeBackFallback is for a path that returns without a scan, as that of a worker that was only silent.
func (s *state) takeBackFallback() {
	if len(s.record.Custody.Fallback) == 0 {
		return
	}
	for _, c := range s.leftovers(AllFiles) {
		if s.record.standsInFor(c.path, c.file) && s.inReach(c.path) {
			s.takeBack(c.file)
		}
	}
}

// checkNotMissed keeps a leftover that may be the very file whose download was ordered since it was missed.
// A whole one in long-term storage becomes a fallback, and is then taken back.
func (s *state) checkNotMissed(c fileCopy) error {
	want := s.record.Checksums[c.file]
	if !s.record.Downloads().Has(c.file) || want == "" {
		return nil
	}
	if !s.isLongTerm(c.path) || s.record.isFallback(c.path, c.file) {
		return errUnseen
	}
	switch read := c.leftover.look(c.path, c.file, Checksum); {
	case read.Err != nil && !isMissing(read.Err):
		return read.Err
	case read.Checksum != want:
		return nil
	}
	s.edit(func(next *Record) {
		next.Custody.Fallback = next.Custody.Fallback.with(c.file, union(next.Custody.Fallback[c.file], c.path))
	})
	return errUnseen
}

// takeBack stops making a file again, since its stored copy has come back into reach.
func (s *state) takeBack(file storiface.SectorFileType) {
	next := *s.record
	next.DirtyPaths = union(next.DirtyPaths, next.Locations[file]...)
	next.useFallback(file)
	next.Download = maps.Clone(next.Download)
	delete(next.Download, file)
	next.Checkpoints = nil
	// The other files of a download go on if they have all arrived.
	if next.Step == StepDownload {
		next.setLocations(next.Downloads())
	}
	if len(next.Download) == 0 {
		next.Error = ""
		s.comeToRest(&next)
	}
	s.redirect(next, detour(fmt.Sprintf("its stored %s file is back in reach", file)))
	s.log(Info, "a stored file is back in reach, and is not made again", "file", file.String())
}

// dropFlow leaves a record as it was before its present flow, but for a copy that has been deleted.
func (s *state) dropFlow(r *Record) {
	deleted := r.Step == StepRelease && s.listed(unsealed) == nil && s.allInReach(r.Locations[unsealed])
	if r.isStoringRebuilt() {
		// Either cache may turn out to be the one that is left. Each names the directory that it was made in, so they differ.
		for _, file := range (r.rebuilt() & (cache | storiface.FTUpdateCache)).Each() {
			r.Checksums = withEntry(r.Checksums, file, "")
		}
	}
	r.setLocations(r.remade()) // they may not have been checked
	if !deleted {
		for _, file := range filesIn(r.Custody.Fallback).Each() {
			r.useFallback(file)
		}
	}
	r.Error = ""
	s.comeToRest(r)
}

// comeToRest ends a flow. What it has left in scratch space becomes leftovers.
func (s *state) comeToRest(r *Record) {
	r.Step, r.Failures, r.Rewinds = StepSealed, 0, 0
	r.Checkpoints, r.Download, r.PreCommit1 = nil, nil, nil
	r.Custody = Custody{
		Released: r.Custody.Released, Foreign: r.Custody.Foreign,
		Finalized: r.Custody.Finalized, Updated: r.Custody.Updated, FromLotus: r.Custody.FromLotus,
	}
	if !r.IsUpdated() {
		r.Update = nil
	}
	for _, file := range AllFiles.Each() {
		paths, wasPinned := r.StoredAt[file]
		switch {
		case !r.Stored.Has(file):
			r.Checksums, paths = withEntry(r.Checksums, file, ""), nil
		case !wasPinned:
			paths = s.longTermLocations(r, file)
		}
		r.setLocations(file, paths...)
	}
	r.StoredAt = nil
	s.noteDirtyPaths(r)
}

// longTermLocations narrows a file's locations to the long-term paths that hold it, if those are known.
func (s *state) longTermLocations(r *Record, file storiface.SectorFileType) (paths []storiface.PathID) {
	for _, c := range s.listed(file) {
		if s.isLongTerm(c.path) && r.IsLocation(c.path, file) {
			paths = append(paths, c.path)
		}
	}
	if paths == nil {
		return r.Locations[file]
	}
	return paths
}

// forgetUsedPaths has the record account for no copies but those at its locations.
func (r *Record) forgetUsedPaths() {
	r.UsedPaths, r.DirtyPaths = nil, nil
	for _, paths := range r.Locations {
		r.UsedPaths = union(r.UsedPaths, paths...)
	}
}
