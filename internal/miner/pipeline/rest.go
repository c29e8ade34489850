package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A sealed sector rests between flows, and has only its stored files then.

func checkAtRest(record model.Record) error {
	switch {
	case record.Chain != nil:
		return errAtLotus(record)
	case record.Step == model.StepSealed && record.Error == "":
		return nil
	case record.Error != "" && record.Stored != storiface.FTNone:
		return fmt.Errorf("sector %d has failed: `miner sectors retry %[1]d` resumes its work, and `miner sectors cancel %[1]d` drops it", record.Number)
	}
	return fmt.Errorf("sector %d is in %s, and must be Sealed for this", record.Number, stateOf(record))
}

// begin starts a flow on a sector that rests.
func (p *Pipeline) begin(number abi.SectorNumber, first model.Step, edit func(next *model.Record) error) error {
	return p.change(number, func(_ *sector, next *model.Record) error {
		if err := checkAtRest(*next); err != nil {
			return err
		}
		if err := edit(next); err != nil {
			return err
		}
		enter(next, first)
		return nil
	})
}

// checkWhole comes before a command that will depend on a sealed sector's replica, and
// reads all of that. allowed is the command's own check, which is quick and so goes first.
func (p *Pipeline) checkWhole(ctx context.Context, number abi.SectorNumber, refusal string, allowed func(model.Record) error) error {
	if err := p.identifyCopies(ctx, number); err != nil {
		return err
	}
	s := p.roll.get(number)
	if err := allowed(s.record()); err != nil {
		return err
	}
	if _, err := p.readBack(ctx, s, decodable(s.record())); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("sector %d %s, as %w: `miner sectors check %[1]d` says more", number, refusal, err))
	}
	return nil
}

// enter puts a sector that has left its rest at a flow's first step.
func enter(record *model.Record, first model.Step) {
	record.Step, record.StoredAt = first, map[storiface.SectorFileType][]storiface.PathID{}
	for _, file := range pinned(*record).Each() {
		record.StoredAt[file] = record.Locations[file]
	}
}

// release gives up a stored file. Its copies become strays.
func release(record *model.Record, file storiface.SectorFileType) {
	unstore(record, file)
	setHomes(record, file, nil)
}

func unstore(record *model.Record, file storiface.SectorFileType) {
	if record.Stored.Has(file) {
		record.Stored &^= file
		record.Custody.Released = withEntry(record.Custody.Released, file, record.Checksums[file])
	}
}

// keepFallback comes before a flow takes a stored file's homes away. The file may only be out of reach.
func keepFallback(record *model.Record, file storiface.SectorFileType) {
	if record.Stored.Has(file) {
		record.Custody.Fallback = withPaths(record.Custody.Fallback, file, record.Locations[file])
	}
}

// useFallback has a file count as stored again, where it was before the present flow.
func useFallback(record *model.Record, file storiface.SectorFileType) {
	homes := record.Custody.Fallback[file]
	setHomes(record, file, homes)
	record.Stored, record.StoredAt = record.Stored|file, withPaths(record.StoredAt, file, homes)
	record.Custody.Fallback = withPaths(record.Custody.Fallback, file, nil)
}

// takeBack stops making a locked sector's file again, since its stored copy has come back into reach.
func (p *Pipeline) takeBack(s *sector, file storiface.SectorFileType) error {
	next := s.record()
	useFallback(&next, file)
	next.Download = maps.Clone(next.Download)
	delete(next.Download, file)
	for _, other := range downloads(next).Each() {
		setHomes(&next, other, nil)
	}
	next.Step, next.Checkpoints = model.StepDownload, nil
	if len(next.Download) == 0 {
		next.Error = ""
		p.comeToRest(s, &next)
	}
	log.Infow("a stored file is back in reach, and is not made again", "sector", s.number, "file", file.String())
	return p.redirect(s, next, detour(fmt.Sprintf("its stored %s file is back in reach", file)))
}

