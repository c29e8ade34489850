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
// whatever is in the sealed file and the cache.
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
	if err := errors.Join(emptyDir(sector.Cache), os.WriteFile(sector.Sealed, nil, 0o644)); err != nil {
		return nil, err
	}
	var output []byte
	err = sector.label(func() (err error) {
		output, err = ffi.SealPreCommitPhase1(sector.ProofType, sector.Cache, sector.Unsealed, sector.Sealed,
			sector.ID.Number, sector.ID.Miner, ticket, pieces)
		return err
	})
	if err != nil {
		return nil, diagnose(err, func() error { return checkUnsealed(sector, size, pieces) })
	}
	if output, err = withLayerSums(output, sector.Cache, size); err != nil {
		return nil, err
	}
	return withTicket(output, ticket)
}

func checkUnsealed(sector Sector, size abi.SectorSize, pieces []abi.PieceInfo) error {
	commD, err := ffi.GenerateUnsealedCID(sector.ProofType, pieces)
	if err != nil {
		return err
	}
	return blame(storiface.FTUnsealed, checkData(sector.Unsealed, size, commD))
}

func withTicket(output []byte, ticket abi.SealRandomness) ([]byte, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(output, &fields)
	if err != nil {
		return nil, fmt.Errorf("reading the library's output: %w", err)
	}
	if fields[ticketKey], err = json.Marshal(ticket); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
