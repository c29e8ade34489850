//go:build ffi

package child

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// filled is a sector of any size that has one piece: of zeros, or of arbitrary data.
func filled(t *testing.T, proof abi.RegisteredSealProof, empty bool) *sealing {
	s := emptySealing(t, proof)
	size, err := proof.SectorSize()
	must(t, err)
	s.PieceSize, s.Data = abi.PaddedPieceSize(size).Unpadded(), rand.NewChaCha8([32]byte{})
	if empty {
		s.Data = piece.Zeros(int64(s.PieceSize))
	}
	s.Pieces = []abi.PieceInfo{s.do(storiface.TTAddPiece).Piece}
	return s
}

// preCommit1 returns the output, parsed, and the files.
func (s *sealing) preCommit1() (output any, files map[string]string) {
	s.Input = s.do(storiface.TTPreCommit1).Output
	must(s.t, json.Unmarshal(s.Input, &output))
	return output, contents(s.t, s.Sealed, s.Cache)
}

func TestTheNativeEngineWritesTheLibrarysBytes(t *testing.T) {
	privateParentCache(t)
	for _, c := range []struct {
		proof abi.RegisteredSealProof
		empty bool
	}{
		{abi.RegisteredSealProof_StackedDrg2KiBV1_1, false},
		{abi.RegisteredSealProof_StackedDrg2KiBV1_1, true},
		{abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep, false},
		{abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep, true},
		{abi.RegisteredSealProof_StackedDrg2KiBV1_2_Feat_NiPoRep, false},
		{abi.RegisteredSealProof_StackedDrg2KiBV1, false}, // which goes to the library by itself
		{abi.RegisteredSealProof_StackedDrg8MiBV1_1, false},
		{abi.RegisteredSealProof_StackedDrg8MiBV1_1, true},
		{abi.RegisteredSealProof_StackedDrg8MiBV1_1_Feat_SyntheticPoRep, false},
		{abi.RegisteredSealProof_StackedDrg8MiBV1_1_Feat_SyntheticPoRep, true},
	} {
		s := filled(t, c.proof, c.empty)
		wantOutput, wantFiles := s.preCommit1()
		// PC2 has no other input than what is compared here. It is slow at 8MiB, where the next test runs it once.
		tiny := s.PieceSize < 2<<10
		if tiny {
			s.Cids = s.do(storiface.TTPreCommit2).Cids
		}
		for _, s.Passes = range sdr.Passes() {
			output, files := s.preCommit1()
			wantSame(t, files, wantFiles)
			if diff := cmp.Diff(wantOutput, output); diff != "" {
				t.Errorf("%+v in %d passes: the outputs differ:\n%s", c, s.Passes, diff)
			}
		}
		if tiny && s.do(storiface.TTPreCommit2).Cids != s.Cids {
			t.Errorf("%+v: PC2 gave another CommR", c)
		}
	}
}

// The CommR is what the library's own PC1 and PC2 make of this sector, whose padded node i is the hash of i.
func TestPreCommit2GivesTheLibrarysCommRAt8MiB(t *testing.T) {
	const want = "bagboea4b5abcbrly6vapyrpej6jbzs3wyz3p4qg5dola4niquc3oderz3xjwbojl"
	privateParentCache(t)
	var padded []byte
	for i := range uint64(8 << 20 / 32) {
		node := sha256.Sum256(binary.LittleEndian.AppendUint64(nil, i))
		node[31] &= 0x3f
		padded = append(padded, node[:]...)
	}
	s := emptySealing(t, abi.RegisteredSealProof_StackedDrg8MiBV1_1)
	s.Sector.ID, s.Ticket = abi.SectorID{Miner: 1000, Number: 1}, bytes.Repeat([]byte{1}, abi.RandomnessLength)
	s.PieceSize, s.Data = abi.PaddedPieceSize(len(padded)).Unpadded(), piece.Unpad(bytes.NewReader(padded))
	s.Pieces, s.Passes = []abi.PieceInfo{s.do(storiface.TTAddPiece).Piece}, 16
	if got := s.preCommit().Cids.Sealed.String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheNativeEngineBlamesDataThatIsNotThePieces(t *testing.T) {
	privateParentCache(t)
	s := filled(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1, false)
	data, err := os.ReadFile(s.Unsealed)
	must(t, err)
	data[100] ^= 1
	must(t, os.WriteFile(s.Unsealed, data, 0o644))
	s.Passes = 1
	if _, err := s.try(storiface.TTPreCommit1); Damaged(err) != storiface.FTUnsealed {
		t.Errorf("got %v", err)
	}
}

func TestTheNativeEngineUnsealsAnUpdateWithoutItsKey(t *testing.T) {
	privateParentCache(t)
	s := filled(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1, true).preCommit()
	s.Update, s.UpdateCache = filepath.Join(t.TempDir(), "update"), filepath.Join(t.TempDir(), "update-cache")
	s.Cids = s.add(bytes.NewReader([]byte(dealData))).do(storiface.TTReplicaUpdate).Cids
	want := contents(t, s.Unsealed)["unsealed"][:2<<10]
	must(t, os.Remove(s.Unsealed))

	s.Sealed, s.Range, s.Passes = "", storiface.Range{Size: 1016}, 16
	s.do(storiface.TTUnseal)
	if contents(t, s.Unsealed)["unsealed"][:2<<10] != want {
		t.Error("the data came back changed")
	}
}

func TestRealProofOfANativePreCommit1(t *testing.T) {
	dir := realParams(t, params.Seal)
	privateParentCache(t)
	s := filled(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1, false)
	s.Passes, s.ParamsDir = 16, dir
	s.preCommit()
	s.Input = s.do(storiface.TTCommit1).Output
	s.Input = s.do(storiface.TTCommit2).Output
	s.do(TaskVerify)
}
