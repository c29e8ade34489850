//go:build ffi

package ffi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// ticketKey is where Lotus's workers keep the ticket in PreCommit1's output.
const ticketKey = "_lotus_SealRandomness"

// PreCommit1 computes a sector's layers from its unsealed file. It replaces
// whatever is in the sealed file and the cache, but for layers that the native engine can go on from.
func PreCommit1(sector Sector, ticket abi.SealRandomness, pieces []abi.PieceInfo) ([]byte, error) {
	if err := checkLength("ticket", ticket); err != nil {
		return nil, err
	}
	if err := checkPieces(sector.ProofType, pieces); err != nil {
		return nil, err
	}
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return nil, err
	}
	if _, err := sizeOf(storiface.FTUnsealed, sector.Unsealed); err != nil {
		return nil, err
	}
	if err := errors.Join(sector.prepareDir(sector.Cache), os.WriteFile(sector.Sealed, nil, 0o644)); err != nil {
		return nil, err
	}
	engine := sector.preCommit1ByLibrary
	if sector.native() {
		engine = sector.preCommit1Natively
	}
	output, err := engine(size, ticket, pieces)
	if err != nil {
		return nil, err
	}
	return withField(output, ticketKey, ticket)
}

func (s Sector) preCommit1ByLibrary(size abi.SectorSize, ticket abi.SealRandomness, pieces []abi.PieceInfo) (output []byte, err error) {
	err = s.label(func() (err error) {
		output, err = ffi.SealPreCommitPhase1(s.ProofType, s.Cache, s.Unsealed, s.Sealed, s.ID.Number, s.ID.Miner, ticket, pieces)
		return err
	})
	if err != nil {
		return nil, diagnose(err, func() error { return checkUnsealed(s, size, pieces) })
	}
	return withLayerSums(output, s.Cache, size)
}

func checkUnsealed(sector Sector, size abi.SectorSize, pieces []abi.PieceInfo) error {
	commD, err := ffi.GenerateUnsealedCID(sector.ProofType, pieces)
	if err != nil {
		return err
	}
	return blame(storiface.FTUnsealed, checkData(sector.Unsealed, size, commD))
}

// withField adds a key to PreCommit1's output.
func withField(output []byte, key string, value any) ([]byte, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(output, &fields)
	if err != nil {
		return nil, fmt.Errorf("reading the library's output: %w", err)
	}
	if fields[key], err = json.Marshal(value); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
