package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

// A worker that returns after it was given up brings copies of a sector's files
// from an earlier step, which look just like the current ones. So the pipeline
// stores each file's homes before a worker touches it. A copy elsewhere is a
// stray if we made it, and otherwise foreign. The index hears of neither.

func setHomes(record *model.Record, file storiface.SectorFileType, paths []storiface.PathID) {
	record.Locations, record.UsedPaths = withPaths(record.Locations, file, paths), union(record.UsedPaths, paths)
}

// withPaths returns a changed copy of a record's map, since the record's copies share theirs.
func withPaths(old map[storiface.SectorFileType][]storiface.PathID, file storiface.SectorFileType, paths []storiface.PathID) map[storiface.SectorFileType][]storiface.PathID {
	changed := map[storiface.SectorFileType][]storiface.PathID{}
	maps.Copy(changed, old)
	changed[file] = paths
	if len(paths) == 0 {
		delete(changed, file)
	}
	return changed
}

func union(a, b []storiface.PathID) []storiface.PathID {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func sameHomes(a, b model.Record) bool { return maps.EqualFunc(a.Locations, b.Locations, slices.Equal) }

// settleIn makes a worker's paths homes of a locked sector's files: beside the
// present ones for files that are on their way, and alone for those that a task is to work on.
func (p *Pipeline) settleIn(s *sector, worker workers.Identity, beside, alone storiface.SectorFileType, attempt *model.Attempt) error {
	files := beside | alone
	if err := p.clearWay(s, worker, files); err != nil {
		return err
	}
	next := s.record()
	next.Checkpoints = vacate(next.Checkpoints, files, worker.Paths)
	waited := forgetUnstopped(&next, func(c model.StockCall) bool { return c.Session == worker.Session })

	step := steps[next.Step]
	_, writes := step.uses(next)
	for _, file := range files.Each() {
		paths := p.possibleHomes(next, file, worker)
		// An input that is not there yet keeps its home, or its only copy would become a stray.
		here := slices.ContainsFunc(p.copies(next.Number, file), func(c storiface.SectorStorageInfo) bool { return slices.Contains(paths, c.ID) })
		if alone.Has(file) && (here || writes.Has(file)) && !next.Stored.Has(file) {
			setHomes(&next, file, union(nil, paths))
		} else {
			setHomes(&next, file, union(next.Locations[file], paths))
		}
		// These paths have been seen to lack the old file, so what they declare from now on is the new one.
		if fallback := next.Custody.Fallback[file]; fallback != nil && !step.deletes {
			fallback = slices.DeleteFunc(slices.Clone(fallback), func(id storiface.PathID) bool { return slices.Contains(paths, id) })
			next.Custody.Fallback = withPaths(next.Custody.Fallback, file, fallback)
		}
	}
	if attempt == nil && !waited && len(next.Checkpoints) == 0 && sameHomes(next, s.record()) {
		return nil
	}
	return p.save(s, next, attempt)
}

// clearWay deletes a locked sector's old copies on a worker's paths, which must be gone before those count again.
func (p *Pipeline) clearWay(s *sector, worker workers.Identity, files storiface.SectorFileType) error {
	if len(s.strays)+len(s.unchecked) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(p.lifetime, purgeTimeout)
	defer cancel()
	j := s.job
	err := p.checkNotFinished(ctx, s)
	for _, id := range worker.Paths {
		if err == nil && s.job == j {
			err = p.purge(ctx, s, id, files)
		}
	}
	switch {
	case s.job != j:
		return errSuperseded // by a foreign file
	case err != nil:
		return fetchError{err}
	}
	return nil
}

// possibleHomes leaves out those of a worker's paths where a file of that name need not be the
// task's: they have a foreign one, or have not been scanned and may have that or the fallback.
func (p *Pipeline) possibleHomes(record model.Record, file storiface.SectorFileType, worker workers.Identity) []storiface.PathID {
	return slices.DeleteFunc(slices.Clone(worker.Paths), func(id storiface.PathID) bool {
		known := slices.Contains(record.UsedPaths, id) && !slices.Contains(record.Custody.Fallback[file], id)
		return record.Custody.Foreign[id].Has(file) || (!known && !p.Index.Readable(id))
	})
}

// vacate takes paths out of the checkpoints' homes for some files.
func vacate(checkpoints []model.Checkpoint, files storiface.SectorFileType, paths []storiface.PathID) []model.Checkpoint {
	checkpoints = slices.Clone(checkpoints)
	for i, c := range checkpoints {
		homes := maps.Clone(c.Locations)
		for file := range homes {
			if files.Has(file) {
				homes[file] = slices.DeleteFunc(slices.Clone(homes[file]), func(id storiface.PathID) bool { return slices.Contains(paths, id) })
			}
		}
		checkpoints[i].Locations = homes
	}
	return checkpoints
}

// noteOverwritten takes a copy out of the checkpoints whose step does not make
// it: a call that was given up has fetched the replacement's file over it.
func (p *Pipeline) noteOverwritten(s *sector, id storiface.PathID, file storiface.SectorFileType) error {
	next := s.record()
	if !inCheckpoint(next, id).Has(file) {
		return nil
	}
	next.Checkpoints = slices.Clone(next.Checkpoints)
	for i, c := range next.Checkpoints {
		_, writes := steps[c.Step].uses(next)
		next.Checkpoints[i] = vacate(next.Checkpoints[i:i+1], file&^writes, []storiface.PathID{id})[0]
	}
	return p.save(s, next)
}

// inCheckpoint gives the files that a path keeps for work that may be reinstated.
func inCheckpoint(record model.Record, id storiface.PathID) (files storiface.SectorFileType) {
	for _, c := range record.Checkpoints {
		for file, homes := range c.Locations {
			if slices.Contains(homes, id) {
				files |= file
			}
		}
	}
	return files
}

// copies lists those in the index, which is in this process and fails only for a malformed query.
func (p *Pipeline) copies(number abi.SectorNumber, files storiface.SectorFileType) []storiface.SectorStorageInfo {
	copies, _ := p.Peers.Index.StorageFindSector(p.lifetime, p.id(number), files, 0, false)
	return copies
}

// reindex makes the index agree with a locked sector's homes.
func (p *Pipeline) reindex(s *sector) (err error) {
	index, sectorID := p.Peers.Index, p.id(s.record().Number)
	for id, files := range s.strays {
		for _, file := range files.Each() {
			if slices.Contains(s.record().Locations[file], id) {
				s.forgetStray(id, file)
				// A path that has been detached declares the file again when it returns.
				_ = index.StorageDeclareSector(p.lifetime, id, sectorID, file, s.record().Stored.Has(file) && p.isLongTerm(id))
			}
		}
	}
	for _, file := range storiface.FTAll.Each() {
		for _, c := range p.copies(sectorID.Number, file) {
			if !counts(s.record(), file, c.ID, c.Primary && c.CanStore) {
				p.noteStray(s, c.ID, file)
				err = errors.Join(err, index.StorageDropSector(p.lifetime, c.ID, sectorID, file))
			}
		}
	}
	return err
}
