package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// A worker that returns after it was given up brings copies of a sector's files
// from an earlier step, which look just like the current ones. So the pipeline
// stores each file's homes before a worker touches it. A copy elsewhere is a
// stray: the index never hears of it, and if it is one that we made, it is deleted.

// Declare stands in front of the index's StorageDeclareSector.
func (p *Pipeline) Declare(ctx context.Context, id storiface.PathID, sectorID abi.SectorID, types storiface.SectorFileType, primary bool) error {
	index := p.Peers.Index
	s := p.roll.get(sectorID.Number)
	if s == nil || sectorID.Miner != p.Actor || types&^storiface.FTAll != 0 {
		return index.StorageDeclareSector(ctx, id, sectorID, types, primary)
	}
	path, err := index.StorageInfo(ctx, id)
	if err != nil {
		return err
	}
	// A primary copy is the end of a task or a move, except from the scan of a
	// long-term path. A stock worker scans only before it attaches.
	host, _ := p.Fleet.Host(id)
	fresh := primary && (!path.CanStore || host.Stock)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range types.Each() {
		// After a refusal, its worker leaves the other copies alone.
		switch {
		case primary && !path.CanStore && pinned(s.record()).Has(file):
			p.noteStray(s, id, file)
			err = fmt.Errorf("the %s file of sector %d is in long-term storage, and can only be copied", file, sectorID.Number)
		case counts(s.record(), file, id, primary && !fresh):
			s.forgetStray(id, file)
			err = errors.Join(err, index.StorageDeclareSector(ctx, id, sectorID, file, primary))
		default:
			// A copy that is declared a second time may have been fetched anew.
			if fresh || (s.strays[id].Has(file) && (primary || host.Stock)) {
				err = errors.Join(err, p.noteOverwritten(s, id, file))
			}
			if p.noteStray(s, id, file); fresh && (host.Stock || !inCheckpoint(s.record(), id).Has(file)) {
				err = fmt.Errorf("the %s file of sector %d has been replaced meanwhile", file, sectorID.Number)
			}
		}
	}
	return err
}

// counts reports whether a copy on a path belongs in the index. lasting is
// for a primary one on a long-term path, as a scan declares it.
func counts(record store.Sector, file storiface.SectorFileType, id storiface.PathID, lasting bool) bool {
	ours := slices.Contains(record.Visited, id)
	switch {
	case slices.Contains(record.Homes[file], id):
		return true
	case record.Stored.Has(file):
		// Operators move stored files between paths by hand.
		return !ours || (lasting && !slices.Contains(record.Outdated, id))
	}
	return !ours && (record.Step == store.StepSealed || record.Step == store.StepRemoved)
}

// setHomes gives a record a map of its own, since its copies share theirs.
func setHomes(record *store.Sector, file storiface.SectorFileType, paths []storiface.PathID) {
	homes := map[storiface.SectorFileType][]storiface.PathID{}
	maps.Copy(homes, record.Homes)
	if homes[file] = paths; len(paths) == 0 {
		delete(homes, file)
	}
	record.Homes, record.Visited = homes, union(record.Visited, paths)
}

func union(a, b []storiface.PathID) []storiface.PathID {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func sameHomes(a, b store.Sector) bool { return maps.EqualFunc(a.Homes, b.Homes, slices.Equal) }

// settleIn makes a worker's paths homes of a locked sector's files: beside the
// present ones for files that are on their way, and alone for those that a task is to work on.
func (p *Pipeline) settleIn(s *sector, worker fleet.Identity, beside, alone storiface.SectorFileType, attempt *store.Attempt) error {
	next, files := s.record(), beside|alone
	next.Checkpoints = vacate(next.Checkpoints, files, worker.Paths)
	waited := forgetUnstopped(&next, func(c store.StockCall) bool { return c.Session == worker.Session })
	// An old copy must be gone before its path counts again.
	ctx, cancel := context.WithTimeout(p.lifetime, purgeTimeout)
	defer cancel()
	for _, id := range worker.Paths {
		if err := p.purge(ctx, s, id, worker, s.strays[id]&files); err != nil {
			return fetchError{err}
		}
	}

	_, writes := steps[next.Step].uses(next)
	for _, file := range files.Each() {
		// An input that is not there yet keeps its home, or its only copy would become a stray.
		here := slices.ContainsFunc(p.copies(next.Number, file), func(c storiface.SectorStorageInfo) bool { return slices.Contains(worker.Paths, c.ID) })
		if alone.Has(file) && (here || writes.Has(file)) && !next.Stored.Has(file) {
			setHomes(&next, file, union(nil, worker.Paths))
		} else {
			setHomes(&next, file, union(next.Homes[file], worker.Paths))
		}
	}
	if attempt == nil && !waited && len(next.Checkpoints) == 0 && sameHomes(next, s.record()) {
		return nil
	}
	return p.save(s, next, attempt)
}

// vacate takes paths out of the checkpoints' homes for some files.
func vacate(checkpoints []store.Checkpoint, files storiface.SectorFileType, paths []storiface.PathID) []store.Checkpoint {
	checkpoints = slices.Clone(checkpoints)
	for i, c := range checkpoints {
		homes := maps.Clone(c.Homes)
		for file := range homes {
			if files.Has(file) {
				homes[file] = slices.DeleteFunc(slices.Clone(homes[file]), func(id storiface.PathID) bool { return slices.Contains(paths, id) })
			}
		}
		checkpoints[i].Homes = homes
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
func inCheckpoint(record store.Sector, id storiface.PathID) (files storiface.SectorFileType) {
	for _, c := range record.Checkpoints {
		for file, homes := range c.Homes {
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
			if slices.Contains(s.record().Homes[file], id) {
				s.forgetStray(id, file)
				// A path that has been detached declares the file again when it returns.
				_ = index.StorageDeclareSector(p.lifetime, id, sectorID, file, false)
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
