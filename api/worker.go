package api

import (
	"context"
	"encoding/json"
	"io"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/storiface"
)

// Worker is a worker's API. Methods that a stock lotus-worker lacks are marked
// as extensions.
type Worker struct {
	Logs

	Version func(ctx context.Context) (build.APIVersion, error) `roles:"anyone"`
	// Session is an error while the worker is disabled, and zeros while it closes.
	Session        func(ctx context.Context) (uuid.UUID, error)                       `roles:"worker,dispatch"`
	ProcessSession func(ctx context.Context) (uuid.UUID, error)                       `roles:"worker,dispatch"`
	Enabled        func(ctx context.Context) (bool, error)                            `roles:"worker,dispatch"`
	Info           func(ctx context.Context) (storiface.WorkerInfo, error)            `roles:"worker,dispatch"`
	TaskTypes      func(ctx context.Context) (map[storiface.TaskType]struct{}, error) `roles:"worker,dispatch"`
	Paths          func(ctx context.Context) ([]storiface.StoragePath, error)         `roles:"worker,dispatch"`
	// Report is an extension.
	Report func(ctx context.Context) (storiface.WorkerReport, error) `roles:"worker,dispatch"`

	// These start a call and return at once. The result comes back through Returns.
	DataCid         func(ctx context.Context, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error)                                                                                                   `roles:"dispatch"`
	AddPiece        func(ctx context.Context, sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error)                                     `roles:"dispatch"`
	SealPreCommit1  func(ctx context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, pieces []abi.PieceInfo) (storiface.CallID, error)                                                                `roles:"dispatch"`
	SealPreCommit2  func(ctx context.Context, sector storiface.SectorRef, preCommit1 []byte) (storiface.CallID, error)                                                                                                `roles:"dispatch"`
	SealCommit1     func(ctx context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness, pieces []abi.PieceInfo, cids storiface.SectorCids) (storiface.CallID, error) `roles:"dispatch"`
	SealCommit2     func(ctx context.Context, sector storiface.SectorRef, commit1 []byte) (storiface.CallID, error)                                                                                                   `roles:"dispatch"`
	FinalizeSector  func(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error)                                                                                                                   `roles:"dispatch"`
	ReleaseUnsealed func(ctx context.Context, sector storiface.SectorRef, keep []storiface.Range) (storiface.CallID, error)                                                                                           `roles:"dispatch"`
	MoveStorage     func(ctx context.Context, sector storiface.SectorRef, types storiface.SectorFileType) (storiface.CallID, error)                                                                                   `roles:"dispatch"`
	Fetch           func(ctx context.Context, sector storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) (storiface.CallID, error)                              `roles:"dispatch"`

	// AddPieceFrom, an extension, is AddPiece for data that the worker fetches itself. ReturnAddPiece brings its result.
	AddPieceFrom func(ctx context.Context, sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, from storiface.PieceSource) (storiface.CallID, error) `roles:"dispatch"`
	// UnsealPiece makes sure that the unsealed file holds a range, given in unpadded bytes.
	UnsealPiece func(ctx context.Context, sector storiface.SectorRef, offset uint64, size abi.UnpaddedPieceSize, ticket abi.SealRandomness, commD cid.Cid) (storiface.CallID, error) `roles:"dispatch"`
	// DownloadSectorData puts files on a long-term path if they are finalized, and on a sealing path if not.
	DownloadSectorData func(ctx context.Context, sector storiface.SectorRef, finalized bool, from map[storiface.SectorFileType]storiface.SectorLocation) (storiface.CallID, error) `roles:"dispatch"`

	// These are the steps of a snap update. sectorKey is the CommR from before it.
	ReplicaUpdate             func(ctx context.Context, sector storiface.SectorRef, pieces []abi.PieceInfo) (storiface.CallID, error)                                      `roles:"dispatch"`
	ProveReplicaUpdate1       func(ctx context.Context, sector storiface.SectorRef, sectorKey, newSealed, newUnsealed cid.Cid) (storiface.CallID, error)                   `roles:"dispatch"`
	ProveReplicaUpdate2       func(ctx context.Context, sector storiface.SectorRef, sectorKey, newSealed, newUnsealed cid.Cid, vanilla [][]byte) (storiface.CallID, error) `roles:"dispatch"`
	FinalizeReplicaUpdate     func(ctx context.Context, sector storiface.SectorRef) (storiface.CallID, error)                                                              `roles:"dispatch"`
	GenerateSectorKeyFromData func(ctx context.Context, sector storiface.SectorRef, commD cid.Cid) (storiface.CallID, error)                                               `roles:"dispatch"`

	// The PoSts answer only when they are done, and stop when ctx ends. If any
	// sector of a partition cannot be read, the answer has Skipped and no proof.
	GenerateWinningPoSt func(ctx context.Context, kind abi.RegisteredPoStProof, miner abi.ActorID, sectors []storiface.PostSectorChallenge, randomness abi.PoStRandomness) ([]proof.PoStProof, error)                         `roles:"dispatch"`
	GenerateWindowPoSt  func(ctx context.Context, kind abi.RegisteredPoStProof, miner abi.ActorID, sectors []storiface.PostSectorChallenge, partition int, randomness abi.PoStRandomness) (storiface.WindowPoStResult, error) `roles:"dispatch"`

	// CallStart, an extension, runs an asynchronous method under an ID of the
	// miner's choosing: see Keyed. A repeat returns the same ID and starts
	// nothing, also after the call has ended or was cancelled.
	CallStart func(ctx context.Context, id uuid.UUID, method string, params []json.RawMessage) (storiface.CallID, error) `roles:"dispatch"`
	// CallCancel, an extension, stops a call, which then returns a failure. One
	// that the worker does not have returns nothing, and can no longer be started.
	CallCancel func(ctx context.Context, call storiface.CallID) error `roles:"dispatch"`
	// GPUSetAside, an extension, replaces the set of GPUs, by UUID, that get no new task.
	GPUSetAside func(ctx context.Context, gpus []string) error `roles:"dispatch"`
	// Remove deletes a sector's files from the worker's own paths.
	Remove func(ctx context.Context, sector abi.SectorID) error `roles:"dispatch"`

	// TasksChange, an extension, switches several tasks at once, and can make that last. A refused change changes nothing.
	TasksChange func(ctx context.Context, change TaskChange) (TasksChanged, error) `roles:"dispatch"`

	TaskEnable  func(ctx context.Context, task storiface.TaskType) error
	TaskDisable func(ctx context.Context, task storiface.TaskType) error
	SetEnabled  func(ctx context.Context, enabled bool) error
	// WaitQuiet returns once the worker has no call.
	WaitQuiet func(ctx context.Context) error
	// Shutdown stops the worker. Tasks that run in a child go on, and its next run adopts them.
	Shutdown func(ctx context.Context) error
	// ShutdownAborting, an extension, is Shutdown that ends those tasks too.
	ShutdownAborting func(ctx context.Context) error
	// ResourceSettings, an extension, lists the worker's table with each value's source.
	ResourceSettings func(ctx context.Context) ([]storiface.Setting, error)

	StorageLocal          func(ctx context.Context) (map[storiface.PathID]string, error)
	StorageAddLocal       func(ctx context.Context, dir string) error
	StorageDetachLocal    func(ctx context.Context, dir string) error
	StorageDetachAll      func(ctx context.Context) error
	StorageRedeclareLocal func(ctx context.Context, id *storiface.PathID, dropMissing bool) error
	// StorageOnlyCopies, an extension, lists the sectors that StorageDetachLocal would put out of reach.
	StorageOnlyCopies func(ctx context.Context, dir string) ([]abi.SectorID, error)

	// These, all extensions, manage the trash of the worker's long-term paths.
	TrashList    func(ctx context.Context) ([]storiface.TrashedFile, error)     `roles:"dispatch"`
	TrashRestore func(ctx context.Context, file storiface.TrashedFile) error    `roles:"dispatch"`
	TrashEmpty   func(ctx context.Context, files []storiface.TrashedFile) error `roles:"dispatch"`

	// These, all extensions, concern the stored files of one path, whether or not the index lists them. They answer when they are done.

	StoredFind  func(ctx context.Context, path storiface.PathID, sector abi.SectorID) (storiface.OnPath, error) `roles:"dispatch"`
	StoredProve func(ctx context.Context, request storiface.StoredProof) error                                  `roles:"dispatch"`
	// StoredHolds reports whether an unsealed file has all of some ranges.
	StoredHolds func(ctx context.Context, path storiface.PathID, sector storiface.SectorRef, ranges []storiface.Range) (bool, error) `roles:"dispatch"`
	// StoredCopy can be repeated. Its text, unless empty, says why that would be in vain.
	StoredCopy func(ctx context.Context, request storiface.StoredCopy) (string, error) `roles:"dispatch"`
	// StoredPublish gives those copies their names.
	StoredPublish func(ctx context.Context, path storiface.PathID, sector abi.SectorID, files storiface.SectorFileType) error `roles:"dispatch"`
	// StoredDescriptions lists the names of a path's descriptions, and StoredDescribe writes those that it lacks.
	StoredDescriptions func(ctx context.Context, path storiface.PathID) ([]string, error)                           `roles:"dispatch"`
	StoredDescribe     func(ctx context.Context, path storiface.PathID, descriptions []storiface.Description) error `roles:"dispatch"`
}

