package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// A worker that returns after it was given up brings copies of a sector's files
// from an earlier step, which look just like the current ones. So the pipeline
// stores each file's homes before a worker touches it. A copy elsewhere is a
// stray: the index never hears of it, and if it is one that we made, it is deleted.

// purgeTimeout bounds the deletions of one sweep or one assignment.
const purgeTimeout = 10 * time.Second

// Declare stands in front of the index's StorageDeclareSector.
func (p *Pipeline) Declare(ctx context.Context, id storiface.PathID, sectorID abi.SectorID, types storiface.SectorFileType, primary bool) error {
	index := p.Peers.Index
	p.mu.Lock()
	s := p.sectors[sectorID.Number]
	p.mu.Unlock()
	if s == nil || sectorID.Miner != p.Actor || types&^storiface.FTAll != 0 {
		return index.StorageDeclareSector(ctx, id, sectorID, types, primary)
	}
	path, err := index.StorageInfo(ctx, id)
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range types.Each() {
		if counts(s.record, file, path.PathConfig) {
			err = errors.Join(err, index.StorageDeclareSector(ctx, id, sectorID, file, primary))
			continue
		}
		p.noteStray(s, id, file)
		// This is a late result rather than a scan. Were it accepted, its worker would delete the other copies.
		if primary && !path.CanStore {
			err = fmt.Errorf("the %s file of sector %d has been replaced meanwhile", file, sectorID.Number)
		}
	}
	return err
}

// counts reports whether a copy on a path belongs in the index.
func counts(record store.Sector, file storiface.SectorFileType, path storiface.PathConfig) bool {
	ours := slices.Contains(record.Visited, path.ID)
	switch record.Step {
	case store.StepRemoved:
		return !ours
	case store.StepSealed:
		// Operators move sealed sectors between paths by hand.
		return path.CanStore || !ours || slices.Contains(record.Homes[file], path.ID)
	}
	return slices.Contains(record.Homes[file], path.ID)
}

// settleIn makes a worker's paths homes of a locked sector's files: beside the
// present ones while the files move, and alone once a task is to run on them.
func (p *Pipeline) settleIn(s *sector, files storiface.SectorFileType, paths []storiface.PathID, alone bool, attempt *store.Attempt) error {
	// An old copy must be gone before its path counts again.
	ctx, cancel := context.WithTimeout(p.lifetime, purgeTimeout)
	defer cancel()
	for _, id := range paths {
		if err := p.purge(ctx, s, id, paths); err != nil {
			return fetchError{err}
		}
	}

	next := s.record
	next.Homes = map[storiface.SectorFileType][]storiface.PathID{}
	maps.Copy(next.Homes, s.record.Homes)
	for _, file := range files.Each() {
		if alone {
			next.Homes[file] = paths
		} else {
			next.Homes[file] = union(next.Homes[file], paths)
		}
		next.Visited = union(next.Visited, paths)
	}
	if err := p.save(s, next, attempt); err != nil {
		return err
	}
	return p.hideStrays(s)
}

func union(a, b []storiface.PathID) []storiface.PathID {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// hideStrays takes the copies that no longer count out of the index.
func (p *Pipeline) hideStrays(s *sector) error {
	id := p.id(s.record.Number)
	for _, file := range storiface.FTAll.Each() {
		copies, err := p.Peers.Index.StorageFindSector(p.lifetime, id, file, 0, false)
		for _, c := range copies {
			if !counts(s.record, file, storiface.PathConfig{ID: c.ID, CanStore: c.CanStore}) {
				p.noteStray(s, c.ID, file)
				err = errors.Join(err, p.Peers.Index.StorageDropSector(p.lifetime, c.ID, id, file))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) noteStray(s *sector, id storiface.PathID, file storiface.SectorFileType) {
	if !slices.Contains(s.record.Visited, id) {
		log.Warnw("ignoring a file that this miner did not put there", "sector", s.record.Number, "file", file.String(), "path", id)
		return
	}
	if s.strays == nil {
		s.strays = map[storiface.PathID]storiface.SectorFileType{}
	}
	s.strays[id] |= file
	p.mu.Lock()
	defer p.mu.Unlock()
	p.littered[s] = true
}

// purge deletes a locked sector's strays on one of a worker's paths.
func (p *Pipeline) purge(ctx context.Context, s *sector, id storiface.PathID, workerPaths []storiface.PathID) error {
	if s.strays[id] == storiface.FTNone {
		return nil
	}
	if err := p.Peers.RemoveAt(ctx, id, workerPaths, p.id(s.record.Number), s.strays[id]); err != nil {
		return fmt.Errorf("deleting an old copy of sector %d: %w", s.record.Number, err)
	}
	delete(s.strays, id)
	return nil
}

// purgeLive deletes a locked sector's strays wherever a worker answers.
func (p *Pipeline) purgeLive(ctx context.Context, s *sector, live livePaths) (err error) {
	for id := range s.strays {
		if workerPaths, ok := live[id]; ok {
			err = errors.Join(err, p.purge(ctx, s, id, workerPaths))
		}
	}
	if len(s.strays) == 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.littered, s)
	}
	return err
}

func (p *Pipeline) purgeAll(ctx context.Context, live livePaths) (err error) {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	p.mu.Lock()
	littered := slices.Collect(maps.Keys(p.littered))
	p.mu.Unlock()
	for _, s := range littered {
		s.mu.Lock()
		err = errors.Join(err, p.purgeLive(ctx, s, live))
		s.mu.Unlock()
	}
	return err
}
