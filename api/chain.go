package api

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/rpc"
)

// HandOverRoute begins the URLs that a lotus-miner is given for a sector. They
// need no token, since each carries that sector's secret.
const HandOverRoute = "/handover/"

// The states that only a sector for the chain has. It is Sealed once lotus-miner proves it.
const (
	StateHandOver  SectorState = "HandOver"
	StateWaitChain SectorState = "WaitChain"
)

// Chain is the part of the miner's API that concerns its Lotus nodes. It is an extension.
type Chain struct {
	ChainStatus func(ctx context.Context) (ChainStatus, error) `roles:"read"`
	// ChainPause stops --keep-busy from pledging, or lets it go on. That lasts across restarts.
	ChainPause func(ctx context.Context, paused bool) error
	// ChainForget ends the warning of a miner that has had a chain, and runs without one.
	ChainForget func(ctx context.Context) error
}

// ChainStatus is what the miner last learned of its full node and its lotus-miner.
type ChainStatus struct {
	Actor  abi.ActorID
	Height abi.ChainEpoch
	// The problems are empty while all is well.
	FullNodeProblem   string
	LotusMinerProblem string
	// URL is where lotus-miner is told to reach this miner.
	URL string
	// KeepBusy says what --keep-busy is doing, and is empty without it.
	KeepBusy string
	// Paused is set from ChainPause.
	Paused bool
}

// OnChain is what a sector for the chain has besides.
type OnChain struct {
	// TicketEpoch counts once the sector has a ticket, and the precommit must land by TicketExpires.
	TicketEpoch   abi.ChainEpoch
	TicketExpires abi.ChainEpoch
	// Redone says why the sector last gave up a ticket.
	Redone string
	// LotusState is lotus-miner's name for the sector's state, and empty before the hand-over.
	LotusState string
	// Stuck, unless empty, says what lotus-miner will not get past by itself, and the remedy.
	Stuck string
}

// Dial is DialMiner for any table of Lotus's methods.
func Dial[Table any](e Endpoint) (*Table, func()) { return dial[Table](e) }

// Vouch tells the server that a request without a token has shown another
// secret, so that its connection is not among those that strangers can crowd out.
func Vouch(ctx context.Context) { rpc.Vouch(ctx) }
