package api

import (
	"context"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/storiface"
)

// Miner is the miner's API. Methods that a stock lotus-miner lacks are marked
// as extensions.
type Miner struct {
	Auth
	Chain
	Fleet
	Sectors
	Pieces
	Proving
	Standings
	Planning
	Overview
	Trash
	Logs
	Upkeep
	Index
	Returns

	Version         func(ctx context.Context) (Version, error)                               `roles:"anyone"`
	Session         func(ctx context.Context) (uuid.UUID, error)                             `roles:"read,worker"`
	ActorAddress    func(ctx context.Context) (address.Address, error)                       `roles:"read,worker"`
	ActorSectorSize func(ctx context.Context, actor address.Address) (abi.SectorSize, error) `roles:"read,worker"`
	// MinerInfo is an extension.
	MinerInfo func(ctx context.Context) (MinerInfo, error) `roles:"read"`
	// MinerStatus is an extension.
	MinerStatus func(ctx context.Context) (MinerStatus, error) `roles:"read"`
	Shutdown    func(ctx context.Context) error

	// StorageLocal lists the miner's own paths, and the three after it change them.
	StorageLocal          func(ctx context.Context) (map[storiface.PathID]string, error) `roles:"read"`
	StorageAddLocal       func(ctx context.Context, dir string) error
	StorageDetachLocal    func(ctx context.Context, dir string) error
	StorageRedeclareLocal func(ctx context.Context, id *storiface.PathID, dropMissing bool) error
	StorageStat           func(ctx context.Context, id storiface.PathID) (storiface.FsStat, error) `roles:"read"`
	// StorageOnlyCopies, an extension, lists the sectors that StorageDetachLocal would put out of reach.
	StorageOnlyCopies func(ctx context.Context, dir string) ([]abi.SectorID, error) `roles:"read"`
}

// Version is the miner's answer to Version.
type Version struct {
	Version    string
	APIVersion build.APIVersion
	BlockDelay uint64
	Agent      string
}

// MinerInfo describes a running miner.
type MinerInfo struct {
	// Address is the host:port at which other boxes reach it, unless LoopbackOnly.
	Address      string
	LoopbackOnly bool
	// TLS says that it serves TLS only.
	TLS        bool
	SectorSize abi.SectorSize
	// Key is the state of the key that proofs are verified with.
	Key storiface.ParamsStatus
}

// MinerStatus is how a running miner fares.
type MinerStatus struct {
	// Sectors counts the sectors in each state that has any.
	Sectors map[SectorState]int
	// Warnings say what is amiss with the miner as a whole.
	Warnings []string
}
