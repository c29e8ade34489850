package child

import (
	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// perform does a task in this process. dir is the child's directory.
func perform(req Request, dir string) (result Result, err error) {
	sector := ffi.Sector{
		SectorRef: req.Sector, Unsealed: req.Unsealed, Sealed: req.Sealed, Cache: req.Cache,
		Update: req.Update, UpdateCache: req.UpdateCache, Scratch: req.Scratch, EmptyTree: req.EmptyTree,
		Native:  nativeEngine(req, dir),
		Waiting: func(reason string) { sayWaiting(dir, reason) },
	}
	if sector.Cores, err = req.Cores.spread(); err != nil {
		return result, err
	}
	size, err := req.Sector.ProofType.SectorSize()
	if err != nil {
		return result, err
	}
	switch req.Task {
	case storiface.TTDataCid:
		result.Piece, err = piece.Commit(req.Data, req.PieceSize)
	case storiface.TTAddPiece:
		result.Piece, err = piece.Add(req.Unsealed, size, req.Existing, req.PieceSize, req.Data)
	case storiface.TTFinalizeUnsealed:
		err = piece.Trim(req.Unsealed, size, req.Keep)
	case TaskVanilla: // each replica fails alone, also for want of the library
		result.Readings = answerAll(req, postOf(req).Answer)
	default:
		result, err = callLibrary(req, sector)
	}
	return result, err
}

func postOf(req Request) ffi.PoSt {
	return ffi.PoSt{Proof: req.PoStProof, SealProof: req.Sector.ProofType, Miner: req.Sector.ID.Miner, Randomness: req.Randomness}
}
