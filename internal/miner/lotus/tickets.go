package lotus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/crypto"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	// TicketLookback is how far behind the head a ticket is drawn, so that no reorganisation changes it.
	TicketLookback abi.ChainEpoch = 900
)

// Health is what was last learned of the two programs.
type Health struct {
	// Height is zero until the node has been in sync once. While it is down,
	// Height goes on by the clock, as the chain does.
	Height abi.ChainEpoch
	// Epoch is how long one lasts, and zero for as long as Height is.
	Epoch time.Duration
	// Node and Miner say why each cannot be used.
	Node, Miner error
}

// Health returns what was last learned, and makes no call.
func (c *Client) Health() Health {
	c.mu.Lock()
	defer c.mu.Unlock()
	health := c.health
	if health.Node != nil && health.Epoch > 0 {
		health.Height += abi.ChainEpoch(time.Since(c.seen) / health.Epoch)
	}
	return health
}

// Refresh asks both programs, for Health.
func (c *Client) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var both sync.WaitGroup
	both.Go(func() { _, _ = c.head(ctx) }) // it notes its own outcome
	err := c.checkActor(ctx)
	c.mu.Lock()
	c.health.Miner = err
	c.mu.Unlock()
	both.Wait()
}

// Ticket draws the newest ticket. A failure shows in Health until the next Refresh.
func (c *Client) Ticket(ctx context.Context) (value []byte, epoch abi.ChainEpoch, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	head, err := c.head(ctx)
	if err != nil {
		return nil, 0, err
	}
	var entropy bytes.Buffer
	if err := c.address.MarshalCBOR(&entropy); err != nil {
		return nil, 0, err
	}
	epoch = head.Height - TicketLookback
	value, err = c.node.StateGetRandomnessFromTickets(ctx, crypto.DomainSeparationTag_SealRandomness, epoch, entropy.Bytes(), head.Cids)
	if err == nil && len(value) != abi.RandomnessLength {
		err = fmt.Errorf("its ticket has %d bytes", len(value))
	}
	if err != nil {
		return nil, 0, c.nodeFailed(nodeError(err))
	}
	return value, epoch, nil
}

// head fails unless the node is in sync, on a network that has this miner.
func (c *Client) head(ctx context.Context) (TipSet, error) {
	head, err := c.node.ChainHead(ctx)
	if err == nil && len(head.Blocks) == 0 {
		err = errors.New("its head has no blocks")
	}
	if err != nil {
		return head, c.nodeFailed(nodeError(err))
	}
	if lag := time.Since(time.Unix(head.Blocks[0].Timestamp, 0)); c.maxLag > 0 && lag > c.maxLag {
		return head, c.nodeFailed(fmt.Errorf("the full node is out of sync: its head, at epoch %d, is %s old", head.Height, units.Duration(lag)))
	}
	network, err := c.node.StateGetNetworkParams(ctx)
	if err != nil {
		return head, c.nodeFailed(nodeError(err))
	}
	info, err := c.node.StateMinerInfo(ctx, c.address, head.Cids)
	if err == nil && info.SectorSize != c.sectorSize {
		err = fmt.Errorf("it has %s sectors there, so this is another network", info.SectorSize.ShortString())
	}
	if err != nil {
		return head, c.nodeFailed(nodeError(fmt.Errorf("looking up f0%d: %w", c.actor, err)))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.Node, c.health.Height = nil, head.Height
	c.seen, c.health.Epoch = time.Now(), time.Duration(network.BlockDelaySecs)*time.Second
	return head, nil
}

func (c *Client) nodeFailed(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, context.Canceled) {
		c.health.Node = err
	}
	return err
}
