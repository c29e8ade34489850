package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const usageHint = "execute is started by a worker or by its --executor script, not by hand"

// Main is the executor: it performs the task on standard input. The caller
// prints the error, if there is one, and exits non-zero.
func Main() error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("standard input is a terminal: " + usageHint)
	}
	line, err := readRequest(os.Stdin)
	if err != nil {
		return err
	}
	result, taskErr := perform(line.Request, filepath.Dir(line.ResultPath))
	if err := writeOutcome(line.ResultPath, result, taskErr); err != nil && taskErr == nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return taskErr
}

// readRequest reads the first line, and leaves the rest of input as its Data.
func readRequest(input io.Reader) (requestLine, error) {
	var line requestLine
	limited := &io.LimitedReader{R: input, N: maxMessageSize}
	decoder := json.NewDecoder(limited)
	err := decoder.Decode(&line)
	switch {
	case err != nil && limited.N == 0:
		return line, fmt.Errorf("the request is over the limit of %s", units.Bytes(maxMessageSize))
	case errors.Is(err, io.EOF):
		return line, errors.New("standard input is empty: " + usageHint + ", and a script must leave the input unread")
	case line.Protocol != 0 && line.Protocol != protocolVersion:
		return line, fmt.Errorf("the worker speaks executor protocol %d and this binary speaks %d: use one version for both",
			line.Protocol, protocolVersion)
	case err != nil || line.Protocol == 0 || line.ResultPath == "":
		return line, errors.New("standard input does not hold a task: " + usageHint)
	}
	line.Data = io.MultiReader(decoder.Buffered(), input)
	var newline [1]byte
	if _, err := io.ReadFull(line.Data, newline[:]); err != nil || newline[0] != '\n' {
		return line, errors.New("the request does not end with a newline")
	}
	if line.Zeros != nil {
		line.Data = piece.Zeros(*line.Zeros)
	}
	return line, nil
}

func perform(req Request, dir string) (result Result, err error) {
	sector := ffi.Sector{
		SectorRef: req.Sector, Unsealed: req.Unsealed, Sealed: req.Sealed, Cache: req.Cache,
		Update: req.Update, UpdateCache: req.UpdateCache, Scratch: req.Scratch,
		Waiting: func(reason string) { sayWaiting(dir, reason) },
	}
	if sector.Cores, err = req.Cores.spread(); err != nil {
		return result, err
	}
	post := ffi.PoSt{Proof: req.PoStProof, SealProof: req.Sector.ProofType, Miner: req.Sector.ID.Miner, Randomness: req.Randomness}
	size, err := req.Sector.ProofType.SectorSize()
	if err != nil {
		return result, err
	}
	switch req.Task {
	case storiface.TTDataCid:
		result.Piece, err = piece.Commit(req.Data, req.PieceSize)
	case storiface.TTAddPiece:
		result.Piece, err = piece.Add(req.Unsealed, size, req.Existing, req.PieceSize, req.Data)
	case storiface.TTPreCommit1:
		result.Output, err = ffi.PreCommit1(sector, req.Ticket, req.Pieces)
	case storiface.TTPreCommit2:
		result.Cids, err = ffi.PreCommit2(sector, req.Input, req.ExternalPC2)
	case storiface.TTCommit1:
		result.Output, err = ffi.Commit1(sector, req.Ticket, req.Seed, req.Pieces, req.Cids)
	case storiface.TTCommit2:
		result.Output, err = ffi.Commit2(sector, req.Input)
	case TaskVerify:
		err = ffi.Verify(sector, req.Ticket, req.Seed, req.Cids, req.Input)
	case storiface.TTFinalize:
		err = ffi.Finalize(sector)
	case storiface.TTFinalizeUnsealed:
		err = piece.Trim(req.Unsealed, size, req.Keep)
	case storiface.TTUnseal:
		err = ffi.Unseal(sector, req.Range, req.Ticket, req.Cids.Unsealed)
	case storiface.TTReplicaUpdate:
		result.Cids, err = ffi.EncodeUpdate(sector, req.Pieces)
	case storiface.TTProveReplicaUpdate1:
		result.Proofs, err = ffi.ProveUpdate1(sector, req.SectorKey, req.Cids)
	case storiface.TTProveReplicaUpdate2:
		result.Output, err = ffi.ProveUpdate2(sector, req.SectorKey, req.Cids, req.Proofs)
	case TaskVerifyUpdate:
		err = ffi.VerifyUpdate(sector, req.SectorKey, req.Cids, req.Input)
	case storiface.TTFinalizeReplicaUpdate:
		err = ffi.FinalizeUpdate(sector)
	case storiface.TTRegenSectorKey:
		err = ffi.RecoverKey(sector, req.Cids.Unsealed)
	case TaskChallenge:
		result.Replicas, err = post.Challenge(req.Replicas)
	case TaskVanilla:
		result.Readings = answerAll(req, post.Answer)
	case storiface.TTWindowPoSt, storiface.TTWinningPoSt:
		result, err = provePoSt(post, req)
	case TaskVerifyPoSt:
		result.Output, err = post.Verify(req.Replicas, req.Proofs)
	default:
		err = fmt.Errorf("this executor cannot perform the task %q", req.Task)
	}
	return result, err
}
