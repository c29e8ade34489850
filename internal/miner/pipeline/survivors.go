package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

// The index says where a file was, not that it is still there, or whole. So a copy
// is deleted only once its survivors, the files that will then hold its data, have
// just been read. That takes minutes, so it is done without the sector's lock.

const (
	// sightingLifetime is how long a reading counts as just done.
	sightingLifetime = time.Minute
	// rereadPause keeps the sweeps from reading a damaged file over and over.
	rereadPause = time.Hour
	// maxExaminations bounds the sectors that are read at once for the sake of their strays.
	maxExaminations = 4
)

// errUnseen puts a deletion off until its survivors have been read.
var errUnseen = errors.New("the copy that is to outlive it has not been seen whole")

// A sighting is a copy that was read, and matched its checksum.
type sighting struct {
	path storiface.PathID
	at   time.Time
}

// decodable gives the stored files from which a sealed sector's data can be had again.
func decodable(record model.Record) storiface.SectorFileType {
	if isUpdated(record) {
		return updated | cache
	}
	return replica
}

// isStaged reports whether the miner's own copy is the source of the sector's data at present.
func isStaged(record model.Record) bool {
	return steps[record.Step] != nil && (record.Stored == storiface.FTNone || (record.Update != nil && !isUpdated(record)))
}

// survivorsOf gives the stored files that must be whole before a copy of a file goes.
func survivorsOf(record model.Record, file storiface.SectorFileType) storiface.SectorFileType {
	// The pieces of a sector that was sealed elsewhere are not known.
	mayHoldData := hasData(record) || len(record.Pieces) == 0
	switch {
	case record.Stored == storiface.FTNone, downloads(record).Has(file):
		return storiface.FTNone
	case record.Stored.Has(file):
		return file
	case file == unsealed && mayHoldData && !isStaged(record), file == sectorKey:
		return decodable(record)
	}
	return storiface.FTNone
}

// justify returns why a stray of a locked sector may be deleted now, or errUnseen.
func (p *Pipeline) justify(ctx context.Context, s *sector, file storiface.SectorFileType) (transfer.Removal, error) {
	record := s.record()
	why := transfer.Removal{Reason: "the sector has gone on without this copy"}
	switch survivors := survivorsOf(record, file); {
	case record.Step == model.StepRemoved:
		return transfer.Removal{Reason: "the operator removed the sector", SkipTrash: record.Custody.SkipTrash}, nil
	case survivors != storiface.FTNone:
		if !record.Stored.Has(file) {
			why.Reason = "the file is released"
		}
		why.Survivor = transfer.CopyOn(s.seen[survivors.Each()[0]].path, survivors)
		return why, p.checkStillThere(ctx, s, survivors)
	case record.Chain != nil && record.Chain.Downloaded:
		why.Survivor = "lotus-miner's copy"
	case !isStaged(record) || !hasData(record):
		why.Survivor = "nothing, as it holds none of the sector's data"
	case p.staging.check(record) == nil:
		why.Survivor = "the miner's copy of the data"
	default:
		have, _ := p.lookAtHomes(ctx, record, unsealed)
		if have == nil {
			return why, errUnseen
		}
		why.Survivor = transfer.CopyOn(have[0], unsealed)
	}
	return why, nil
}

// checkStillThere requires that a locked sector's files were just read, and have not been moved since.
func (p *Pipeline) checkStillThere(ctx context.Context, s *sector, files storiface.SectorFileType) error {
	if s.unseen(files) != storiface.FTNone {
		return errUnseen
	}
	listed := p.Index.Holders(p.id(s.number))
	for _, file := range files.Each() {
		path := s.seen[file].path
		if _, err := p.Remote.Size(ctx, path, p.id(s.number), file); err != nil || !listed[path].Has(file) {
			delete(s.seen, file)
			return errUnseen
		}
	}
	return nil
}

// unseen gives those of a locked sector's files that have not just been read.
func (s *sector) unseen(files storiface.SectorFileType) storiface.SectorFileType {
	for file, seen := range s.seen {
		if time.Since(seen.at) < sightingLifetime {
			files &^= file
		}
	}
	return files
}

// A notWholeError names a stored file of which no copy has passed its check.
type notWholeError struct{ api.FileCheck }

func (e notWholeError) Error() string {
	return fmt.Sprintf("its %s file is %s (%s)", e.File, e.Status, e.Detail)
}

