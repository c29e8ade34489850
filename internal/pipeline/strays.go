package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/storiface"
)

// purgeTimeout bounds the deletions of one sweep, command or assignment.
const purgeTimeout = 10 * time.Second

func (p *Pipeline) noteStray(s *sector, id storiface.PathID, file storiface.SectorFileType) {
	if !slices.Contains(s.record().Visited, id) {
		log.Warnw("ignoring a file that this miner did not put there", "sector", s.record().Number, "file", file.String(), "path", id)
		return
	}
	if s.strays == nil {
		s.strays = map[storiface.PathID]storiface.SectorFileType{}
	}
	s.strays[id] |= file
	p.enrol(p.littered, s, true)
}

func (s *sector) forgetStray(id storiface.PathID, files storiface.SectorFileType) {
	if left := s.strays[id] &^ files; left != storiface.FTNone {
		s.strays[id] = left
	} else {
		delete(s.strays, id)
	}
}

// purge deletes some of a locked sector's strays on one of a worker's paths.
func (p *Pipeline) purge(ctx context.Context, s *sector, id storiface.PathID, host fleet.Identity, files storiface.SectorFileType) error {
	if files == storiface.FTNone {
		return nil
	}
	if err := p.deleteAt(ctx, s.record().Number, id, host, files); err != nil {
		return fmt.Errorf("deleting an old copy of sector %d: %w", s.record().Number, err)
	}
	s.forgetStray(id, files)
	return nil
}

func (p *Pipeline) deleteAt(ctx context.Context, number abi.SectorNumber, id storiface.PathID, host fleet.Identity, files storiface.SectorFileType) error {
	index, sectorID := p.Peers.Index, p.id(number)
	// A stock worker deletes only what the index lists.
	if host.Stock {
		if err := index.StorageDeclareSector(ctx, id, sectorID, files, false); err != nil {
			return err
		}
	}
	err := p.Remote.RemoveAt(ctx, id, sectorID, files)
	if err == nil || host.Stock {
		err = errors.Join(err, index.StorageDropSector(p.lifetime, id, sectorID, files))
	}
	return err
}

// purgeLive deletes a locked sector's strays wherever a worker answers, once they have been replaced.
func (p *Pipeline) purgeLive(ctx context.Context, s *sector) (err error) {
	for id, files := range s.strays {
		if host, reach := p.Fleet.Host(id); reach == fleet.Live {
			err = errors.Join(err, p.purge(ctx, s, id, host, files&^p.irreplaceable(s, id)))
		}
	}
	next := s.record()
	next.Outdated = slices.DeleteFunc(slices.Clone(next.Outdated), func(id storiface.PathID) bool { return p.isClean(s, id) })
	if len(next.Outdated) < len(s.record().Outdated) {
		err = errors.Join(err, p.save(s, next))
	}
	p.enrol(p.littered, s, len(s.strays)+len(s.record().Outdated) > 0)
	return err
}

// isClean reports whether a path has no stray of a locked sector, and cannot turn out to have one.
func (p *Pipeline) isClean(s *sector, id storiface.PathID) bool {
	return s.strays[id] == storiface.FTNone && p.inReach(id) && !p.Fleet.HasGivenUp(id, p.id(s.number))
}

// irreplaceable gives the files whose strays on a path may yet be needed.
func (p *Pipeline) irreplaceable(s *sector, id storiface.PathID) storiface.SectorFileType {
	files := inCheckpoint(s.record(), id)
	if stored := pinned(s.record()) & s.strays[id]; stored != storiface.FTNone {
		files |= stored &^ p.available(s.record())
	}
	return files
}

// tidy deletes a sector's strays now. What it cannot delete is left to the sweeps.
func (p *Pipeline) tidy(ctx context.Context, s *sector) {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := p.purgeLive(ctx, s); err != nil {
		log.Warnw("files will be deleted when their worker answers", "sector", s.record().Number, "error", err)
	}
}

func (p *Pipeline) purgeAll(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	for _, s := range p.members(p.littered) {
		if ctx.Err() != nil {
			break
		}
		s.mu.Lock()
		if failure := p.purgeLive(ctx, s); err == nil {
			err = failure
		}
		s.mu.Unlock()
	}
	return err
}
