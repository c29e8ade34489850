// Package lotus talks to the two Lotus programs that put sectors on chain: a full
// node, for tickets, and a lotus-miner, which has the wallet and takes sectors over.
package lotus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// callTimeout bounds each of a Client's methods.
const callTimeout = 30 * time.Second

// ErrMisconfigured marks a failure that waiting will not cure.
var ErrMisconfigured = errors.New("check the flag")

// A Client is safe for concurrent use. Its errors are fit to be shown as reasons.
type Client struct {
	node  *FullNode
	miner *Miner
	// maxLag is the age of a head at which the node is out of sync. Zero allows any.
	maxLag time.Duration

	actor      abi.ActorID
	address    address.Address
	sectorSize abi.SectorSize

	mu     sync.Mutex
	health Health
	// seen is when the chain was at health.Height.
	seen time.Time
}

// Identity is what a lotus-miner seals.
type Identity struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	Proof      abi.RegisteredSealProof
}

// NewClient is for the given actor and size, and treats a node of any other actor or size as misconfigured.
func NewClient(node *FullNode, miner *Miner, actor abi.ActorID, size abi.SectorSize, maxLag time.Duration) (*Client, error) {
	own, err := address.NewIDAddress(uint64(actor))
	return &Client{
		node: node, miner: miner, maxLag: maxLag, actor: actor, address: own, sectorSize: size,
		health: Health{Node: errors.New("the full node has not answered yet"), Miner: errors.New("lotus-miner has not answered yet")},
	}, err
}

var wantedProof = regexp.MustCompile(`current seal proof type \(-1!=(\d+)\)`)

// Identify asks a lotus-miner what it seals. No method tells whether it is set
// to synthetic PoRep, but it names its proof type when it refuses another. That
// also shows, before anything is sealed, that the token may hand sectors over.
func Identify(ctx context.Context, miner *Miner) (identity Identity, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if identity.Actor, err = actorOf(ctx, miner); err != nil {
		return identity, err
	}
	err = miner.SectorReceive(ctx, SectorMeta{Sector: abi.SectorID{Miner: identity.Actor, Number: abi.MaxSectorNumber}, Type: -1})
	match := wantedProof.FindStringSubmatch(fmt.Sprint(err))
	if match == nil {
		return identity, minerError(fmt.Errorf("asked for its proof type: %w", err))
	}
	proof, _ := strconv.ParseInt(match[1], 10, 64) // one out of range has no size
	identity.Proof = abi.RegisteredSealProof(proof)
	identity.SectorSize, err = identity.Proof.SectorSize()
	return identity, minerError(err)
}

// Proof is the type that lotus-miner takes now.
func (c *Client) Proof(ctx context.Context) (abi.RegisteredSealProof, error) {
	identity, err := Identify(ctx, c.miner)
	switch {
	case err != nil:
		return 0, err
	case identity.SectorSize != c.sectorSize:
		return 0, fmt.Errorf("lotus-miner has %s sectors, not %s: %w --lotus-miner", identity.SectorSize.ShortString(), c.sectorSize.ShortString(), ErrMisconfigured)
	}
	return identity.Proof, c.compareActor(identity.Actor)
}

func actorOf(ctx context.Context, miner *Miner) (abi.ActorID, error) {
	actor, err := miner.ActorAddress(ctx)
	if err != nil {
		return 0, minerError(err)
	}
	id, err := address.IDFromAddress(actor)
	return abi.ActorID(id), minerError(err)
}

func (c *Client) checkActor(ctx context.Context) error {
	actor, err := actorOf(ctx, c.miner)
	if err != nil {
		return err
	}
	return c.compareActor(actor)
}

func (c *Client) compareActor(actor abi.ActorID) error {
	if actor != c.actor {
		return fmt.Errorf("lotus-miner is f0%d, not f0%d: %w --lotus-miner", actor, c.actor, ErrMisconfigured)
	}
	return nil
}

func minerError(err error) error {
	return explain(err, "lotus-miner", "--lotus-miner, which takes what `lotus-miner auth api-info --perm admin` prints")
}

func nodeError(err error) error {
	return explain(err, "the full node", "--fullnode, which takes what `lotus auth api-info --perm read` prints")
}

func explain(err error, who, flag string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, api.ErrUnauthorized), errors.Is(err, api.ErrUnsupported), strings.Contains(err.Error(), "missing permission"):
		return fmt.Errorf("%s: %w: %w %s", who, err, ErrMisconfigured, flag)
	case errors.Is(err, api.ErrUnreachable), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s is down: %w", who, err)
	}
	return fmt.Errorf("%s: %w", who, err)
}
