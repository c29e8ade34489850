package lotus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/decide/packing"
)

// longestStart is the start of a piece that has no sooner deadline. It only tells lotus-miner how long its batches may wait.
const longestStart = 7 * packing.Day

// A Refusal is the chain's own word against a deal, as opposed to a failure to ask it.
type Refusal struct{ error }

// IsRefusal reports whether an error is a Refusal.
func IsRefusal(err error) bool { return errors.As(err, new(Refusal)) }

// Refuse makes a Refusal.
func Refuse(format string, values ...any) error { return Refusal{fmt.Errorf(format, values...)} }

// An Agreement is a deal as the chain has it: with this miner, and not yet in a sector.
type Agreement struct {
	packing.Deal
	Piece abi.PieceInfo
	// proposal is a market deal's, which lotus-miner wants back as it is.
	proposal json.RawMessage
}

// ClientID turns a client's address into its actor's ID.
func (c *Client) ClientID(ctx context.Context, text string) (abi.ActorID, error) {
	client, err := address.NewFromString(strings.ToLower(text))
	if err != nil {
		return 0, Refuse("the client %.100q is not a Filecoin address such as f01234", text)
	}
	if client.Protocol() != address.ID {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if client, err = c.node.StateLookupID(ctx, client, atHead); isNotFound(err) {
			return 0, Refuse("the chain has no client %s", text)
		} else if err != nil {
			return 0, nodeError(err)
		}
	}
	id, err := address.IDFromAddress(client)
	return abi.ActorID(id), err
}

// atHead is the empty key of a tipset.
var atHead = []cid.Cid{}

// isNotFound takes care not to match a method, or a block of the node's own store, that is not found.
func isNotFound(err error) bool {
	text := fmt.Sprint(err)
	return strings.Contains(text, "actor not found") || strings.Contains(text, "not found - deal may")
}

// LookUp asks the chain about a market deal, or else about an allocation. A node that is out of sync is not believed.
func (c *Client) LookUp(ctx context.Context, deal packing.Deal) (Agreement, error) {
	if err := c.Health().Node; err != nil {
		return Agreement{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if deal.ID != 0 {
		return c.marketDeal(ctx, deal.ID)
	}
	client, err := address.NewIDAddress(uint64(deal.Client))
	if err != nil {
		return Agreement{}, err
	}
	found, err := c.node.StateGetAllocation(ctx, client, deal.Allocation, atHead)
	switch {
	case err != nil:
		return Agreement{}, nodeError(err)
	case found == nil:
		return Agreement{}, Refuse("client f0%d has no allocation %d: it was never made, or has been claimed or removed", deal.Client, deal.Allocation)
	case found.Provider != c.actor:
		return Agreement{}, Refuse("allocation %d is for provider f0%d, and this miner is f0%d", deal.Allocation, found.Provider, c.actor)
	}
	return Agreement{
		Deal:  packing.Deal{Client: deal.Client, Allocation: deal.Allocation, Terms: found.terms()},
		Piece: abi.PieceInfo{Size: found.Size, PieceCID: found.Data},
	}, nil
}

func (a *Allocation) terms() packing.Terms {
	return packing.Terms{Deadline: a.Expiration, TermMin: a.TermMin, TermMax: a.TermMax}
}

func (c *Client) marketDeal(ctx context.Context, id abi.DealID) (a Agreement, err error) {
	found, err := c.node.StateMarketStorageDeal(ctx, id, atHead)
	if isNotFound(err) {
		return a, Refuse("the chain has no deal %d: it was never published, or its start epoch has passed", id)
	}
	var proposal Proposal
	if err == nil {
		err = json.Unmarshal(found.Proposal, &proposal)
	}
	switch {
	case err != nil:
		return a, nodeError(err)
	case proposal.Provider != c.address:
		return a, Refuse("deal %d is with provider f%s, and this miner is f0%d", id, proposal.Provider.String()[1:], c.actor)
	case found.State.SectorStartEpoch >= 0:
		return a, Refuse("deal %d has been in a sector since epoch %d", id, found.State.SectorStartEpoch)
	}
	a.ID, a.Piece, a.proposal = id, abi.PieceInfo{Size: proposal.PieceSize, PieceCID: proposal.PieceCID}, found.Proposal
	if a.Client, err = c.ClientID(ctx, proposal.Client.String()); err != nil {
		return a, err
	}
	if proposal.VerifiedDeal {
		allocation, err := c.node.StateGetAllocationForPendingDeal(ctx, id, atHead)
		if err != nil {
			return a, nodeError(err)
		}
		if allocation == nil {
			return a, Refuse("deal %d is verified, and its allocation has been removed", id)
		}
		a.Terms = allocation.terms()
	}
	a.Terms = a.WithDeadline(proposal.StartEpoch)
	a.End = proposal.EndEpoch
	return a, nil
}

// Info describes the piece to lotus-miner at about some height, for a sector that is to end at an epoch.
// An agreement with neither an allocation nor a market deal gives a direct piece.
func (a Agreement) Info(height, end abi.ChainEpoch) *DealInfo {
	start := height + longestStart
	if proveBy := a.ProveBy(end); proveBy > height {
		start = min(start, proveBy)
	}
	info := &DealInfo{DealSchedule: Schedule{StartEpoch: start, EndEpoch: end}, KeepUnsealed: true}
	if a.ID != 0 {
		// lotus-miner insists on the CID of the publishing message, which the chain does not keep with the
		// deal. It reads it only to renumber a deal after a reorganisation, so the piece's CID stands in.
		info.DealID, info.DealProposal, info.PublishCid = a.ID, a.proposal, &a.Piece.PieceCID
		return info
	}
	info.PieceActivationManifest = &Manifest{CID: a.Piece.PieceCID, Size: a.Piece.Size}
	if a.Allocation != 0 {
		info.PieceActivationManifest.VerifiedAllocationKey = &AllocationKey{Client: a.Client, ID: a.Allocation}
	}
	return info
}
