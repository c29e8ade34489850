package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// Operators move sealed sectors by hand, so a stored file that appears on another
// path is listed at once, for PoSt. It may as well be another miner's sector of the
// same number. Which it is matters only to the commands that could delete it.

// identifyCopies makes a home of each listed copy that is the sector's own, and
// marks those that are foreign. One that cannot be told stays listed, and neither.
func (p *Pipeline) identifyCopies(ctx context.Context, number abi.SectorNumber) error {
	record, err := p.snapshot(number)
	if err != nil {
		return err
	}
	if len(record.Custody.Foreign) > 0 && record.Step == model.StepSealed {
		if record, err = p.reviewForeign(ctx, number); err != nil {
			return err
		}
	}
	for id, held := range p.Index.Holders(p.id(number)) {
		var own, foreign storiface.SectorFileType
		for _, file := range held.Each() {
			switch {
			case slices.Contains(record.Locations[file], id):
			case !record.Stored.Has(file):
				foreign |= file
			default:
				isOwn, isForeign := p.identifyCopy(ctx, record, id, file, held)
				if isOwn {
					own |= file
				} else if isForeign {
					foreign |= file
				}
			}
		}
		if own|foreign != storiface.FTNone {
			err = errors.Join(err, p.noteIdentified(number, record.Step, id, own, foreign))
		}
	}
	return errors.Join(err, ctx.Err())
}

// reviewForeign forgets the foreign files of a sealed sector that are gone, and those whose name one of its own has taken.
func (p *Pipeline) reviewForeign(ctx context.Context, number abi.SectorNumber) (model.Record, error) {
	if err := p.change(number, func(_ *sector, next *model.Record) error { return p.checkForeignGone(ctx, next) }); err != nil {
		return model.Record{}, err
	}
	s := p.roll.get(number)
	record := s.record()
	for id, files := range record.Custody.Foreign {
		for _, file := range (files & record.Stored).Each() {
			if have, _ := p.lookAtHomes(ctx, record, file); have != nil || !p.inReach(id) {
				continue
			}
			if sum, err := p.checksumUnlisted(ctx, number, id, file); err == nil && sum == record.Checksums[file] {
				p.adopt(ctx, s, id, file)
			}
		}
	}
	return s.record(), nil
}

// unexpectedStrays gives those of a locked sector's strays in reach that it cannot have left behind.
func (p *Pipeline) unexpectedStrays(s *sector) map[storiface.PathID]storiface.SectorFileType {
	strays := maps.Clone(s.strays)
	maps.DeleteFunc(strays, func(id storiface.PathID, _ storiface.SectorFileType) bool {
		return !isUnexpected(s.record(), id) || !p.inReach(id)
	})
	return strays
}

// identifyUnexpected has each copy that was put on a path by hand count if it matches
// its checksum, and else marks it as foreign. It reports whether one could not be read.
func (p *Pipeline) identifyUnexpected(ctx context.Context, s *sector) (unreadable bool) {
	s.mu.Lock()
	strays := p.unexpectedStrays(s)
	s.mu.Unlock()
	for id, files := range strays {
		for _, file := range files.Each() {
			sum, err := p.checksumUnlisted(ctx, s.number, id, file)
			if err == nil && sum == s.record().Checksums[file] && p.adopt(ctx, s, id, file) {
				continue
			}
			s.mu.Lock()
			switch {
			case !s.strays[id].Has(file) || !isUnexpected(s.record(), id):
			case transfer.Missing(err) != storiface.FTNone:
				s.forgetStray(id, file)
			case err != nil || p.markForeign(s, id, file) != nil:
				unreadable = true
			}
			s.mu.Unlock()
		}
	}
	return unreadable
}

// identifyCopy reads as little as it can: a finalized cache is 450 times smaller
// than its replica, and speaks for the other files on its path.
func (p *Pipeline) identifyCopy(ctx context.Context, record model.Record, id storiface.PathID, file, held storiface.SectorFileType) (own, foreign bool) {
	witness, byCache := file, held.Has(cache) && record.Checksums[cache] != ""
	if byCache {
		witness = cache
	}
	_, lack := p.lookAtHomes(ctx, record, witness)
	originalGone := len(lack) == len(record.Locations[witness])
	if !byCache && lack != nil && originalGone {
		return true, false // it was moved here
	}
	want := record.Checksums[witness]
	if want == "" {
		return false, false
	}
	sum, err := p.Remote.Checksum(ctx, id, p.id(record.Number), witness)
	// Once the original is gone, a copy that differs may be all that is left of the sector.
	return err == nil && sum == want, err == nil && sum != want && !originalGone
}

// lookAtHomes asks a file's homes whether they have it. Those that cannot tell are in neither list.
func (p *Pipeline) lookAtHomes(ctx context.Context, record model.Record, file storiface.SectorFileType) (have, lack []storiface.PathID) {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	listed := p.Index.Holders(p.id(record.Number))
	for _, id := range record.Locations[file] {
		if !p.inReach(id) {
			continue
		}
		if host, _ := p.Fleet.Host(id); host.Stock && !listed[id].Has(file) {
			lack = append(lack, id) // it knows of nothing but the index
			continue
		}
		if _, err := p.Remote.Size(ctx, id, p.id(record.Number), file); err == nil {
			have = append(have, id)
		} else if transfer.Missing(err) != storiface.FTNone {
			lack = append(lack, id)
		}
	}
	return have, lack
}

func (p *Pipeline) noteIdentified(number abi.SectorNumber, step model.Step, id storiface.PathID, own, foreign storiface.SectorFileType) error {
	s, err := p.lock(number)
	if err != nil {
		return err
	}
	defer s.mu.Unlock()
	next := s.record()
	if next.Step != step {
		return nil // what was seen no longer tells
	}
	for _, file := range own.Each() {
		addStoredHome(&next, file, id)
	}
	if err := p.save(s, next); err != nil || foreign == storiface.FTNone {
		return err
	}
	return p.markForeign(s, id, foreign)
}

// addStoredHome has a stored file's copy count, also once the present flow has ended.
func addStoredHome(record *model.Record, file storiface.SectorFileType, id storiface.PathID) {
	home := []storiface.PathID{id}
	setHomes(record, file, union(record.Locations[file], home))
	if resting, ok := record.StoredAt[file]; ok {
		record.StoredAt = withPaths(record.StoredAt, file, union(resting, home))
	}
}

// adopt has a stray or a foreign file count that has matched a stored file's checksum, and reports whether it does now.
func (p *Pipeline) adopt(ctx context.Context, s *sector, id storiface.PathID, file storiface.SectorFileType) bool {
	_, lack := p.lookAtHomes(ctx, s.record(), file)
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.record()
	if !(s.strays[id] | next.Custody.Foreign[id]).Has(file) || !pinned(next).Has(file) {
		return false
	}
	setForeign(&next, id, next.Custody.Foreign[id]&^file)
	addStoredHome(&next, file, id)
	if err := p.save(s, next); err != nil {
		log.Errorw("a stored file's copy cannot be made to count", "sector", s.number, "error", err)
		return false
	}
	s.forgetStray(id, file)
	// These fail only for a path that has just left, and declares its files again when it returns.
	for _, old := range lack {
		_ = p.Peers.Index.StorageDropSector(p.lifetime, old, p.id(s.number), file)
	}
	_ = p.Peers.Index.StorageDeclareSector(p.lifetime, id, p.id(s.number), file, p.isLongTerm(id))
	log.Infow("a stored file was found on another path, and counts there", "sector", s.number, "file", file.String(), "path", id)
	return true
}
