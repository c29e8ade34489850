// Package chaintest is a double of a Lotus full node and a lotus-miner, with their faults.
//
// It follows Lotus 1.36 in its checks, its error texts, the order of its states,
// and in what it does and does not retry. It checks no proof. The chain's height
// goes by the clock, so the double works in virtual time too.
package chaintest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-jsonrpc"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/crypto"
	"github.com/gorilla/mux"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/lotus"
)

const (
	// Token is the only one that Serve takes.
	Token = "the.lotus.token"
	// Epoch is mainnet's.
	Epoch = 30 * time.Second
	// FirstHeight is the chain's at the start.
	FirstHeight abi.ChainEpoch = 100_000
)

// Settings are what a test may change at any time.
type Settings struct {
	Actor abi.ActorID
	Proof abi.RegisteredSealProof
	// Room is the free bytes of lotus-miner's long-term path.
	Room int64
	// Wallet and MinerBalance are lotus-miner's funds, and OldSectors those that it has from before.
	Wallet, MinerBalance int64
	OldSectors           int
	// Pace is how long each of lotus-miner's waiting states lasts.
	Pace time.Duration
	// Client makes lotus-miner's downloads and callbacks.
	Client *http.Client

	NodeDown bool
	// NodeLag is how far the node's head is behind the chain.
	NodeLag time.Duration
	// LosesReply holds for the next sector that is received, and LosesDone for every done callback.
	LosesReply, LosesDone bool
	// HoldAt keeps sectors from leaving a state.
	HoldAt lotus.State
}

// Lotus is both programs.
type Lotus struct {
	started time.Time

	mu       sync.Mutex
	settings Settings
	skipped  abi.ChainEpoch
	inUse    map[uint64]bool
	names    map[string]bool
	sectors  map[abi.SectorNumber]*Sector
	// released has the sectors without an unsealed copy, and url is where the others' are served.
	released    map[abi.SectorNumber]bool
	url         string
	allocations map[uint64]*lotus.Allocation
	deals       map[abi.DealID]lotus.Proposal
	// running is nil while lotus-miner is stopped.
	running  context.Context
	stop     func()
	handlers sync.WaitGroup
}

// New starts a chain on which f01000 has 2KiB sectors, and has used the number 0.
func New(t testing.TB) *Lotus {
	l := &Lotus{
		started: time.Now(), inUse: map[uint64]bool{0: true}, names: map[string]bool{}, sectors: map[abi.SectorNumber]*Sector{},
		released: map[abi.SectorNumber]bool{}, allocations: map[uint64]*lotus.Allocation{}, deals: map[abi.DealID]lotus.Proposal{},
		settings: Settings{Wallet: 1 << 40, Actor: 1000, Proof: abi.RegisteredSealProof_StackedDrg2KiBV1_1, Room: 1 << 40, Pace: Epoch, Client: http.DefaultClient},
	}
	l.StartMiner()
	t.Cleanup(l.StopMiner)
	return l
}

// Set changes the settings.
func (l *Lotus) Set(edit func(*Settings)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.settings)
}

func (l *Lotus) current() Settings {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settings
}

// Skip moves the chain on at once.
func (l *Lotus) Skip(epochs abi.ChainEpoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.skipped += epochs
}

// Height is the chain's own, whatever the node has.
func (l *Lotus) Height() abi.ChainEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return FirstHeight + l.skipped + abi.ChainEpoch(time.Since(l.started)/Epoch)
}

func randomness(purpose crypto.DomainSeparationTag, epoch abi.ChainEpoch, entropy []byte) []byte {
	sum := sha256.Sum256(fmt.Append(nil, purpose, epoch, entropy))
	return sum[:]
}

// Ticket is the one that lotus-miner expects for an epoch.
func (l *Lotus) Ticket(epoch abi.ChainEpoch) []byte {
	// In CBOR an address is a short byte string.
	actor := idAddress(l.current().Actor).Bytes()
	return randomness(crypto.DomainSeparationTag_SealRandomness, epoch, append([]byte{0x40 + byte(len(actor))}, actor...))
}

func idAddress(actor abi.ActorID) address.Address {
	id, _ := address.NewIDAddress(uint64(actor)) // tests use small ones
	return id
}

// Node is the full node, for a client in this process.
func (l *Lotus) Node() *lotus.FullNode {
	n := node{l}
	return &lotus.FullNode{
		ChainHead: n.ChainHead, StateGetNetworkParams: n.StateGetNetworkParams,
		StateMinerInfo: n.StateMinerInfo, StateGetRandomnessFromTickets: n.StateGetRandomnessFromTickets,
		StateLookupID: n.StateLookupID, StateGetAllocation: n.StateGetAllocation,
		StateMarketStorageDeal: n.StateMarketStorageDeal, StateGetAllocationForPendingDeal: n.StateGetAllocationForPendingDeal,
		WalletBalance: n.WalletBalance, StateMinerAvailableBalance: n.StateMinerAvailableBalance,
		StateMinerInitialPledgeCollateral: n.StateMinerInitialPledgeCollateral,
	}
}

// Serve puts both programs on loopback, behind the JSON-RPC library that Lotus uses.
func (l *Lotus) Serve(t testing.TB) (fullNode, lotusMiner api.Endpoint) {
	serve := func(handler any) api.Endpoint {
		rpc := jsonrpc.NewServer()
		rpc.Register("Filecoin", handler)
		router := mux.NewRouter()
		router.Handle("/rpc/v0", rpc)
		l.routeUnsealed(router)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+Token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			router.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		return api.EndpointAt(server.Listener.Addr().String(), Token)
	}
	fullNode, lotusMiner = serve(node{l}), serve(miner{l})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.url = lotusMiner.URL("")
	return fullNode, lotusMiner
}

type node struct{ lotus *Lotus }

func (n node) check() error {
	if n.lotus.current().NodeDown {
		return api.ErrUnreachable
	}
	return nil
}

func (n node) ChainHead(context.Context) (lotus.TipSet, error) {
	lag := n.lotus.current().NodeLag
	return lotus.TipSet{
		Cids:   []cid.Cid{cid.NewCidV1(cid.DagCBOR, []byte{0, 0})},
		Blocks: []lotus.Block{{Timestamp: time.Now().Add(-lag).Unix()}},
		Height: n.lotus.Height() - abi.ChainEpoch(lag/Epoch),
	}, n.check()
}

func (n node) StateGetNetworkParams(context.Context) (lotus.NetworkParams, error) {
	return lotus.NetworkParams{BlockDelaySecs: int64(Epoch / time.Second)}, n.check()
}

func (n node) StateMinerInfo(_ context.Context, actor address.Address, _ []cid.Cid) (lotus.MinerInfo, error) {
	settings := n.lotus.current()
	if actor != idAddress(settings.Actor) {
		return lotus.MinerInfo{}, errors.New("failed to load miner actor: actor not found")
	}
	size, err := settings.Proof.SectorSize()
	return lotus.MinerInfo{SectorSize: size, Worker: idAddress(100)}, errors.Join(err, n.check())
}

func (n node) StateGetRandomnessFromTickets(_ context.Context, purpose crypto.DomainSeparationTag, epoch abi.ChainEpoch, entropy []byte, _ []cid.Cid) ([]byte, error) {
	if epoch > n.lotus.Height() {
		return nil, errors.New("cannot draw randomness from the future")
	}
	return randomness(purpose, epoch, entropy), n.check()
}
