package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// Submit starts sectors. It returns once they and their data are on the miner's disk.
func (p *Pipeline) Submit(ctx context.Context, request api.SealRequest, data io.Reader) ([]abi.SectorNumber, error) {
	records, err := p.planFor(ctx, request)
	if err != nil {
		return nil, err
	}
	var upload string
	if len(request.Files) > 0 {
		// A used number is refused before the upload, and again after it.
		if _, err := p.number(ctx, records, request.Number); err != nil {
			return nil, err
		}
		upload, err = p.staging.upload(records[0].Pieces, request.Files, data)
		defer p.staging.discard(upload)
		if err != nil {
			return nil, err
		}
	}
	return p.admit(ctx, records, request.Number, upload)
}

// admit numbers, stores and starts sectors. The first gets the upload, if there is one.
func (p *Pipeline) admit(ctx context.Context, records []model.Record, first *abi.SectorNumber, upload string) ([]abi.SectorNumber, error) {
	if err := p.awaitScans(ctx); err != nil {
		return nil, err
	}
	p.admitting.Lock()
	defer p.admitting.Unlock()
	numbers, err := p.reserve(ctx, records, first)
	if err != nil {
		return nil, err
	}
	if err := p.staging.vacate(numbers); err != nil {
		return nil, err
	}
	if upload != "" {
		if err := p.staging.adopt(upload, numbers[0]); err != nil {
			return nil, err
		}
	}
	if err := p.Store.AddSectors(p.lifetime, records); err != nil {
		return nil, errors.Join(err, p.staging.vacate(numbers))
	}
	if upload != "" {
		p.staging.acknowledge(numbers[0])
	}
	p.advanceAll(p.track(records))
	return numbers, nil
}

// number gives the records consecutive numbers from first, or else the next free ones.
func (p *Pipeline) number(ctx context.Context, records []model.Record, first *abi.SectorNumber) ([]abi.SectorNumber, error) {
	next := max(p.roll.highest(), p.highestUnseen()) + 1
	if first != nil {
		next = *first
	} else if next > abi.MaxSectorNumber-maxCount {
		next = 1 // someone took a number at the very top, so fill the gaps
	}
	var numbers []abi.SectorNumber
	for ; len(numbers) < len(records); next++ {
		if next > abi.MaxSectorNumber {
			return nil, fmt.Errorf("sector number %d is above the largest, %d", next, abi.MaxSectorNumber)
		}
		err := p.checkUnused(ctx, next)
		if err != nil && first != nil {
			return nil, err
		}
		if err == nil {
			records[len(numbers)].Number = next
			numbers = append(numbers, next)
		}
	}
	return numbers, nil
}

// checkUnused also looks at the paths, since sealing would overwrite a sector that another program left there.
func (p *Pipeline) checkUnused(ctx context.Context, number abi.SectorNumber) error {
	if p.roll.get(number) != nil {
		return fmt.Errorf("sector number %d is already used", number)
	}
	if p.WasLost != nil && p.WasLost(number) {
		return fmt.Errorf("sector number %d is already used: it was given to a sector that the database has lost", number)
	}
	copies, err := p.Peers.Index.StorageFindSector(ctx, p.id(number), storiface.FTAll, 0, false)
	if len(copies) > 0 {
		return fmt.Errorf("sector number %d is already used: path %s has its files", number, copies[0].ID)
	}
	return err
}
