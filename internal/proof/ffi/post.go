//go:build ffi

package ffi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/builtin"
	"github.com/filecoin-project/go-state-types/proof"
)

// Challenge returns the replicas to prove, by number and with their challenges:
// all of them for a Window PoSt, and the one that is drawn for a Winning PoSt.
// One without a SealedCID gets that of its Cache, if it can be read.
func (p PoSt) Challenge(replicas []Replica) ([]Replica, error) {
	randomness, err := p.fieldElement()
	if err != nil {
		return nil, err
	}
	if replicas, err = byNumber(replicas); err != nil {
		return nil, err
	}
	if p.isWinning() {
		drawn, err := ffi.GenerateWinningPoStSectorChallenge(p.Proof, p.Miner, randomness, uint64(len(replicas)))
		if err != nil {
			return nil, err
		}
		replicas = replicas[drawn[0] : drawn[0]+1]
	}
	numbers := make([]abi.SectorNumber, len(replicas))
	for i, replica := range replicas {
		numbers[i] = replica.Number
	}
	challenges, err := ffi.GeneratePoStFallbackSectorChallenges(p.Proof, p.Miner, randomness, numbers)
	if err != nil {
		return nil, err
	}
	for i, number := range numbers {
		replica := &replicas[i]
		replica.Challenge = challenges.Challenges[number]
		if !replica.SealedCID.Defined() && replica.Cache != "" {
			replica.SealedCID, _ = readCommR(replica.Cache) // one bad cache must not cost the others their proof
		}
	}
	return replicas, nil
}

// Prove makes the SNARK of one partition from its vanilla proofs. On a GPU it
// takes the library's priority lock, which has C2 and PR2 step aside.
func (p PoSt) Prove(vanilla [][]byte, partition int) ([]byte, error) {
	randomness, err := p.fieldElement()
	if err != nil {
		return nil, err
	}
	limit, err := p.partitionSize()
	switch {
	case err != nil:
		return nil, err
	case len(vanilla) == 0 || len(vanilla) > limit:
		return nil, fmt.Errorf("a partition has 1 to %d sectors, not %d", limit, len(vanilla))
	case partition < 0:
		return nil, fmt.Errorf("there is no partition %d", partition)
	case p.isWinning():
		snarks, err := ffi.GenerateWinningPoStWithVanilla(p.Proof, p.Miner, randomness, vanilla)
		if err != nil {
			return nil, err
		}
		return snarks[0].ProofBytes, nil
	}
	snark, err := ffi.GenerateSinglePartitionWindowPoStWithVanilla(p.Proof, p.Miner, randomness, vanilla, uint(partition))
	if err != nil {
		return nil, err
	}
	return snark.ProofBytes, nil
}

// Verify merges the SNARKs of all partitions into the proof that a chain takes,
// and checks it against the replicas that Challenge returned. The error wraps
// ErrBadProof only if the proof is at fault, and not the key.
func (p PoSt) Verify(replicas []Replica, partitions [][]byte) ([]byte, error) {
	randomness, err := p.fieldElement()
	if err != nil {
		return nil, err
	}
	if replicas, err = byNumber(replicas); err != nil {
		return nil, err
	}
	perPartition, err := p.partitionSize()
	if err != nil {
		return nil, err
	}
	sectors := make([]proof.SectorInfo, len(replicas))
	for i, replica := range replicas {
		sectors[i] = proof.SectorInfo{SealProof: p.SealProof, SectorNumber: replica.Number, SealedCID: replica.SealedCID}
	}
	merged := slices.Concat(partitions...)
	size := (len(replicas) + perPartition - 1) / perPartition * snarkSize
	return merged, judge(merged, size, func(snark []byte) (bool, error) {
		snarks := []proof.PoStProof{{PoStProof: p.Proof, ProofBytes: snark}}
		if p.isWinning() {
			return ffi.VerifyWinningPoSt(proof.WinningPoStVerifyInfo{Randomness: randomness, Proofs: snarks, ChallengedSectors: sectors, Prover: p.Miner})
		}
		return ffi.VerifyWindowPoSt(proof.WindowPoStVerifyInfo{Randomness: randomness, Proofs: snarks, ChallengedSectors: sectors, Prover: p.Miner})
	})
}

// fieldElement is the randomness as challenges, prover and verifier all need it.
func (p PoSt) fieldElement() (abi.PoStRandomness, error) {
	if err := checkLength("randomness", p.Randomness); err != nil {
		return nil, err
	}
	masked := slices.Clone(p.Randomness)
	masked[len(masked)-1] &= 0x3f
	return masked, nil
}

func (p PoSt) isWinning() bool { return p.Proof <= abi.RegisteredPoStProof_StackedDrgWinning64GiBV1 }

func (p PoSt) partitionSize() (int, error) {
	if p.isWinning() {
		return 1, nil
	}
	size, err := builtin.PoStProofWindowPoStPartitionSectors(p.Proof)
	return int(size), err
}

// byNumber returns a copy in the order in which the library forms partitions.
func byNumber(replicas []Replica) ([]Replica, error) {
	if len(replicas) == 0 {
		return nil, errors.New("there is no sector to prove")
	}
	sorted := slices.SortedFunc(slices.Values(replicas), func(a, b Replica) int { return cmp.Compare(a.Number, b.Number) })
	for i, replica := range sorted[1:] {
		if replica.Number == sorted[i].Number {
			return nil, fmt.Errorf("sector %d is listed twice", replica.Number)
		}
	}
	return sorted, nil
}
