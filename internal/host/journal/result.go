package journal

import (
	"errors"
	"strings"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A Result is the outcome of a call of any method.
type Result struct {
	// A result holds at most one of these: see storiface.TaskOutput.
	Piece   abi.PieceInfo
	Cids    storiface.SectorCids
	Output  []byte
	Vanilla [][]byte `json:",omitempty"`

	Failure *storiface.CallError
	// Warning is that of the call as it ended. Send leaves it out.
	Warning string `json:",omitempty"`
	// Checksums are those of the files that the call has made. Send leaves them out too.
	Checksums map[storiface.SectorFileType]string `json:",omitempty"`
}

// maxMessage bounds a failure's text, which may quote a peer or a child.
const maxMessage = 8 << 10

// failed gives an error the code by which the miner tells "not now" from "broken".
func failed(err error) Result {
	// The first line stands alone, for tables.
	message := strings.Join(append([]string{err.Error()}, child.LogTail(err)...), "\n")
	failure := &storiface.CallError{Message: units.Clip(message, maxMessage)}
	if foreign, ok := errors.AsType[*paths.ForeignError](err); ok {
		failure.Foreign, failure.ForeignOn = foreign.Type, foreign.Path
	}
	switch coded, ok := errors.AsType[*storiface.CallError](err); {
	case ok:
		failure.Code, failure.BadSource = coded.Code, coded.BadSource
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
