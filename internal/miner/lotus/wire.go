package lotus

import (
	"context"
	"encoding/json"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/crypto"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// These are Lotus's methods and types, with only the fields that are used here.

// FullNode is a Lotus daemon's API. A read token opens all of it.
type FullNode struct {
	ChainHead                     func(context.Context) (TipSet, error)
	StateGetNetworkParams         func(context.Context) (NetworkParams, error)
	StateMinerInfo                func(ctx context.Context, miner address.Address, at []cid.Cid) (MinerInfo, error)
	StateGetRandomnessFromTickets func(ctx context.Context, purpose crypto.DomainSeparationTag, epoch abi.ChainEpoch, entropy []byte, at []cid.Cid) ([]byte, error)

	StateSectorGetInfo               func(ctx context.Context, miner address.Address, number abi.SectorNumber, at []cid.Cid) (*SectorOnChain, error)
	StateLookupID                    func(ctx context.Context, account address.Address, at []cid.Cid) (address.Address, error)
	StateGetAllocation               func(ctx context.Context, client address.Address, id uint64, at []cid.Cid) (*Allocation, error)
	StateGetAllocationForPendingDeal func(ctx context.Context, id abi.DealID, at []cid.Cid) (*Allocation, error)
	StateMarketStorageDeal           func(ctx context.Context, id abi.DealID, at []cid.Cid) (MarketDeal, error)

	WalletBalance                     func(context.Context, address.Address) (abi.TokenAmount, error)
	StateMinerAvailableBalance        func(ctx context.Context, miner address.Address, at []cid.Cid) (abi.TokenAmount, error)
	StateMinerInitialPledgeCollateral func(ctx context.Context, miner address.Address, sector PreCommit, at []cid.Cid) (abi.TokenAmount, error)
}

// Miner is a lotus-miner's API. It needs an admin token.
type Miner struct {
	ActorAddress           func(context.Context) (address.Address, error)
	SectorNumAssignerMeta  func(context.Context) (Numbers, error)
	SectorNumReserve       func(ctx context.Context, name string, numbers bitfield.BitField, force bool) error
	SectorNumReserveCount  func(ctx context.Context, name string, count uint64) (bitfield.BitField, error)
	SectorPreCommitPending func(context.Context) ([]abi.SectorID, error)
	SectorCommitPending    func(context.Context) ([]abi.SectorID, error)
	SectorReceive          func(context.Context, SectorMeta) error
	SectorsStatus          func(ctx context.Context, number abi.SectorNumber, withChainInfo bool) (SectorInfo, error)
	StorageBestAlloc       func(context.Context, storiface.SectorFileType, abi.SectorSize, storiface.PathType, abi.ActorID) ([]storiface.StorageInfo, error)
	StorageStat            func(context.Context, storiface.PathID) (storiface.FsStat, error)

	ActorAddressConfig func(context.Context) (AddressConfig, error)
	SectorsSummary     func(context.Context) (map[State]int, error)
	StorageFindSector  func(context.Context, abi.SectorID, storiface.SectorFileType, abi.SectorSize, bool) ([]storiface.SectorStorageInfo, error)
	SectorsUnsealPiece func(ctx context.Context, sector storiface.SectorRef, offset uint64, size abi.UnpaddedPieceSize, ticket []byte, commD *cid.Cid) error
}

// A TipSet is the blocks of one epoch.
type TipSet struct {
	Cids   []cid.Cid
	Blocks []Block
	Height abi.ChainEpoch
}

// A Block has its epoch's time, in Unix seconds.
type Block struct{ Timestamp int64 }

// NetworkParams has the length of an epoch.
type NetworkParams struct{ BlockDelaySecs int64 }

// MinerInfo is from the miner actor's state.
type MinerInfo struct {
	SectorSize abi.SectorSize
	Worker     address.Address
}

// AddressConfig says from which addresses lotus-miner sends its proofs.
type AddressConfig struct {
	CommitControl         []address.Address
	DisableWorkerFallback bool
}

// A PreCommit is enough of one to price a sector.
type PreCommit struct {
	SealProof  abi.RegisteredSealProof
	Expiration abi.ChainEpoch
}

// An Allocation is a client's DataCap, set aside for one piece at one provider until Expiration.
type Allocation struct {
	Client, Provider             abi.ActorID
	Data                         cid.Cid
	Size                         abi.PaddedPieceSize
	TermMin, TermMax, Expiration abi.ChainEpoch
}

// A MarketDeal has a Proposal, and a negative SectorStartEpoch until it is in a sector.
type MarketDeal struct {
	Proposal json.RawMessage
	State    struct{ SectorStartEpoch abi.ChainEpoch }
}

// A Proposal has a market deal's terms.
type Proposal struct {
	PieceCID             cid.Cid
	PieceSize            abi.PaddedPieceSize
	VerifiedDeal         bool
	Client, Provider     address.Address
	StartEpoch, EndEpoch abi.ChainEpoch
}

// Numbers has the sector numbers that are reserved, or used by lotus-miner or on chain.
type Numbers struct{ InUse bitfield.BitField }

// SectorMeta hands a sector over.
type SectorMeta struct {
	State  State
	Sector abi.SectorID
	Type   abi.RegisteredSealProof
	Pieces []Piece

	TicketValue  []byte
	TicketEpoch  abi.ChainEpoch
	CommD, CommR *cid.Cid

	DataUnsealed, DataSealed, DataCache *storiface.SectorLocation

	RemoteCommit1Endpoint, RemoteCommit2Endpoint, RemoteSealingDoneEndpoint string
}

// A Piece without DealInfo must be all zeros.
type Piece struct {
	Piece    abi.PieceInfo
	DealInfo *DealInfo
}

// DealInfo has either the three fields of a market deal, or the manifest of a piece that is onboarded directly.
type DealInfo struct {
	PublishCid   *cid.Cid        `json:",omitempty"`
	DealID       abi.DealID      `json:",omitempty"`
	DealProposal json.RawMessage `json:",omitempty"`

	DealSchedule            Schedule
	PieceActivationManifest *Manifest
	KeepUnsealed            bool
}

// A Schedule ends at the sector's expiration.
type Schedule struct{ StartEpoch, EndEpoch abi.ChainEpoch }

// A Manifest names a piece to the miner actor.
type Manifest struct {
	CID  cid.Cid
	Size abi.PaddedPieceSize
	// VerifiedAllocationKey, unless nil, has the actor claim that allocation.
	VerifiedAllocationKey *AllocationKey
}

// An AllocationKey names an Allocation.
type AllocationKey struct {
	Client abi.ActorID
	ID     uint64
}

// SectorInfo is lotus-miner's record of a sector.
type SectorInfo struct {
	State State
	CommR *cid.Cid
	Proof []byte
	Log   []Event

	SealProof    abi.RegisteredSealProof
	CommD        *cid.Cid
	Ticket, Seed Randomness
	Pieces       []Piece
	// ReplicaUpdateMessage is set once a snap update has been sent to the chain.
	ReplicaUpdateMessage *cid.Cid
}

// Randomness is a ticket or a seed.
type Randomness struct{ Value []byte }

// SectorOnChain is the miner actor's record of a sector. After a snap update, SectorKeyCID is its first CommR.
type SectorOnChain struct {
	SealedCID    cid.Cid
	SectorKeyCID *cid.Cid
}

// An Event has a Trace if it is a failure.
type Event struct{ Kind, Trace string }

// Commit1Request is the body of the C1 callback.
type Commit1Request struct {
	Ticket, Seed     []byte
	Unsealed, Sealed cid.Cid
	ProofType        abi.RegisteredSealProof
}

// Commit2Request is the body of the C2 callback.
type Commit2Request struct {
	Sector     abi.SectorID
	ProofType  abi.RegisteredSealProof
	Commit1Out []byte
}

// DoneRequest is the body of the last callback, which is never repeated.
type DoneRequest struct {
	Successful bool
	State      State
}
