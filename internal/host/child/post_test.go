//go:build ffi

package child

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

const (
	windowProof  = abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1
	winningProof = abi.RegisteredPoStProof_StackedDrgWinning2KiBV1
)

// challenged lists the sectors as numbers 1 and up, and draws their challenges.
// A PoSt binds no number to a replica, so copies of one will do.
func challenged(proof abi.RegisteredPoStProof, sectors ...*sealing) *sealing {
	post := *sectors[0]
	post.PoStProof, post.Randomness = proof, bytes.Repeat([]byte{0xff}, 32)
	for i, s := range slices.Backward(sectors) {
		post.Replicas = append(post.Replicas, Replica{Number: abi.SectorNumber(i + 1), SealedCID: s.Cids.Sealed, Sealed: s.Sealed, Cache: s.Cache})
	}
	post.Replicas = post.do(TaskChallenge).Replicas
	return &post
}

func (s *sealing) read() []Reading {
	readings, err := Child{Dir: s.t.TempDir()}.ReadChallenges(s.t.Context(), s.Request)
	must(s.t, err)
	return readings
}

func TestEachSectorsChallengesFailAlone(t *testing.T) {
	s := preCommitted(t)
	s.do(storiface.TTFinalize)
	sectors, want := []*sealing{s}, []string{""}
	for reason, harm := range map[string]harm{
		"has no sealed file":         removed("sealed"),
		"20 bytes instead of 2048":   cut("sealed"),
		"or its cache is damaged":    flipped("sealed", 0, everyNode, 1),
		"belongs to another replica": flipped("cache/p_aux", 0, once, 1),
		"is cut short":               cut("cache/sc-02-data-tree-r-last.dat"),
	} {
		sectors, want = append(sectors, harm.to(s.clone(t))), append(want, reason)
	}
	post := challenged(windowProof, append(sectors, s)...)
	post.Replicas[len(sectors)].Challenge[3] = 64
	want = append(want, "challenge 64 lies beyond")

	for i, reading := range post.read() {
		if (want[i] == "") != (len(reading.Proof) > 0) {
			t.Errorf("sector %d has a proof of %d bytes, and the error %q", i+1, len(reading.Proof), reading.Error)
		}
		wantError(t, errors.New(reading.Error), want[i])
	}
}

func TestARealProofOfSpacetimeIsForItsChallengeAlone(t *testing.T) {
	realParams(t, params.WindowPoSt)
	s := updated(t)
	update := *s
	update.Sealed, update.Cache, s.Cids.Sealed = s.Update, s.UpdateCache, s.SectorKey

	for _, test := range []struct {
		task   storiface.TaskType
		proof  abi.RegisteredPoStProof
		proven int
	}{{storiface.TTWindowPoSt, windowProof, 3}, {storiface.TTWinningPoSt, winningProof, 1}} {
		post := challenged(test.proof, s, &update, s)
		circuit, _ := params.CircuitOf(test.task)
		post.ParamsDir = realParams(t, circuit)
		var snarks [][]byte
		for partition := range slices.Chunk(post.read(), 2) {
			post.Partition, post.Proofs = len(snarks), nil
			for _, reading := range partition {
				post.Proofs = append(post.Proofs, reading.Proof)
			}
			snarks = append(snarks, post.do(test.task).Output)
		}
		post.Proofs = snarks
		if merged := post.do(TaskVerifyPoSt).Output; len(post.Replicas) != test.proven || len(merged) != 192*len(snarks) {
			t.Errorf("%s proved %d sectors in %d bytes", test.task.Short(), len(post.Replicas), len(merged))
		}

		for name, spoil := range map[string]func(*sealing){
			"other randomness":  func(s *sealing) { s.Randomness = make([]byte, 32) },
			"a partition short": func(s *sealing) { s.Proofs = s.Proofs[1:] },
			"garbled points":    func(s *sealing) { s.Proofs = slices.Repeat([][]byte{make([]byte, 192)}, len(snarks)) },
		} {
			spoilt := *post
			spoil(&spoilt)
			if _, err := spoilt.try(TaskVerifyPoSt); !errors.Is(err, ErrBadProof) {
				t.Errorf("%s with %s: got %v", test.task.Short(), name, err)
			}
		}
		post.ParamsDir = t.TempDir()
		if _, err := post.try(TaskVerifyPoSt); err == nil || errors.Is(err, ErrBadProof) {
			t.Errorf("%s without a key: got %v", test.task.Short(), err)
		}
	}
}
