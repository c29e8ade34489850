package db

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"
)

// The steps of sealing a sector for the chain.
const (
	StepChainAddPiece   Step = "chain/add-piece"
	StepChainPreCommit1 Step = "chain/precommit1"
	StepChainPreCommit2 Step = "chain/precommit2"
	StepChainRefill     Step = "chain/refill"
	StepChainCheck      Step = "chain/check"
	StepChainHandOver   Step = "chain/hand-over"
	StepChainWaitSeed   Step = "chain/wait-seed"
	StepChainCommit1    Step = "chain/commit1"
	StepChainCommit2    Step = "chain/commit2"
	StepChainDeliver    Step = "chain/deliver"
	StepChainFollow     Step = "chain/follow"
)

// Chain is what a sector has that a lotus-miner is to put on chain.
type Chain struct {
	// Secret is in the URLs that lotus-miner is given.
	Secret string
	// Tickets are the sector's own and those of its checkpoints.
	Tickets []Ticket
	// Redone says why it last gave up a ticket.
	Redone string `json:",omitempty"`
	// Offered is the CommR that lotus-miner may have heard of. From then on the ticket is fixed.
	Offered string `json:",omitempty"`
	// Downloaded is set once lotus-miner has the files.
	Downloaded bool `json:",omitempty"`
	// FinalState is the state in which lotus-miner had it when it came to rest or failed.
	FinalState string `json:",omitempty"`
}

// A Ticket is the chain's randomness of one epoch.
type Ticket struct {
	Value []byte
	Epoch abi.ChainEpoch
}

// HasIdentity reports whether a first run has fixed the identity.
func (s *Store) HasIdentity(ctx context.Context) (bool, error) {
	stored, err := query[Identity](ctx, s, selectIdentity)
	return len(stored) > 0, err
}
