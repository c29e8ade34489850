package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

// purgeTimeout bounds the deletions of one sweep, command or assignment.
const purgeTimeout = 10 * time.Second

// noteStray has an old copy of a locked sector's file deleted, once that is safe.
func (p *Pipeline) noteStray(s *sector, id storiface.PathID, file storiface.SectorFileType) {
	if !isOurs(s.record(), file, id) {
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

// purge deletes some of a locked sector's strays on one path. It returns errUnseen if one has to stay.
func (p *Pipeline) purge(ctx context.Context, s *sector, id storiface.PathID, files storiface.SectorFileType) error {
	if files&s.strays[id] == storiface.FTNone {
		return nil
	}
	if err := p.checkNotFinished(ctx, s); err != nil {
		return err
	}
	var unseen error
	for _, file := range (files & s.strays[id]).Each() {
		why, err := p.justify(ctx, s, file)
		if isUnexpected(s.record(), id) {
			err = errUnseen // its examination says whose it is
		}
		if downloads(s.record()).Has(file) && s.record().Checksums[file] != "" && !p.isLongTerm(id) {
			err = errUnseen // it may be the very file that was missed, and scratch space has no trash
		}
		if err != nil {
			unseen = fmt.Errorf("an old %s file of sector %d stays on path %s: %w", file, s.number, id, err)
			continue
		}
		if err := p.deleteAt(ctx, s.number, id, file, why); err != nil {
			return fmt.Errorf("deleting an old copy of sector %d: %w", s.number, err)
		}
		s.forgetStray(id, file)
	}
	return unseen
}

// deleteAt is the one way in which the pipeline deletes a copy.
func (p *Pipeline) deleteAt(ctx context.Context, number abi.SectorNumber, id storiface.PathID, files storiface.SectorFileType, why transfer.Removal) error {
	err := p.whileListed(ctx, number, id, files, func() error { return p.Remote.RemoveAt(ctx, id, p.id(number), files, why) })
	if err != nil {
		return err
	}
	log.Infow("a copy is deleted", "sector", number, "files", files.String(), "path", id, "reason", why.Reason, "outlived by", why.Outliving())
	return p.Peers.Index.StorageDropSector(p.lifetime, id, p.id(number), files)
}

// purgeLive deletes a locked sector's strays wherever a worker answers, once they have been replaced.
func (p *Pipeline) purgeLive(ctx context.Context, s *sector) (err error) {
	for id, files := range s.strays {
		if _, reach := p.Fleet.Host(id); reach != workers.Live {
			continue
		}
		if failure := p.purge(ctx, s, id, files&^inCheckpoint(s.record(), id)); !errors.Is(failure, errUnseen) {
			err = errors.Join(err, failure)
		}
	}
	next := s.record()
	next.DirtyPaths = slices.DeleteFunc(slices.Clone(next.DirtyPaths), func(id storiface.PathID) bool { return p.isClean(s, id) })
	if len(next.DirtyPaths) < len(s.record().DirtyPaths) {
		err = errors.Join(err, p.save(s, next))
	}
	p.enrol(p.littered, s, len(s.strays)+len(s.record().DirtyPaths) > 0)
	return err
}

// isClean reports whether a path has no stray of a locked sector, and cannot turn out to have one.
func (p *Pipeline) isClean(s *sector, id storiface.PathID) bool {
	return s.strays[id] == storiface.FTNone && p.inReach(id) && !p.Fleet.HasGivenUp(id, p.id(s.number))
}

// tidy deletes a sector's strays now. What it cannot delete in time is left to the sweeps.
func (p *Pipeline) tidy(ctx context.Context, s *sector) {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	s.mu.Lock()
	if err := p.purgeLive(ctx, s); err != nil {
		log.Warnw("files will be deleted when their worker answers", "sector", s.number, "error", err)
	}
	examined := p.examineLater(s)
	s.mu.Unlock()
	awaitIfSet(ctx, examined)
}

func awaitIfSet(ctx context.Context, done <-chan struct{}) {
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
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
		p.examineLater(s)
		s.mu.Unlock()
	}
	return err
}
