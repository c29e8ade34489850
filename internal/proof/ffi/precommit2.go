//go:build ffi

package ffi

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// trialCount is how many seeds a replica must answer before it is pre-committed.
const trialCount = 3

// preCommit2 is one run of PreCommit2.
type preCommit2 struct {
	Sector
	size   abi.SectorSize
	input  []byte
	ticket abi.SealRandomness
	cids   storiface.SectorCids
}

// PreCommit2 encodes the sealed file and builds its trees, then challenges the
// result, so that damage shows before a deposit is at stake. It can be run
// again, whether or not it finished, until the sector is finalized. An external
// command, unless empty, does the encoding and the trees in the library's place.
func PreCommit2(sector Sector, preCommit1Output []byte, external string) (storiface.SectorCids, error) {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return storiface.SectorCids{}, err
	}
	p := preCommit2{Sector: sector, size: size, input: preCommit1Output}
	if p.ticket, p.cids.Unsealed, err = parsePreCommit1(preCommit1Output); err != nil {
		return storiface.SectorCids{}, fmt.Errorf("the input is not the output of PC1: %w", err)
	}
	err = p.mendingTree(size, p.cids.Unsealed, func() error { return p.findCommR(external) })
	if err == nil {
		err = p.runTrials()
	}
	if err == nil && abi.Synthetic[p.ProofType] {
		err = p.dropLayers()
	}
	if err != nil {
		return storiface.SectorCids{}, err
	}
	return p.cids, nil
}

// findCommR builds the replica, unless the layers are gone.
func (p *preCommit2) findCommR(external string) (err error) {
	switch err = checkLayers(p.Cache, p.size); {
	case err == nil:
		err = comparingLayers(p.Cache, p.size, p.input, func() error { return p.build(external) })
	case p.has(syntheticFile): // an earlier run got as far as dropping the layers
		p.cids.Sealed, err = readCommR(p.Cache)
		err = blame(storiface.FTCache, err)
	case p.has(rootsFile):
		err = fmt.Errorf("the sector is finalized, or needs PC1 again: %w", err)
	}
	return err
}

func parsePreCommit1(output []byte) (abi.SealRandomness, cid.Cid, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(output, &fields); err != nil {
		return nil, cid.Undef, err
	}
	var ticket abi.SealRandomness
	if json.Unmarshal(fields[ticketKey], &ticket) != nil {
		return nil, cid.Undef, fmt.Errorf("it has no ticket under %s", ticketKey)
	}
	var root [nodeSize]byte
	if json.Unmarshal(fields["comm_d"], &root) != nil {
		return nil, cid.Undef, errors.New("it has no CommD")
	}
	commD, err := commcid.DataCommitmentV1ToCID(root[:])
	return ticket, commD, errors.Join(err, checkLength("ticket", ticket))
}

func (p *preCommit2) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.Cache, name))
	return err == nil
}

func (p *preCommit2) build(external string) error {
	err := rewind(p.Sector, p.size, p.cids.Unsealed)
	if err != nil {
		return err
	}
	if external == "" {
		p.cids.Sealed, _, err = ffi.SealPreCommitPhase2(p.input, p.Cache, p.Sealed)
	} else {
		p.cids.Sealed, err = p.runExternal(external)
	}
	if err != nil {
		return diagnose(err, func() error { return checkLabels(p.Cache, p.size) })
	}
	if err := forgetDirectories(p.Cache, p.Cache); err != nil || !abi.Synthetic[p.ProofType] {
		return err
	}
	err = ffi.GenerateSynthProofs(p.ProofType, p.cids.Sealed, p.cids.Unsealed, p.Cache, p.Sealed,
		p.ID.Number, p.ID.Miner, p.ticket, wholeSector(p.size, p.cids.Unsealed))
	if err != nil {
		return blame(sealedFiles, fmt.Errorf("generating synthetic proofs: %w", err))
	}
	return nil
}

// runExternal gives the command what a lotus-worker would.
func (p *preCommit2) runExternal(command string) (cid.Cid, error) {
	if _, err := hashRoots([2 * nodeSize]byte{}); err != nil {
		return cid.Undef, fmt.Errorf("an external PC2: %w", err)
	}
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		fmt.Sprintf("EXTSEAL_PC2_SECTOR_NUM=%d", p.ID.Number),
		fmt.Sprintf("EXTSEAL_PC2_SECTOR_MINER=%d", p.ID.Miner),
		fmt.Sprintf("EXTSEAL_PC2_PROOF_TYPE=%d", p.ProofType),
		fmt.Sprintf("EXTSEAL_PC2_SECTOR_SIZE=%d", p.size),
		"EXTSEAL_PC2_CACHE="+p.Cache,
		"EXTSEAL_PC2_SEALED="+p.Sealed,
		"EXTSEAL_PC2_PC1OUT="+base64.StdEncoding.EncodeToString(p.input),
	)
	if err := cmd.Run(); err != nil {
		return cid.Undef, fmt.Errorf("the external PC2 failed: %w", err)
	}
	commR, err := readCommR(p.Cache)
	if err != nil {
		return cid.Undef, fmt.Errorf("the external PC2 left no replica: %w", err)
	}
	if !p.has(shapesFile) {
		err = writeShapes(p.Cache, p.size)
	}
	return commR, err
}

func (p *preCommit2) runTrials() error {
	for range trialCount {
		seed := make([]byte, abi.RandomnessLength)
		_, _ = rand.Read(seed) // never fails
		if _, err := Commit1(p.Sector, p.ticket, seed, nil, p.cids); err != nil {
			return fmt.Errorf("the replica failed a trial challenge: %w", err)
		}
	}
	return nil
}

// dropLayers frees the space that synthetic proofs exist to save. A build that
// could not tell CommR from what remains keeps them, so as to stay repeatable.
func (p *preCommit2) dropLayers() error {
	if _, err := readCommR(p.Cache); errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err := syncReplica(p.Sealed, p.Cache); err != nil {
		return err
	}
	return trim(p.Cache, ffi.ClearCache)
}
