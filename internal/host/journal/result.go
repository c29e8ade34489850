package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A Method is an asynchronous method of api.Worker.
type Method string

// The methods. The journal stores these names.
const (
	DataCid         Method = "DataCid"
	AddPiece        Method = "AddPiece"
	SealPreCommit1  Method = "SealPreCommit1"
	SealPreCommit2  Method = "SealPreCommit2"
	SealCommit1     Method = "SealCommit1"
	SealCommit2     Method = "SealCommit2"
	FinalizeSector  Method = "FinalizeSector"
	ReleaseUnsealed Method = "ReleaseUnsealed"
	MoveStorage     Method = "MoveStorage"
	Fetch           Method = "Fetch"

	UnsealPiece               Method = "UnsealPiece"
	DownloadSectorData        Method = "DownloadSectorData"
	ReplicaUpdate             Method = "ReplicaUpdate"
	ProveReplicaUpdate1       Method = "ProveReplicaUpdate1"
	ProveReplicaUpdate2       Method = "ProveReplicaUpdate2"
	FinalizeReplicaUpdate     Method = "FinalizeReplicaUpdate"
	GenerateSectorKeyFromData Method = "GenerateSectorKeyFromData"
)

// A Result is the outcome of a call of any method.
type Result struct {
	Piece   abi.PieceInfo        // AP, DC
	Cids    storiface.SectorCids // PC2, and RU's new commitments
	Output  []byte               // PC1, C1, C2, PR2
	Vanilla [][]byte             `json:",omitempty"` // PR1
	Failure *storiface.CallError
	// Warning is that of the call as it ended. Send leaves it out.
	Warning string `json:",omitempty"`
	// Checksums are those of the files that the call has made. Send leaves them out too.
	Checksums map[storiface.SectorFileType]string `json:",omitempty"`
}

// Send hands a result to the Return method that matches the call.
func Send(ctx context.Context, to *api.Returns, method Method, id storiface.CallID, r Result) error {
	switch method {
	case DataCid:
		return to.ReturnDataCid(ctx, id, r.Piece, r.Failure)
	case AddPiece:
		return to.ReturnAddPiece(ctx, id, r.Piece, r.Failure)
	case SealPreCommit1:
		return to.ReturnSealPreCommit1(ctx, id, r.Output, r.Failure)
	case SealPreCommit2:
		return to.ReturnSealPreCommit2(ctx, id, r.Cids, r.Failure)
	case SealCommit1:
		return to.ReturnSealCommit1(ctx, id, r.Output, r.Failure)
	case SealCommit2:
		return to.ReturnSealCommit2(ctx, id, r.Output, r.Failure)
	case FinalizeSector:
		return to.ReturnFinalizeSector(ctx, id, r.Failure)
	case ReleaseUnsealed:
		return to.ReturnReleaseUnsealed(ctx, id, r.Failure)
	case MoveStorage:
		return to.ReturnMoveStorage(ctx, id, r.Failure)
	case Fetch:
		return to.ReturnFetch(ctx, id, r.Failure)
	case UnsealPiece:
		return to.ReturnUnsealPiece(ctx, id, r.Failure)
	case DownloadSectorData:
		return to.ReturnDownloadSector(ctx, id, r.Failure)
	case ReplicaUpdate:
		return to.ReturnReplicaUpdate(ctx, id, storiface.ReplicaUpdateOut{NewSealed: r.Cids.Sealed, NewUnsealed: r.Cids.Unsealed}, r.Failure)
	case ProveReplicaUpdate1:
		return to.ReturnProveReplicaUpdate1(ctx, id, r.Vanilla, r.Failure)
	case ProveReplicaUpdate2:
		return to.ReturnProveReplicaUpdate2(ctx, id, r.Output, r.Failure)
	case FinalizeReplicaUpdate:
		return to.ReturnFinalizeReplicaUpdate(ctx, id, r.Failure)
	case GenerateSectorKeyFromData:
		return to.ReturnGenerateSectorKeyFromData(ctx, id, r.Failure)
	}
	return fmt.Errorf("%q is not an asynchronous method", method)
}

// known reports whether Send can return the method's results.
func (m Method) known() bool {
	nowhere := Receive(func(context.Context, storiface.CallID, Result) error { return nil })
	return Send(context.Background(), &nowhere, m, storiface.CallID{}, Result{}) == nil
}

// Receive is the other end of Send: handlers that pass every result to one function.
func Receive(accept func(context.Context, storiface.CallID, Result) error) api.Returns {
	piece := func(ctx context.Context, id storiface.CallID, piece abi.PieceInfo, failure *storiface.CallError) error {
		return accept(ctx, id, Result{Piece: piece, Failure: failure})
	}
	output := func(ctx context.Context, id storiface.CallID, output []byte, failure *storiface.CallError) error {
		return accept(ctx, id, Result{Output: output, Failure: failure})
	}
	cids := func(ctx context.Context, id storiface.CallID, cids storiface.SectorCids, failure *storiface.CallError) error {
		return accept(ctx, id, Result{Cids: cids, Failure: failure})
	}
	update := func(ctx context.Context, id storiface.CallID, update storiface.ReplicaUpdateOut, failure *storiface.CallError) error {
		return cids(ctx, id, storiface.SectorCids{Sealed: update.NewSealed, Unsealed: update.NewUnsealed}, failure)
	}
	vanilla := func(ctx context.Context, id storiface.CallID, vanilla [][]byte, failure *storiface.CallError) error {
		return accept(ctx, id, Result{Vanilla: vanilla, Failure: failure})
	}
	nothing := func(ctx context.Context, id storiface.CallID, failure *storiface.CallError) error {
		return accept(ctx, id, Result{Failure: failure})
	}
	return api.Returns{
		ReturnDataCid: piece, ReturnAddPiece: piece,
		ReturnSealPreCommit1: output, ReturnSealPreCommit2: cids, ReturnSealCommit1: output, ReturnSealCommit2: output,
		ReturnFinalizeSector: nothing, ReturnReleaseUnsealed: nothing, ReturnMoveStorage: nothing, ReturnFetch: nothing,
		ReturnUnsealPiece: nothing, ReturnDownloadSector: nothing,
		ReturnReplicaUpdate: update, ReturnProveReplicaUpdate1: vanilla, ReturnProveReplicaUpdate2: output,
		ReturnFinalizeReplicaUpdate: nothing, ReturnGenerateSectorKeyFromData: nothing,
	}
}

// maxMessage bounds a failure's text, which may quote a peer or a child.
const maxMessage = 8 << 10

// failed gives an error the code by which the miner tells "not now" from "broken".
func failed(err error) Result {
	// The first line stands alone, for tables.
	message := strings.Join(append([]string{err.Error()}, child.LogTail(err)...), "\n")
	failure := &storiface.CallError{Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
	if foreign, ok := errors.AsType[*paths.ForeignError](err); ok {
		failure.Foreign, failure.ForeignOn = foreign.Type, foreign.Path
	}
	switch coded, ok := errors.AsType[*storiface.CallError](err); {
	case ok:
		failure.Code = coded.Code
	case IsNoSpace(err):
		failure.Code = storiface.ErrTempAllocateSpace
	case errors.Is(err, child.ErrInterrupted):
		failure.Code = storiface.ErrTempWorkerRestart
	default:
		failure.Damaged = transfer.Missing(err) | child.Damaged(err)
	}
	return Result{Failure: failure}
}

// IsNoSpace reports whether a call failed for want of room, be it foreseen or met with.
func IsNoSpace(err error) bool {
	return errors.Is(err, sectorfile.ErrNoSpace) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
