package api

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Index is the miner's record of the paths in the cluster and the files on them.
type Index struct {
	StorageAttach       func(ctx context.Context, info storiface.StorageInfo, stat storiface.FsStat) error  `roles:"worker"`
	StorageDetach       func(ctx context.Context, id storiface.PathID, url string) error                    `roles:"worker"`
	StorageReportHealth func(ctx context.Context, id storiface.PathID, report storiface.HealthReport) error `roles:"worker"`

	StorageDeclareSector func(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType, primary bool) error `roles:"worker"`
	StorageDropSector    func(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType) error               `roles:"worker"`

	StorageInfo func(ctx context.Context, id storiface.PathID) (storiface.StorageInfo, error) `roles:"read,worker"`
	StorageList func(ctx context.Context) (map[storiface.PathID][]storiface.Decl, error)      `roles:"read,worker"`
	// StorageFindSector lists the paths that hold any of the types and, with
	// allowFetch, the sealing paths that could take them.
	StorageFindSector func(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, size abi.SectorSize, allowFetch bool) ([]storiface.SectorStorageInfo, error) `roles:"read,worker"`
	// StorageBestAlloc lists the paths of every host that have room, best first.
	StorageBestAlloc func(ctx context.Context, types storiface.SectorFileType, size abi.SectorSize, kind storiface.PathType, miner abi.ActorID) ([]storiface.StorageInfo, error) `roles:"read,worker"`

	// A lock lasts as long as its context, so over RPC it ends with the call.
	StorageLock     func(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) error         `roles:"worker"`
	StorageTryLock  func(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) (bool, error) `roles:"worker"`
	StorageGetLocks func(ctx context.Context) (storiface.SectorLocks, error)                                           `roles:"read"`

	// StorageCallState, an extension, tells a host what a call may still do to files.
	StorageCallState func(ctx context.Context, call storiface.CallID) (CallState, error) `roles:"worker"`
	// StorageDeclareSectors, an extension, is StorageDeclareSector for up to MaxDeclarations sectors.
	// It tries them all, and returns the error of one that failed.
	StorageDeclareSectors func(ctx context.Context, id storiface.PathID, batch []storiface.Decl, primary bool) error `roles:"worker"`
}

// MaxDeclarations is the most sectors in one call of StorageDeclareSectors.
const MaxDeclarations = 4096

// CallState is how a call stands with the miner.
type CallState string

const (
	// CallUnknown stands for the answer of a miner that cannot tell.
	CallUnknown CallState = ""
	// CallWanted is a call that the miner waits for.
	CallWanted CallState = "wanted"
	// CallReinstatable is a call that was given up, but will count again if it is further along than its replacement.
	CallReinstatable CallState = "reinstatable"
	// CallOver is a call that will never count.
	CallOver CallState = "over"
)
