package pipeline

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/store"
)

const (
	maxPage = 10_000
	// watchLimit is short because a wait's reason changes without a new revision.
	watchLimit = time.Second
)

func stateOf(record store.Sector) api.SectorState {
	switch {
	case record.Error != "":
		return api.StateFailed
	case record.Step == store.StepSealed:
		return api.StateSealed
	case waitsForSeed(record):
		return api.StateWaitSeed
	}
	return steps[record.Step].state
}

// Info returns one sector.
func (p *Pipeline) Info(ctx context.Context, number abi.SectorNumber) (api.Sector, error) {
	s, err := p.lock(number)
	if err != nil {
		return api.Sector{}, err
	}
	defer s.mu.Unlock()
	return p.describe(ctx, s)
}

func (p *Pipeline) describe(ctx context.Context, s *sector) (api.Sector, error) {
	record := s.record
	attempts, err := p.Store.Attempts(ctx, record.Number)
	if err != nil {
		return api.Sector{}, err
	}
	wait, err := p.why(ctx, s)
	info := api.Sector{
		Number: record.Number, State: stateOf(record), ProofType: record.ProofType, Priority: record.Priority,
		Ticket: hex.EncodeToString(record.Ticket), Seed: hex.EncodeToString(record.Seed),
		CommD: record.CommD, CommR: record.CommR, Proof: record.Proof, InsecureParams: record.InsecureParams,
		Waiting: wait.Summary, Error: record.Error, Revision: s.revision,
		Pieces: []api.Piece{}, Attempts: []api.Attempt{},
	}
	for _, file := range filesOf(record) {
		shown := api.Piece{Name: file.Name, Size: file.Length, Offset: file.Offset, PaddedSize: file.Size}
		if file.CID.Defined() {
			shown.PieceCID = file.CID.String()
		}
		info.Pieces = append(info.Pieces, shown)
	}
	for _, a := range attempts {
		info.Attempts = append(info.Attempts, api.Attempt{
			Task: a.Task.Short(), Worker: a.Worker, Call: a.Call,
			Outcome: a.Outcome, Error: a.Error, Started: a.Started, Ended: a.Ended,
		})
	}
	return info, err
}

// List returns up to limit sectors, from a number upwards.
func (p *Pipeline) List(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error) {
	if limit < 1 || limit > maxPage {
		return nil, fmt.Errorf("the limit is %d, and must be from 1 to %d", limit, maxPage)
	}
	p.mu.Lock()
	numbers := slices.Collect(maps.Keys(p.sectors))
	p.mu.Unlock()
	slices.Sort(numbers)
	start, _ := slices.BinarySearch(numbers, from)

	page := []api.Sector{}
	for _, number := range numbers[start:] {
		s, err := p.lock(number)
		if err != nil {
			continue // removed
		}
		info, err := p.describe(ctx, s)
		if s.mu.Unlock(); err != nil {
			return nil, err
		}
		if page = append(page, info); len(page) == limit {
			break
		}
	}
	return page, nil
}

// Watch returns a sector once its revision differs from the given one, or after watchLimit.
func (p *Pipeline) Watch(ctx context.Context, number abi.SectorNumber, revision uint64) (api.Sector, error) {
	s, err := p.lock(number)
	if err != nil {
		return api.Sector{}, err
	}
	same, changed := s.revision == revision, s.changed
	s.mu.Unlock()
	if same {
		select {
		case <-changed:
		case <-time.After(watchLimit):
		case <-ctx.Done():
		}
	}
	return p.Info(ctx, number)
}

// Why says what a sector waits for, or what it is doing instead.
func (p *Pipeline) Why(ctx context.Context, number abi.SectorNumber) (api.Wait, error) {
	s, err := p.lock(number)
	if err != nil {
		return api.Wait{}, err
	}
	defer s.mu.Unlock()
	wait, err := p.why(ctx, s)
	switch {
	case wait.Summary != "":
	case s.record.Error != "":
		wait.Summary = "it has failed: " + s.record.Error
	case s.job != nil && s.job.attempt != nil:
		wait.Summary = fmt.Sprintf("%s is running on %s", s.job.task.Type.Short(), s.job.attempt.Worker)
	default:
		wait.Summary = "it waits for nothing: it is in " + string(stateOf(s.record))
	}
	return wait, err
}

func (p *Pipeline) why(ctx context.Context, s *sector) (api.Wait, error) {
	wait := api.Wait{Workers: []api.WorkerRefusal{}}
	switch {
	case s.record.Error != "":
	case s.job != nil && !s.job.settled:
		return p.Fleet.Why(ctx, s.job.task.ID)
	case waitsForSeed(s.record):
		wait.Summary = fmt.Sprintf("it needs its seed: `miner sectors seed %d HEX`", s.record.Number)
	case s.backoff != nil:
		wait.Summary = "it pauses before the next attempt"
	}
	return wait, nil
}
