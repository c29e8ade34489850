package api

import (
	"context"
	"io"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Miner is the miner's API. Methods that a stock lotus-miner lacks are marked
// as extensions.
type Miner struct {
	Index
	Returns

	Version         func(ctx context.Context) (Version, error)                               `roles:"anyone"`
	Session         func(ctx context.Context) (uuid.UUID, error)                             `roles:"read,worker"`
	ActorAddress    func(ctx context.Context) (address.Address, error)                       `roles:"read,worker"`
	ActorSectorSize func(ctx context.Context, actor address.Address) (abi.SectorSize, error) `roles:"read,worker"`
	// MinerInfo is an extension.
	MinerInfo func(ctx context.Context) (MinerInfo, error) `roles:"read"`
	Shutdown  func(ctx context.Context) error

	AuthVerify func(ctx context.Context, token string) ([]Permission, error) `roles:"read,worker"`
	AuthNew    func(ctx context.Context, permissions []Permission) ([]byte, error)

	// WorkerConnect asks the miner to dial a worker that is already serving.
	WorkerConnect func(ctx context.Context, url string) error `roles:"worker"`
	// WorkerChanged, an extension, has a worker checked before its next heartbeat.
	WorkerChanged func(ctx context.Context, session uuid.UUID) error                     `roles:"worker"`
	WorkerStats   func(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) `roles:"read"`
	WorkerJobs    func(ctx context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) `roles:"read"`
	// MachineList is an extension.
	MachineList func(ctx context.Context) ([]Machine, error) `roles:"read"`

	// SealingSchedDiag ignores its argument: every event is followed by a pass.
	SealingSchedDiag func(ctx context.Context, forcePass bool) (SchedDiag, error) `roles:"read"`
	// SealingAbort fails a call's attempt. It returns once the work has stopped.
	SealingAbort func(ctx context.Context, call storiface.CallID) error
	// SealingRemoveRequest fails a queued task, named by its SchedId.
	SealingRemoveRequest func(ctx context.Context, id uuid.UUID) error
	// SealingWhy, an extension, says what a sector waits for.
	SealingWhy func(ctx context.Context, number abi.SectorNumber) (Wait, error) `roles:"read"`
	// ComputeDataCid pads data with zeros to size, which must be a piece size.
	ComputeDataCid func(ctx context.Context, size abi.UnpaddedPieceSize, data io.Reader) (abi.PieceInfo, error)

	// StorageLocal lists the miner's own paths, and the three after it change them.
	StorageLocal          func(ctx context.Context) (map[storiface.PathID]string, error) `roles:"read"`
	StorageAddLocal       func(ctx context.Context, dir string) error
	StorageDetachLocal    func(ctx context.Context, dir string) error
	StorageRedeclareLocal func(ctx context.Context, id *storiface.PathID, dropMissing bool) error
	StorageStat           func(ctx context.Context, id storiface.PathID) (storiface.FsStat, error) `roles:"read"`

	// The Sector methods are extensions.

	// SectorSubmit starts sectors and returns their numbers. data is the
	// request's files, one after the other. A refused request changes nothing.
	SectorSubmit func(ctx context.Context, request SealRequest, data io.Reader) ([]abi.SectorNumber, error)
	// SectorList returns up to limit sectors, from the given number upwards.
	SectorList func(ctx context.Context, from abi.SectorNumber, limit int) ([]Sector, error) `roles:"read"`
	SectorInfo func(ctx context.Context, number abi.SectorNumber) (Sector, error)            `roles:"read"`
	// SectorWatch returns a sector once its Revision differs from the one
	// given, or after a second or so, since Waiting can change by itself.
	SectorWatch func(ctx context.Context, number abi.SectorNumber, revision uint64) (Sector, error) `roles:"read"`
	// SectorSeed gives a sector the seed that it was submitted without.
	SectorSeed func(ctx context.Context, number abi.SectorNumber, seed []byte) error
	// SectorVerify checks a sector's proof again. A bad proof is an error.
	SectorVerify func(ctx context.Context, number abi.SectorNumber) (Verification, error)
	// SectorRetry resumes a failed sector.
	SectorRetry func(ctx context.Context, number abi.SectorNumber) error
	// SectorRemove stops a sector's work and deletes it with its files.
	SectorRemove func(ctx context.Context, number abi.SectorNumber) error
}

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
}

// Returns are the methods by which workers hand back the results of calls. The
// miner acknowledges a result once it is stored, and also one that it does not
// know, since a worker sends each until it is acknowledged.
type Returns struct {
	ReturnDataCid         func(ctx context.Context, call storiface.CallID, piece abi.PieceInfo, failure *storiface.CallError) error       `roles:"worker"`
	ReturnAddPiece        func(ctx context.Context, call storiface.CallID, piece abi.PieceInfo, failure *storiface.CallError) error       `roles:"worker"`
	ReturnSealPreCommit1  func(ctx context.Context, call storiface.CallID, output []byte, failure *storiface.CallError) error             `roles:"worker"`
	ReturnSealPreCommit2  func(ctx context.Context, call storiface.CallID, cids storiface.SectorCids, failure *storiface.CallError) error `roles:"worker"`
	ReturnSealCommit1     func(ctx context.Context, call storiface.CallID, output []byte, failure *storiface.CallError) error             `roles:"worker"`
	ReturnSealCommit2     func(ctx context.Context, call storiface.CallID, proof []byte, failure *storiface.CallError) error              `roles:"worker"`
	ReturnFinalizeSector  func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnReleaseUnsealed func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnMoveStorage     func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnFetch           func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
}
