package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A file under a sector's name need not be this sector's: a path may come from
// another miner, or the database may be older than the disks. Such a file is
// foreign. It is stored as that, never listed for the sector, and never deleted.

// isOurs reports whether the sector's record can account for a copy on a path.
func isOurs(record model.Record, file storiface.SectorFileType, id storiface.PathID) bool {
	return slices.Contains(record.UsedPaths, id) && !record.Custody.Foreign[id].Has(file) &&
		(!updated.Has(file) || withMilestones(record).Custody.Updated)
}

// withMilestones notes how far a sector has ever come.
func withMilestones(record model.Record) model.Record {
	now, finalize := steps[record.Step], steps[model.StepFinalize]
	finalizing := now != nil && now.flow[0] == finalize.flow[0] && now.position >= finalize.position
	custody := &record.Custody
	custody.Finalized = custody.Finalized || finalizing || record.Stored != storiface.FTNone || record.Download != nil
	custody.Updated = custody.Updated || record.Update != nil
	return record
}

// setForeign gives a record a map of its own, since its copies share theirs.
func setForeign(record *model.Record, id storiface.PathID, files storiface.SectorFileType) {
	record.Custody.Foreign = withEntry(record.Custody.Foreign, id, files)
}

// withEntry returns a copy of a map with one entry changed, or deleted for the zero value.
func withEntry[K, V comparable](old map[K]V, key K, value V) map[K]V {
	if old[key] == value {
		return old
	}
	var zero V
	changed := map[K]V{}
	maps.Copy(changed, old)
	changed[key] = value
	if value == zero {
		delete(changed, key)
	}
	return changed
}

// yieldsToForeign reports whether a foreign file stops a sector: one that is not
// sealed yet would take its name. After the hand-over the file may be lotus-miner's copy.
func yieldsToForeign(record model.Record) bool {
	return steps[record.Step] != nil && record.Stored == storiface.FTNone && (record.Chain == nil || record.Chain.Offered == "")
}

func foreignReason(number abi.SectorNumber, id storiface.PathID) string {
	return fmt.Sprintf("path %s holds files of another sector %d, or of this one from after the database was last written: "+
		"move them off the path and run `miner sectors retry %[2]d`, or run `miner sectors remove %[2]d`, which leaves them", id, number)
}

// markForeign stores that some files on a path are not a locked sector's. A task
// that is running goes on, since its worker leaves them alone.
func (p *Pipeline) markForeign(s *sector, id storiface.PathID, files storiface.SectorFileType) error {
	next := s.record()
	known := next.Custody.Foreign[id]
	stops := yieldsToForeign(next) && next.Error == ""
	s.forgetStray(id, files)
	if files&^known == storiface.FTNone && !stops {
		return nil
	}
	log.Warnw("keeping files that this miner did not put there", "sector", s.number, "files", files.String(), "path", id)
	setForeign(&next, id, known|files)
	if !stops {
		return p.save(s, next)
	}
	next.Error = foreignReason(s.number, id)
	if s.job != nil && s.job.running {
		return p.save(s, next)
	}
	return p.supersede(s, next, detour(next.Error), nil)
}

// afterForeign stops a sector whose worker has found a foreign file in its way.
func afterForeign(record model.Record, failure *storiface.CallError) model.Record {
	setForeign(&record, failure.ForeignOn, record.Custody.Foreign[failure.ForeignOn]|failure.Foreign)
	if record.Error == "" {
		record.Error = fmt.Sprintf("%s: move it off the path and run `miner sectors retry %d`", headline(failure), record.Number)
	}
	return record
}

// foreignIn returns a failure that names a foreign file. One that has turned out
// to be a stray of the locked sector is deleted before the next attempt instead.
func (s *sector) foreignIn(err error) *storiface.CallError {
	failure, ok := errors.AsType[*storiface.CallError](err)
	if !ok || !allFiles.Has(failure.Foreign) || s.strays[failure.ForeignOn].Has(failure.Foreign) {
		return nil
	}
	return failure
}

// checkForeignGone forgets the foreign files that have been moved away, and fails for
// one that is still in the sector's way. Those out of reach stop it again when they return.
func (p *Pipeline) checkForeignGone(ctx context.Context, record *model.Record) error {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	for id, files := range record.Custody.Foreign {
		if !p.inReach(id) {
			continue
		}
		for _, file := range files.Each() {
			err := p.whileListed(ctx, record.Number, id, file, func() error {
				_, err := p.Remote.Size(ctx, id, p.id(record.Number), file)
				return err
			})
			// A stock worker has only one answer for all that it cannot send.
			if host, _ := p.Fleet.Host(id); transfer.Missing(err) != storiface.FTNone || (err != nil && host.Stock) {
				setForeign(record, id, record.Custody.Foreign[id]&^file)
			} else if yieldsToForeign(*record) {
				return errors.New(foreignReason(record.Number, id))
			}
		}
	}
	return nil
}

// whileListed runs a request for a copy that the index does not list. A stock worker
// serves and deletes only what is listed, so there the copy is, for that long.
func (p *Pipeline) whileListed(ctx context.Context, number abi.SectorNumber, id storiface.PathID, files storiface.SectorFileType, request func() error) error {
	if host, _ := p.Fleet.Host(id); !host.Stock {
		return request()
	}
	index, sectorID := p.Peers.Index, p.id(number)
	if err := index.StorageDeclareSector(ctx, id, sectorID, files, false); err != nil {
		return err
	}
	return errors.Join(request(), index.StorageDropSector(p.lifetime, id, sectorID, files))
}

// checkNotFinished comes before anything is done to the files of a locked sector that
// was never finalized. If a long-term path has a finalized cache all the same, the
// record is behind the disk, and the files in long-term storage are the finished sector.
func (p *Pipeline) checkNotFinished(ctx context.Context, s *sector) error {
	for id := range s.unchecked {
		if withMilestones(s.record()).Custody.Finalized {
			break
		}
		if host, _ := p.Fleet.Host(id); !p.inReach(id) || host.Stock {
			continue
		}
		finalized, err := p.Remote.IsFinalized(ctx, id, p.id(s.number))
		switch {
		case finalized:
			if err := p.disownLongTerm(s); err != nil {
				return err
			}
		case err != nil && transfer.Missing(err) == storiface.FTNone:
			return fetchError{err}
		}
		delete(s.unchecked, id)
	}
	return nil
}

// noteLongTerm has checkNotFinished look at a long-term path on which a locked sector has a file.
func (s *sector) noteLongTerm(id storiface.PathID) {
	if withMilestones(s.record()).Custody.Finalized {
		return
	}
	if s.unchecked == nil {
		s.unchecked = map[storiface.PathID]bool{}
	}
	s.unchecked[id] = true
}

// disownLongTerm marks all of a locked sector's copies in long-term storage as foreign.
func (p *Pipeline) disownLongTerm(s *sector) (err error) {
	held := p.Index.Holders(p.id(s.number))
	for id, files := range s.strays {
		held[id] |= files
	}
	for id, files := range held {
		if p.isLongTerm(id) {
			err = errors.Join(err, p.markForeign(s, id, files))
		}
	}
	return err
}

func (p *Pipeline) isLongTerm(id storiface.PathID) bool {
	path, _ := p.Peers.Index.StorageInfo(p.lifetime, id) // one that is not attached is neither
	return path.CanStore
}
