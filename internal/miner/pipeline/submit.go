package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

// Submit starts sectors. It returns once they and their data are on the miner's disk.
func (p *Pipeline) Submit(ctx context.Context, request api.SealRequest, data io.Reader) ([]abi.SectorNumber, error) {
	records, err := p.planFor(ctx, request)
	if err != nil {
		return nil, err
	}
	if len(request.Files) == 0 {
		return p.admit(ctx, records, request.Number, "")
	}
	// A used number is refused before the upload, and again after it.
	if request.Number != nil {
		numbers, err := p.reserve(sector.Reserve{Count: 1, First: request.Number})
		if err != nil {
			return nil, err
		}
		p.Events.Put(sector.Unreserve{Numbers: numbers})
	}
	upload, err := p.staging.upload(records[0].Pieces, request.Files, data)
	defer p.staging.discard(upload)
	if err != nil {
		return nil, err
	}
	return p.admit(ctx, records, request.Number, upload)
}

// SubmitPacked starts sectors whose pieces are the catalog's. Each draft has only its Pieces and its Priority.
func (p *Pipeline) SubmitPacked(ctx context.Context, drafts []sector.Record) ([]abi.SectorNumber, error) {
	request := api.SealRequest{Count: len(drafts)}
	if p.Chain == nil {
		request.Ticket, request.Seed = api.Random, api.Random
	}
	records, err := p.planFor(ctx, request)
	if err != nil {
		return nil, err
	}
	for i, draft := range drafts {
		records[i].Pieces, records[i].Priority = draft.Pieces, draft.Priority
	}
	return p.admit(ctx, records, nil, "")
}

// admit numbers, stores and starts sectors. The first gets the upload, if there is one.
func (p *Pipeline) admit(ctx context.Context, records []sector.Record, first *abi.SectorNumber, upload string) ([]abi.SectorNumber, error) {
	numbers, err := p.chooseNumbers(ctx, len(records), first, records[0].Chain != nil)
	if err != nil {
		p.Events.Put(sector.Unreserve{Numbers: numbers})
		return nil, err
	}
	slices.Sort(numbers)
	if err := p.storeAndStart(ctx, records, numbers, upload); err != nil {
		return nil, err
	}
	return numbers, nil
}

// storeAndStart gives the reserved numbers back if it fails.
func (p *Pipeline) storeAndStart(ctx context.Context, records []sector.Record, numbers []abi.SectorNumber, upload string) error {
	if err := p.store(ctx, records, numbers, upload); err != nil {
		p.Events.Put(sector.Unreserve{Numbers: numbers})
		return err
	}
	// They are stored, so a miner that stops now starts them when it is back.
	p.exchange(p.lifetime, nil, func(id sector.CommandID) sector.Event { return sector.Added{ID: id, Records: records} })
	return nil
}

func (p *Pipeline) store(ctx context.Context, records []sector.Record, numbers []abi.SectorNumber, upload string) error {
	for i, number := range numbers {
		records[i].Number = number
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := p.staging.vacate(numbers); err != nil {
		return err
	}
	if upload != "" {
		if err := p.staging.adopt(upload, numbers[0]); err != nil {
			return err
		}
	}
	if err := p.Store.AddSectors(p.lifetime, records); err != nil {
		return errors.Join(err, p.staging.vacate(numbers))
	}
	if upload != "" {
		p.staging.acknowledge(numbers[0])
	}
	return nil
}

// reserve waits for its reply whatever becomes of its caller, or the numbers would never be given back.
func (p *Pipeline) reserve(wanted sector.Reserve) ([]abi.SectorNumber, error) {
	reply := p.exchange(p.lifetime, nil, func(id sector.CommandID) sector.Event {
		wanted.ID = id
		return wanted
	})
	return reply.Numbers, reply.Err
}

// chooseNumbers returns those that it has reserved, also with an error. For the chain, they are numbers that lotus-miner will never use itself.
func (p *Pipeline) chooseNumbers(ctx context.Context, count int, first *abi.SectorNumber, forChain bool) (numbers []abi.SectorNumber, err error) {
	if !forChain || first != nil {
		numbers, err = p.reserve(sector.Reserve{Count: count, First: first})
		if err == nil && forChain {
			err = p.Chain.Client.ReserveThese(ctx, numbers)
		}
		return numbers, err
	}
	// lotus-miner does not know the sectors that were sealed here without it. Asking
	// for as many again as were used gets past any number of them in a few calls.
	for used := 0; len(numbers) < count; {
		theirs, err := p.Chain.Client.Reserve(ctx, max(count-len(numbers), used))
		if err != nil {
			return numbers, err
		}
		free, err := p.reserve(sector.Reserve{Count: count - len(numbers), Among: theirs})
		if err != nil {
			return numbers, err
		}
		numbers, used = append(numbers, free...), used+len(theirs)-len(free)
	}
	return numbers, nil
}

// planFor is plan for this pipeline, whose sectors may be meant for the chain.
func (p *Pipeline) planFor(ctx context.Context, request api.SealRequest) ([]sector.Record, error) {
	if p.Chain == nil {
		return plan(request, p.SectorSize)
	}
	if clean(request.Ticket) != "" || clean(request.Seed) != "" {
		return nil, errors.New("this miner takes tickets and seeds from the chain: leave out --ticket and --seed")
	}
	proof, err := p.Chain.Client.Proof(ctx)
	if err != nil {
		return nil, fmt.Errorf("nothing was started, as sector numbers come from lotus-miner: %w", err)
	}
	if request.Proof != nil && *request.Proof != proof {
		return nil, fmt.Errorf("lotus-miner takes only proof type %d, not %d: leave out --proof and --synthetic", proof, *request.Proof)
	}
	request.Proof, request.Ticket, request.Seed = &proof, api.Random, api.Later
	records, err := plan(request, p.SectorSize)
	for i := range records {
		records[i].Step, records[i].Ticket, records[i].Chain = sector.StepChainAddPiece, nil, &sector.Chain{Secret: rand.Text()}
	}
	return records, err
}
