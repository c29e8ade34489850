package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// A sealed sector rests between flows, and has only its stored files then.

func checkAtRest(record store.Sector) error {
	switch {
	case record.Chain != nil:
		return errAtLotus(record)
	case record.Step == store.StepSealed && record.Error == "":
		return nil
	case record.Error != "" && record.Stored != storiface.FTNone:
		return fmt.Errorf("sector %d has failed: `miner sectors retry %[1]d` resumes its work, and `miner sectors cancel %[1]d` drops it", record.Number)
	}
	return fmt.Errorf("sector %d is in %s, and must be Sealed for this", record.Number, stateOf(record))
}

// begin starts a flow on a sector that rests.
func (p *Pipeline) begin(number abi.SectorNumber, first store.Step, edit func(next *store.Sector) error) error {
	return p.change(number, func(_ *sector, next *store.Sector) error {
		if err := p.leaveRest(next); err != nil {
			return err
		}
		if err := edit(next); err != nil {
			return err
		}
		enter(next, first)
		return nil
	})
}

// leaveRest notes where the stored files are, since operators move them by hand.
func (p *Pipeline) leaveRest(record *store.Sector) error {
	if err := checkAtRest(*record); err != nil {
		return err
	}
	for _, file := range record.Stored.Each() {
		for _, c := range p.copies(record.Number, file) {
			setHomes(record, file, union(record.Homes[file], []storiface.PathID{c.ID}))
		}
	}
	return nil
}

// enter puts a sector that has left its rest at a flow's first step.
func enter(record *store.Sector, first store.Step) {
	record.Step, record.Resting = first, map[storiface.SectorFileType][]storiface.PathID{}
	for _, file := range pinned(*record).Each() {
		record.Resting[file] = record.Homes[file]
	}
}

// release gives up a stored file. Its copies become strays.
func release(record *store.Sector, file storiface.SectorFileType) {
	record.Stored &^= file
	setHomes(record, file, nil)
}

// comeToRest ends a flow. What it has left in scratch space becomes strays.
func (p *Pipeline) comeToRest(s *sector, record *store.Sector) {
	record.Step, record.Failures, record.Rewinds = store.StepSealed, 0, 0
	record.Checkpoints, record.Download = nil, nil
	if !isUpdated(*record) {
		record.Update = nil
	}
	record.Checksums = maps.Clone(record.Checksums)
	for _, file := range allFiles.Each() {
		homes, rested := record.Resting[file]
		switch {
		case !record.Stored.Has(file):
			delete(record.Checksums, file)
		case !rested:
			homes = p.lastingHomes(*record, file)
		}
		setHomes(record, file, homes)
	}
	record.Resting = nil
	for _, id := range record.Visited {
		if !p.isClean(s, id) {
			record.Outdated = union(record.Outdated, []storiface.PathID{id})
		}
	}
}

// lastingHomes narrows a file's homes to the long-term paths that hold it, if those are known.
func (p *Pipeline) lastingHomes(record store.Sector, file storiface.SectorFileType) (lasting []storiface.PathID) {
	for _, c := range p.copies(record.Number, file) {
		if c.CanStore && slices.Contains(record.Homes[file], c.ID) {
			lasting = append(lasting, c.ID)
		}
	}
	if lasting == nil {
		return record.Homes[file]
	}
	return lasting
}

// Cancel stops the work on a sealed sector, and leaves it as it was before.
func (p *Pipeline) Cancel(ctx context.Context, number abi.SectorNumber) error {
	s, unlock, err := p.halt(ctx, number, "cancel", func(record store.Sector) error {
		switch {
		case record.Step == store.StepSealed:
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
	err = p.change(number, func(s *sector, next *store.Sector) error {
		if s.job != nil {
			return fmt.Errorf("sector %d has been resumed meanwhile", number)
		}
		for _, file := range downloads(*next).Each() {
			setHomes(next, file, nil) // it may not have been checked
		}
		next.Error = ""
		p.comeToRest(s, next)
		return nil
	})
	if err == nil {
		p.tidy(ctx, s)
	}
	return err
}
