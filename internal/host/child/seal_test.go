//go:build ffi

package child

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

func TestSealAndFinalize(t *testing.T) {
	privateParentCache(t)
	for _, proof := range []abi.RegisteredSealProof{
		abi.RegisteredSealProof_StackedDrg2KiBV1_1, abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep,
	} {
		s := newSealing(t, proof).preCommit()
		if want := `"_lotus_SealRandomness":"` + strings.Repeat("/", 42) + `8="`; !strings.Contains(string(s.Input), want) {
			t.Errorf("PC1's output lacks %s: %s", want, s.Input)
		}
		if output := s.do(storiface.TTCommit1).Output; !json.Valid(output) {
			t.Errorf("C1's output is not JSON: %.100s", output)
		}

		s.do(storiface.TTFinalize)
		s.do(storiface.TTFinalize)
		wantCache(t, s.Cache)
		_, err := s.try(storiface.TTPreCommit2)
		wantError(t, err, "the sector is finalized")

		s.Keep = []storiface.Range{{Size: 1016}}
		s.do(storiface.TTFinalizeUnsealed)
		for offset, want := range map[abi.UnpaddedPieceSize]bool{0: true, 1016: false} {
			if held, err := piece.Holds(s.Unsealed, 2048, offset, 1016); err != nil || held != want {
				t.Errorf("offset %d: got %t, %v", offset, held, err)
			}
		}
	}
}

func TestPreCommit2IsRepeatable(t *testing.T) {
	s := preCommitted(t)
	must(t, os.Remove(s.Unsealed))
	if again := s.do(storiface.TTPreCommit2).Cids; again != s.Cids {
		t.Errorf("after a whole run: got %v, want %v", again, s.Cids)
	}
	for _, name := range []string{"p_aux", "t_aux", "sc-02-data-tree-r-last.dat"} {
		must(t, os.Remove(filepath.Join(s.Cache, name)))
	}
	must(t, os.WriteFile(s.Sealed, bytes.Repeat([]byte{1}, 2048), 0o600))
	if again := s.do(storiface.TTPreCommit2).Cids; again != s.Cids {
		t.Errorf("after half a run: got %v, want %v", again, s.Cids)
	}
}

func TestPreCommit1IgnoresTheLayersOfAnotherTicket(t *testing.T) {
	s := preCommitted(t)
	first := s.Cids
	s.Ticket = bytes.Repeat([]byte{1}, 32)
	if second := s.preCommit().Cids; second.Sealed == first.Sealed || second.Unsealed != first.Unsealed {
		t.Errorf("got %v after %v", second, first)
	}
}

func TestSyntheticPreCommit2DropsTheLayersAndIsRepeatable(t *testing.T) {
	privateParentCache(t)
	s := newSealing(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep).preCommit()
	if again := s.do(storiface.TTPreCommit2).Cids; again != s.Cids {
		t.Errorf("got %v, want %v", again, s.Cids)
	}
	wantCache(t, s.Cache, "syn-porep-vanilla-proofs.dat")
}

func TestExternalPreCommit2(t *testing.T) {
	s := preCommitted(t)
	made := s.clone(t)
	s.ExternalPC2 = "echo no GPU today; exit 3"
	_, err := s.try(storiface.TTPreCommit2)
	wantError(t, err, "the external PC2 failed", "no GPU today")

	t.Setenv("MADE", filepath.Dir(made.Sealed))
	s.ExternalPC2 = `test "$EXTSEAL_PC2_SECTOR_MINER $EXTSEAL_PC2_SECTOR_NUM $EXTSEAL_PC2_PROOF_TYPE $EXTSEAL_PC2_SECTOR_SIZE" = "1000 1 5 2048" &&
		echo "$EXTSEAL_PC2_PC1OUT" | base64 -d | grep -q comm_d &&
		cp "$MADE/sealed" "$EXTSEAL_PC2_SEALED" && cp "$MADE"/cache/* "$EXTSEAL_PC2_CACHE"`
	if got := s.do(storiface.TTPreCommit2).Cids; got != s.Cids {
		t.Errorf("got %v, want %v", got, s.Cids)
	}
}