// dropFlow leaves a locked sector as it was before its present flow, but for a copy that has been deleted.
func (p *Pipeline) dropFlow(s *sector, record *model.Record) {
	deleted := record.Step == model.StepRelease && len(p.copies(s.number, unsealed)) == 0 &&
		!slices.ContainsFunc(record.Locations[unsealed], func(id storiface.PathID) bool { return !p.inReach(id) })
	for _, file := range downloads(*record).Each() {
		setHomes(record, file, nil) // it may not have been checked
	}
	for file := range record.Custody.Fallback {
		if !deleted {
			useFallback(record, file)
		}
	}
	record.Error = ""
	p.comeToRest(s, record)
}

// comeToRest ends a flow. What it has left in scratch space becomes strays.
func (p *Pipeline) comeToRest(s *sector, record *model.Record) {
	record.Step, record.Failures, record.Rewinds = model.StepSealed, 0, 0
	record.Checkpoints, record.Download = nil, nil
	record.Custody.Made, record.Custody.Fallback = nil, nil
	if !isUpdated(*record) {
		record.Update = nil
	}
	record.Checksums = maps.Clone(record.Checksums)
	for _, file := range allFiles.Each() {
		homes, rested := record.StoredAt[file]
		switch {
		case !record.Stored.Has(file):
			delete(record.Checksums, file)
		case !rested:
			homes = p.lastingHomes(*record, file)
		}
		setHomes(record, file, homes)
	}
	record.StoredAt = nil
	p.noteOutdated(s, record)
}

// noteOutdated stores on which paths a locked sector that comes to rest may have left a copy.
func (p *Pipeline) noteOutdated(s *sector, record *model.Record) {
	listed := p.Index.Holders(p.id(s.number))
	for _, id := range record.UsedPaths {
		leftOver := slices.ContainsFunc(listed[id].Each(), func(file storiface.SectorFileType) bool { return !slices.Contains(record.Locations[file], id) })
		if leftOver || !p.isClean(s, id) {
			record.DirtyPaths = union(record.DirtyPaths, []storiface.PathID{id})
		}
	}
}

// lastingHomes narrows a file's homes to the long-term paths that hold it, if those are known.
func (p *Pipeline) lastingHomes(record model.Record, file storiface.SectorFileType) (lasting []storiface.PathID) {
	for _, c := range p.copies(record.Number, file) {
		if c.CanStore && slices.Contains(record.Locations[file], c.ID) {
			lasting = append(lasting, c.ID)
		}
	}
	if lasting == nil {
		return record.Locations[file]
	}
	return lasting
}

// Cancel stops the work on a sealed sector, and leaves it as it was before.
func (p *Pipeline) Cancel(ctx context.Context, number abi.SectorNumber) error {
	var mayBeDone bool
	s, unlock, err := p.halt(ctx, number, "cancel", func(record model.Record) error {
		mayBeDone = record.Error == model.GoneBackCause
		switch {
		case record.Step == model.StepSealed:
			return fmt.Errorf("sector %d is Sealed, and nothing is being done to it", number)
		case record.Stored == storiface.FTNone:
			return fmt.Errorf("sector %d is not sealed yet: `miner sectors remove %[1]d` gives it up", number)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer unlock()
	var tooLate bool
	err = p.change(number, func(s *sector, next *model.Record) error {
		if s.job != nil {
			return fmt.Errorf("sector %d has been resumed meanwhile", number)
		}
		releasing := next.Step == model.StepRelease
		p.dropFlow(s, next)
		if mayBeDone {
			next.UsedPaths, next.DirtyPaths = nil, nil // what looks like the flow's leftovers may be its finished result
		}
		tooLate = releasing && !next.Stored.Has(unsealed)
		return nil
	})
	if err != nil {
		return err
	}
	p.tidy(ctx, s)
	if tooLate {
		return fmt.Errorf("sector %d is Sealed, but its unsealed copy is released already: `miner storage trash restore %[1]d` brings it back", number)
	}
	return nil
}
