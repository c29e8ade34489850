//go:build ffi

package child

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

var wholeSector = storiface.Range{Size: 2032}

// updated is an empty sector that was sealed and finalized, and has then had RU.
func updated(t *testing.T) *sealing {
	privateParentCache(t)
	s := emptySealing(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1).add(piece.Zeros(1016)).preCommit()
	s.do(storiface.TTFinalize)
	s.Update, s.UpdateCache = filepath.Join(filepath.Dir(s.Sealed), "update"), filepath.Join(filepath.Dir(s.Sealed), "update-cache")
	s.SectorKey, s.Range = s.Cids.Sealed, wholeSector
	s.Cids = s.add(strings.NewReader(dealData)).do(storiface.TTReplicaUpdate).Cids
	return s
}

func TestUnsealAddsRangesToWhatIsThere(t *testing.T) {
	s := preCommitted(t)
	s.do(storiface.TTFinalize)
	original, replica := contents(t, s.Unsealed), contents(t, s.Sealed, s.Cache)
	must(t, os.WriteFile(s.Unsealed, []byte("a file that was cut short"), 0o600))

	for _, s.Range = range []storiface.Range{{Offset: 130, Size: 200}, {Offset: 1016, Size: 1016}} {
		s.do(storiface.TTUnseal)
	}
	for r, want := range map[storiface.Range]bool{{Offset: 127, Size: 254}: true, {Offset: 1016, Size: 1016}: true, {Size: 127}: false, {Offset: 381, Size: 1}: false} {
		if held, err := piece.Holds(s.Unsealed, 2048, r.Offset, r.Size); err != nil || held != want {
			t.Errorf("%v: got %t, %v", r, held, err)
		}
	}
	if got := contents(t, s.Unsealed)["unsealed"]; got[128:384] != original["unsealed"][128:384] {
		t.Errorf("the range came back as %q", got[128:384])
	}

	s.Range = storiface.Range{Size: 1016}
	s.do(storiface.TTUnseal)
	wantSame(t, contents(t, s.Unsealed), original)
	wantSame(t, contents(t, s.Sealed, s.Cache), replica)

	must(t, os.Remove(s.Sealed))
	s.Scratch = t.TempDir()
	leftByAKill := filepath.Join(s.Scratch, storiface.SectorName(s.Sector.ID))
	must(t, os.Mkdir(leftByAKill, 0o700))
	s.do(storiface.TTUnseal) // has nothing else to do
	if _, err := os.Stat(leftByAKill); err == nil {
		t.Error("an earlier run's scratch space is left")
	}
	s.Range = storiface.Range{Offset: 2000, Size: 33}
	_, err := s.try(storiface.TTUnseal)
	wantError(t, err, "not a range of the sector")
}

func TestUpdateCanBeUndoneEitherWay(t *testing.T) {
	s := updated(t)
	key, data := contents(t, s.Sealed, s.Cache), contents(t, s.Unsealed)
	if s.Cids.Sealed == s.SectorKey || len(s.do(storiface.TTProveReplicaUpdate1).Proofs) != 1 {
		t.Fatalf("the update %v of %v has no proof", s.Cids, s.SectorKey)
	}
	s.do(storiface.TTFinalizeReplicaUpdate)
	wantCache(t, s.UpdateCache)

	keyless := *s
	keyless.Sealed = ""
	for _, s := range []*sealing{s, &keyless} {
		must(t, os.Remove(s.Unsealed))
		s.do(storiface.TTUnseal)
		wantSame(t, contents(t, s.Unsealed), data)
	}

	must(t, os.Remove(s.Sealed))
	s.do(storiface.TTRegenSectorKey)
	wantSame(t, contents(t, s.Sealed, s.Cache), key)
}

// A database from before a rebuild knows the rebuilt files by the old ones' checksums.
func TestCachesDoNotDependOnWhereTheyWereMade(t *testing.T) {
	here, there := updated(t), updated(t)
	wantSame(t, contents(t, here.Cache, here.UpdateCache), contents(t, there.Cache, there.UpdateCache))
}

func TestProveUpdate2RefusesAnotherUpdatesInput(t *testing.T) {
	s := updated(t)
	s.Proofs = s.do(storiface.TTProveReplicaUpdate1).Proofs
	s.ParamsDir = t.TempDir()
	_, err := s.try(storiface.TTProveReplicaUpdate2)
	wantError(t, err, "No cached parameters")

	s.SectorKey = s.Cids.Sealed
	_, err = s.try(storiface.TTProveReplicaUpdate2)
	wantError(t, err, "not this update's output of PR1")

	s.Input = make([]byte, 192)
	if _, err := s.try(TaskVerifyUpdate); err == nil || errors.Is(err, ErrBadProof) {
		t.Errorf("without a key: got %v", err)
	}
}
