package lotus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxProblemLength = 500
	// unknownSector is in lotus-miner's error for a sector that it does not have.
	unknownSector = "datastore: key not found"
)

// A reservation is never freed, so one whose reply was lost costs only its numbers.
func reservationName() string { return "sealyard-" + uuid.NewString() }

// Reserve takes the lowest free numbers from lotus-miner, for good.
func (c *Client) Reserve(ctx context.Context, count int) ([]abi.SectorNumber, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reserved, err := c.miner.SectorNumReserveCount(ctx, reservationName(), uint64(count))
	if err != nil {
		return nil, minerError(err)
	}
	all, err := reserved.All(uint64(count))
	if err == nil && len(all) != count {
		err = fmt.Errorf("asked for %d sector numbers, it reserved %d", count, len(all))
	}
	numbers := make([]abi.SectorNumber, len(all))
	for i, number := range all {
		numbers[i] = abi.SectorNumber(number)
	}
	return numbers, minerError(err)
}

// ReserveThese is Reserve for chosen numbers.
func (c *Client) ReserveThese(ctx context.Context, numbers []abi.SectorNumber) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// SectorNumReserve alone would take a number that is used on chain.
	known, err := c.miner.SectorNumAssignerMeta(ctx)
	if err != nil {
		return minerError(err)
	}
	wanted := bitfield.New()
	for _, number := range numbers {
		wanted.Set(uint64(number))
	}
	taken, err := bitfield.IntersectBitField(wanted, known.InUse)
	if err != nil {
		return minerError(err)
	}
	if first, err := taken.First(); err == nil {
		return fmt.Errorf("sector number %d is already used or reserved at lotus-miner", first)
	}
	return minerError(c.miner.SectorNumReserve(ctx, reservationName(), wanted, false))
}

// Offer hands a sector over. After an error lotus-miner may have it all the same, as Status tells.
func (c *Client) Offer(ctx context.Context, meta SectorMeta) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return minerError(c.miner.SectorReceive(ctx, meta))
}

// Status is what lotus-miner knows of a sector.
type Status struct {
	// State is Unknown if it has no such sector.
	State State
	CommR string
	Proof []byte
	// Problem is the failure that led to State, if one did.
	Problem string
	// Batched is set while its message waits for a batch to be sent, which may take a day.
	Batched bool
}

// Status asks about one sector.
func (c *Client) Status(ctx context.Context, number abi.SectorNumber) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.checkActor(ctx); err != nil {
		return Status{}, err
	}
	info, err := c.miner.SectorsStatus(ctx, number, false)
	switch {
	case err != nil && strings.Contains(err.Error(), unknownSector):
		return Status{}, nil
	case err != nil:
		return Status{}, minerError(err)
	case info.State == Unknown:
		return Status{}, fmt.Errorf("lotus-miner is recording sector %d", number)
	}
	status := Status{State: info.State, Proof: info.Proof}
	if info.CommR != nil {
		status.CommR = info.CommR.String()
	}
	if len(info.Log) > 0 {
		status.Problem = summarize(info.Log[len(info.Log)-1].Trace)
	}
	status.Batched, err = c.batched(ctx, number, info.State)
	return status, err
}

// batched tells a sector in a batch from one whose handler gave up in the same state.
func (c *Client) batched(ctx context.Context, number abi.SectorNumber, state State) (bool, error) {
	var batch []abi.SectorID
	var err error
	switch state {
	case SubmitPreCommitBatch:
		batch, err = c.miner.SectorPreCommitPending(ctx)
	case SubmitCommitAggregate:
		batch, err = c.miner.SectorCommitPending(ctx)
	}
	return slices.Contains(batch, abi.SectorID{Miner: c.actor, Number: number}), minerError(err)
}

// summarize leaves the stack frames out of a trace, which has them between the messages.
func summarize(trace string) string {
	var messages []string
	for line := range strings.Lines(trace) {
		if !strings.HasPrefix(line, "    ") {
			messages = append(messages, strings.TrimSpace(strings.TrimPrefix(line, "  - ")))
		}
	}
	// The secret goes first, so that a cut cannot leave a part of it.
	text := secretInURL.ReplaceAllString(strings.Join(messages, " "), "${1}SECRET")
	return units.Clip(text, maxProblemLength)
}

// Room is how many more empty sectors fit into lotus-miner's long-term paths.
func (c *Client) Room(ctx context.Context) (sectors int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	const replica = storiface.FTSealed | storiface.FTCache
	paths, err := c.miner.StorageBestAlloc(ctx, replica, c.sectorSize, storiface.PathStorage, c.actor)
	if err != nil && !strings.Contains(err.Error(), "no good path found") {
		return 0, minerError(err)
	}
	for _, path := range paths {
		stat, err := c.miner.StorageStat(ctx, path.ID)
		if err != nil {
			return 0, minerError(err)
		}
		sectors += int(max(stat.Available, 0) / replica.Space(c.sectorSize, storiface.PathStorage))
	}
	return sectors, nil
}
