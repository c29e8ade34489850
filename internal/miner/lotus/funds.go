package lotus

import (
	"context"
	"fmt"
	"math/big"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/builtin"

	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

// Funds are what lotus-miner can pay for sectors with.
type Funds struct {
	Balance abi.TokenAmount
	// Pledge is that of one empty sector. The deposit of its precommit counts towards it.
	Pledge abi.TokenAmount
}

// Sectors is for how many empty ones the balance is enough.
func (f Funds) Sectors() int {
	const plenty = 1 << 30
	if f.Pledge.Sign() <= 0 {
		return plenty
	}
	count := new(big.Int).Quo(f.Balance.Int, f.Pledge.Int)
	if !count.IsInt64() {
		return plenty
	}
	return int(min(count.Int64(), plenty))
}

func (f Funds) String() string {
	inFIL := func(amount abi.TokenAmount) float64 {
		value, _ := new(big.Rat).SetFrac(amount.Int, builtin.TokenPrecision.Int).Float64()
		return value
	}
	return fmt.Sprintf("%.6g FIL, at %.6g FIL a sector", inFIL(f.Balance), inFIL(f.Pledge))
}

// Funds adds up the addresses from which lotus-miner sends its proofs, and if asked, the miner actor's available balance.
// The owner's address is left out, since its key is seldom in the node's wallet.
func (c *Client) Funds(ctx context.Context, proof abi.RegisteredSealProof, withMinerBalance bool) (funds Funds, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	payers, err := c.payers(ctx)
	if err != nil {
		return funds, err
	}
	funds.Balance = abi.NewTokenAmount(0)
	for payer := range payers {
		balance, err := c.node.WalletBalance(ctx, payer)
		if err != nil {
			return funds, nodeError(err)
		}
		funds.Balance.Add(funds.Balance.Int, balance.Int)
	}
	if withMinerBalance {
		balance, err := c.node.StateMinerAvailableBalance(ctx, c.address, atHead)
		if err != nil {
			return funds, nodeError(err)
		}
		funds.Balance.Add(funds.Balance.Int, balance.Int)
	}
	empty := PreCommit{SealProof: proof, Expiration: c.Health().Height + packing.DefaultTerm}
	funds.Pledge, err = c.node.StateMinerInitialPledgeCollateral(ctx, c.address, empty, atHead)
	return funds, nodeError(err)
}

// payers has ID addresses, so that none counts twice.
func (c *Client) payers(ctx context.Context) (map[address.Address]bool, error) {
	config, err := c.miner.ActorAddressConfig(ctx)
	if err != nil {
		return nil, minerError(err)
	}
	info, err := c.node.StateMinerInfo(ctx, c.address, atHead)
	if err != nil {
		return nil, nodeError(err)
	}
	payers := map[address.Address]bool{}
	if len(config.CommitControl) == 0 || !config.DisableWorkerFallback {
		payers[info.Worker] = true
	}
	for _, control := range config.CommitControl {
		id, err := c.node.StateLookupID(ctx, control, atHead)
		if err != nil {
			return nil, nodeError(err)
		}
		payers[id] = true
	}
	return payers, nil
}

// LiveSectors counts those that lotus-miner proves, or is about to.
func (c *Client) LiveSectors(ctx context.Context) (live int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	states, err := c.miner.SectorsSummary(ctx)
	for state, count := range states {
		if state.Stage() != sector.Dropped {
			live += count
		}
	}
	return live, minerError(err)
}
