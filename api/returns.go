package api

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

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

	ReturnUnsealPiece               func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnDownloadSector            func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnReplicaUpdate             func(ctx context.Context, call storiface.CallID, update storiface.ReplicaUpdateOut, failure *storiface.CallError) error `roles:"worker"`
	ReturnProveReplicaUpdate1       func(ctx context.Context, call storiface.CallID, vanilla [][]byte, failure *storiface.CallError) error                  `roles:"worker"`
	ReturnProveReplicaUpdate2       func(ctx context.Context, call storiface.CallID, proof []byte, failure *storiface.CallError) error                      `roles:"worker"`
	ReturnFinalizeReplicaUpdate     func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
	ReturnGenerateSectorKeyFromData func(ctx context.Context, call storiface.CallID, failure *storiface.CallError) error                                    `roles:"worker"`
}