// SupraSeal's PC2 writes no t_aux.
func TestTheShapesThatAnExternalPreCommit2LeavesOutAreTheLibrarys(t *testing.T) {
	privateParentCache(t)
	for _, proof := range []abi.RegisteredSealProof{abi.RegisteredSealProof_StackedDrg2KiBV1_1, abi.RegisteredSealProof_StackedDrg8MiBV1_1} {
		s := emptySealing(t, proof)
		s.PieceSize = abi.PaddedPieceSize(abi.SealProofInfos[proof].SectorSize).Unpadded()
		s.Data = piece.Zeros(int64(s.PieceSize))
		s.Pieces = []abi.PieceInfo{s.do(storiface.TTAddPiece).Piece}
		made := s.preCommit().clone(t)
		want, err := os.ReadFile(filepath.Join(s.Cache, "t_aux"))
		must(t, errors.Join(err, os.Remove(filepath.Join(made.Cache, "t_aux"))))

		t.Setenv("MADE", filepath.Dir(made.Sealed))
		s.ExternalPC2 = `cp "$MADE/sealed" "$EXTSEAL_PC2_SEALED" && cp "$MADE"/cache/* "$EXTSEAL_PC2_CACHE"`
		s.do(storiface.TTPreCommit2)
		if got, err := os.ReadFile(filepath.Join(s.Cache, "t_aux")); !bytes.Equal(got, want) {
			t.Errorf("proof type %d: got %q, %v, want %q", proof, got, err, want)
		}
	}
}

func TestFirstPreCommit1sRunTogether(t *testing.T) {
	privateParentCache(t)
	var sectors []*sealing
	for range 4 {
		sectors = append(sectors, newSealing(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1))
	}
	var running sync.WaitGroup
	for _, s := range sectors {
		running.Go(func() {
			result, err := s.try(storiface.TTPreCommit1)
			s.Input = result.Output
			if err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	for _, s := range sectors {
		s.Cids = s.do(storiface.TTPreCommit2).Cids
		if s.Cids != sectors[0].Cids {
			t.Errorf("got %v, want %v", s.Cids, sectors[0].Cids)
		}
	}
}

func TestBadRequestsLeaveTheSectorWhole(t *testing.T) {
	s := preCommitted(t)
	for _, test := range []struct {
		task  storiface.TaskType
		spoil func(*sealing)
		want  string
	}{
		{storiface.TTPreCommit1, func(s *sealing) { s.Ticket = s.Ticket[:31] }, "the ticket has 31 bytes"},
		{storiface.TTPreCommit1, func(s *sealing) { s.Pieces = s.Pieces[:1] }, "fill only 1024 of the sector's 2048"},
		{storiface.TTPreCommit1, func(s *sealing) { s.Pieces = slices.Repeat(s.Pieces, 2) }, "piece 3 ends beyond"},
		{storiface.TTPreCommit1, func(s *sealing) { s.Unsealed += "-missing" }, "no unsealed file"},
		{storiface.TTPreCommit2, func(s *sealing) { s.Input = []byte("{}") }, "not the output of PC1"},
		{storiface.TTCommit1, func(s *sealing) { s.Seed = make([]byte, 33) }, "the seed has 33 bytes"},
		{storiface.TTCommit1, func(s *sealing) { s.Seed = make([]byte, 32) }, "the seed is all zeros"},
		{storiface.TTFetch, func(*sealing) {}, "cannot perform"},
	} {
		spoilt := *s
		test.spoil(&spoilt)
		_, err := spoilt.try(test.task)
		wantError(t, err, test.want)
	}
	s.do(storiface.TTCommit1)
}

func TestMissingParametersAreNotABadProof(t *testing.T) {
	s := preCommitted(t)
	s.ParamsDir, s.Input = t.TempDir(), s.do(storiface.TTCommit1).Output
	_, err := s.try(storiface.TTCommit2)
	wantError(t, err, "No cached parameters", s.ParamsDir)

	s.Input = make([]byte, 192)
	if _, err := s.try(TaskVerify); err == nil || errors.Is(err, ErrBadProof) {
		t.Errorf("without a key: got %v", err)
	}
	s.Input = make([]byte, 191)
	if _, err := s.try(TaskVerify); !errors.Is(err, ErrBadProof) {
		t.Errorf("a short proof: got %v", err)
	}
}

func TestARealProofIsForItsSectorAlone(t *testing.T) {
	dir := realParams(t, params.Seal)
	s := preCommitted(t)
	s.ParamsDir, s.Input = dir, s.do(storiface.TTCommit1).Output
	s.Input = s.do(storiface.TTCommit2).Output
	s.do(TaskVerify)

	for name, spoil := range map[string]func(*sealing){
		"another sector": func(s *sealing) { s.Sector.ID.Number++ },
		"another ticket": func(s *sealing) { s.Ticket = make([]byte, 32) },
		"garbled points": func(s *sealing) { s.Input = make([]byte, 192) },
	} {
		spoilt := *s
		spoil(&spoilt)
		if _, err := spoilt.try(TaskVerify); !errors.Is(err, ErrBadProof) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
