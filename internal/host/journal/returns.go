package journal

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A Method is an asynchronous method of api.Worker. The journal stores its name.
type Method string

// MethodOf returns the method that starts a task.
func MethodOf(task storiface.TaskType) Method { return Method(task.Traits().Method) }

// These are the methods that other code names. A new task needs no constant.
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

// The methods of api.Returns have one of these two shapes.
type (
	returnsNothing = func(context.Context, storiface.CallID, *storiface.CallError) error
	returns[T any] = func(context.Context, storiface.CallID, T, *storiface.CallError) error
)

// returnFields gives the index in api.Returns of the method that hands back each Method's result.
var returnFields = indexReturns()

func indexReturns() map[Method]int {
	fields := map[Method]int{}
	for field := range reflect.TypeFor[api.Returns]().Fields() {
		method := Method(strings.TrimPrefix(field.Name, "Return"))
		if method == "DownloadSector" { // the one pair that Lotus names unevenly
			method = DownloadSectorData
		}
		fields[method] = field.Index[0]
	}
	return fields
}

// known reports whether Send can return the method's results.
func (m Method) known() bool {
	_, ok := returnFields[m]
	return ok
}

// Send hands a result to the Return method that matches the call.
func Send(ctx context.Context, to *api.Returns, method Method, id storiface.CallID, r Result) error {
	if !method.known() {
		return fmt.Errorf("%q is not an asynchronous method", method)
	}
	switch send := reflect.ValueOf(to).Elem().Field(returnFields[method]).Interface().(type) {
	case returnsNothing:
		return send(ctx, id, r.Failure)
	case returns[abi.PieceInfo]:
		return send(ctx, id, r.Piece, r.Failure)
	case returns[[]byte]:
		return send(ctx, id, r.Output, r.Failure)
	case returns[[][]byte]:
		return send(ctx, id, r.Vanilla, r.Failure)
	case returns[storiface.SectorCids]:
		return send(ctx, id, r.Cids, r.Failure)
	case returns[storiface.ReplicaUpdateOut]:
		return send(ctx, id, storiface.ReplicaUpdateOut{NewSealed: r.Cids.Sealed, NewUnsealed: r.Cids.Unsealed}, r.Failure)
	default:
		return fmt.Errorf("a Result has no field for what %s returns", method)
	}
}

// Receive is the other end of Send: handlers that pass every result to one function.
func Receive(accept func(context.Context, storiface.CallID, Result) error) (handlers api.Returns) {
	for _, field := range reflect.ValueOf(&handlers).Elem().Fields() {
		switch handler := field.Addr().Interface().(type) {
		case *returnsNothing:
			*handler = func(ctx context.Context, id storiface.CallID, failure *storiface.CallError) error {
				return accept(ctx, id, Result{Failure: failure})
			}
		case *returns[abi.PieceInfo]:
			*handler = receiver(accept, func(piece abi.PieceInfo) Result { return Result{Piece: piece} })
		case *returns[[]byte]:
			*handler = receiver(accept, func(output []byte) Result { return Result{Output: output} })
		case *returns[[][]byte]:
			*handler = receiver(accept, func(vanilla [][]byte) Result { return Result{Vanilla: vanilla} })
		case *returns[storiface.SectorCids]:
			*handler = receiver(accept, func(cids storiface.SectorCids) Result { return Result{Cids: cids} })
		case *returns[storiface.ReplicaUpdateOut]:
			*handler = receiver(accept, func(update storiface.ReplicaUpdateOut) Result {
				return Result{Cids: storiface.SectorCids{Sealed: update.NewSealed, Unsealed: update.NewUnsealed}}
			})
		}
	}
	return handlers
}

func receiver[T any](accept func(context.Context, storiface.CallID, Result) error, wrap func(T) Result) returns[T] {
	return func(ctx context.Context, id storiface.CallID, value T, failure *storiface.CallError) error {
		result := wrap(value)
		result.Failure = failure
		return accept(ctx, id, result)
	}
}