// Returns are the methods by which workers hand back the results of calls. The
// miner acknowledges a result once it is stored, and also one that it does not
// know, since a worker sends each until it is acknowledged. Each is named after
// the method of Worker that started the call.
type Returns struct {
	ReturnDataCid         func(ctx context.Context, call storiface.CallID, piece abi.PieceInfo, failure *storiface.CallError) error       `roles:"worker"`
	ReturnAddPiece        func(ctx context.Context, call storiface.CallID, piece abi.PieceInfo, failure *storiface.CallError) error       `roles:"worker"`
	ReturnSealPreCommit1  func(ctx context.Context, call storiface.CallID, output []byte, failure *storiface.CallError) error             `roles:"worker"`
	ReturnSealPreCommit2  func(ctx context.Context, call storiface.CallID, cids storiface.SectorCids, failure *storiface.CallError) error `roles:"worker"`
	ReturnSealCommit1     func(ctx context.Context, call storiface.CallID, output []byte, failure *storiface.CallError) error             `roles:"worker"`
	ReturnSealCommit2     func(ctx context.Context, call storiface.CallID, snark []byte, failure *storiface.CallError) error              `roles:"worker"`
	ReturnFinalizeSector  func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnReleaseUnsealed func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnMoveStorage     func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`
	ReturnFetch           func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                            `roles:"worker"`

	ReturnUnsealPiece               func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnDownloadSector            func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnReplicaUpdate             func(ctx context.Context, call storiface.CallID, update storiface.ReplicaUpdateOut, failure *storiface.CallError) error `roles:"worker"`
	ReturnProveReplicaUpdate1       func(ctx context.Context, call storiface.CallID, vanilla [][]byte, failure *storiface.CallError) error                  `roles:"worker"`
	ReturnProveReplicaUpdate2       func(ctx context.Context, call storiface.CallID, snark []byte, failure *storiface.CallError) error                      `roles:"worker"`
	ReturnFinalizeReplicaUpdate     func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnGenerateSectorKeyFromData func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
}