// readBack compares some of a sector's stored files with their checksums, and notes
// the copies that pass. It returns the first file of which none does. The sector is not locked.
func (p *Pipeline) readBack(ctx context.Context, s *sector, files storiface.SectorFileType) (bad storiface.SectorFileType, err error) {
	whole := map[storiface.SectorFileType]storiface.PathID{}
	for _, file := range files.Each() {
		if whole[file], err = p.findWhole(ctx, s.record(), file); err != nil {
			delete(whole, file)
			bad = file
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[storiface.SectorFileType]sighting{}
	}
	delete(s.seen, bad)
	for file, path := range whole {
		s.seen[file] = sighting{path, time.Now()}
	}
	return bad, err
}

// findWhole passes over the copies that a task has borrowed, since those are about to go.
func (p *Pipeline) findWhole(ctx context.Context, record model.Record, file storiface.SectorFileType) (storiface.PathID, error) {
	worst := p.checkUnlisted(record, file)
	for _, c := range p.copies(record.Number, file) {
		if resting, inFlow := record.StoredAt[file]; inFlow && !c.CanStore && !slices.Contains(resting, c.ID) {
			continue
		}
		status, detail := api.FileUnreachable, "path "+string(c.ID)+" is out of reach"
		if p.inReach(c.ID) {
			status, detail = p.checkCopy(ctx, record, file, c.ID, false)
		}
		if status == api.FileGood || status == api.FilePresent {
			return c.ID, nil
		}
		if worst.Status != api.FileUnreachable || worst.Path == c.ID {
			worst = api.FileCheck{File: file.String(), Path: c.ID, Status: status, Detail: detail}
		}
	}
	return "", notWholeError{worst}
}

// examineLater has the survivors of a locked sector's strays read, and the strays then
// deleted. It returns a channel that is closed afterwards, or nil if nothing is to be read now.
func (p *Pipeline) examineLater(s *sector) <-chan struct{} {
	due := s.unseen(p.survivorsOfStrays(s)) != storiface.FTNone || len(p.unexpectedStrays(s)) > 0
	if s.examining != nil || time.Now().Before(s.examineAfter) || !due {
		return s.examining
	}
	done := make(chan struct{})
	s.examining = done
	go func() { // which ends with the pipeline
		defer close(done)
		var foundDamage bool
		if p.examinations.Acquire(p.lifetime, 1) == nil {
			foundDamage = p.examine(p.lifetime, s)
			foundDamage = p.identifyUnexpected(p.lifetime, s) || foundDamage
			p.examinations.Release(1)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.examining = nil
		if foundDamage {
			s.examineAfter = time.Now().Add(rereadPause)
		}
		ctx, cancel := context.WithTimeout(p.lifetime, purgeTimeout)
		defer cancel()
		_ = p.purgeLive(ctx, s) // the next sweep meets a failure again, and reports it
	}()
	return done
}

func (p *Pipeline) survivorsOfStrays(s *sector) (survivors storiface.SectorFileType) {
	for id, files := range s.strays {
		if _, reach := p.Fleet.Host(id); reach != workers.Live {
			continue
		}
		for _, file := range (files &^ inCheckpoint(s.record(), id)).Each() {
			survivors |= survivorsOf(s.record(), file)
		}
	}
	return survivors
}

// examine reads the survivors of a sector's strays, and looks among the strays for
// one that is not whole. It reports whether it has read a file in vain.
func (p *Pipeline) examine(ctx context.Context, s *sector) (foundDamage bool) {
	s.mu.Lock()
	files, strays := s.unseen(p.survivorsOfStrays(s)), maps.Clone(s.strays)
	s.mu.Unlock()
	for files != storiface.FTNone {
		bad, err := p.readBack(ctx, s, files)
		failure, ok := errors.AsType[notWholeError](err)
		if !ok {
			break
		}
		files &^= bad | (bad - 1) // those before it have passed
		found, misread := p.recoverFromStray(ctx, s, strays, bad, failure.Status == api.FileUnreachable)
		if !found && (misread || failure.Status == api.FileDamaged) {
			log.Warnw("old copies are kept, since what should outlive them is not whole", "sector", s.number, "reason", failure)
			foundDamage = true
		}
	}
	return foundDamage
}

// recoverFromStray has a stray count that matches a stored file's checksum, as after a move
// by hand. One in scratch space does not stand in for a copy that is only out of reach.
func (p *Pipeline) recoverFromStray(ctx context.Context, s *sector, strays map[storiface.PathID]storiface.SectorFileType, file storiface.SectorFileType, longTermOnly bool) (found, misread bool) {
	want := s.record().Checksums[file]
	for _, id := range slices.Sorted(maps.Keys(strays)) {
		if want == "" || !strays[id].Has(file) || !p.inReach(id) || (longTermOnly && !p.isLongTerm(id)) {
			continue
		}
		sum, err := p.checksumUnlisted(ctx, s.number, id, file)
		if err == nil && sum == want && p.adopt(ctx, s, id, file) {
			return true, false
		}
		misread = misread || (err == nil && sum != want)
	}
	return false, misread
}

func (p *Pipeline) checksumUnlisted(ctx context.Context, number abi.SectorNumber, id storiface.PathID, file storiface.SectorFileType) (sum string, err error) {
	err = p.whileListed(ctx, number, id, file, func() (err error) {
		sum, err = p.Remote.Checksum(ctx, id, p.id(number), file)
		return err
	})
	return sum, err
}
