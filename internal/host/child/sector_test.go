//go:build ffi

package child

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// sealing is a 2 KiB sector on its way through real tasks.
type sealing struct {
	Request
	t *testing.T
}

func privateParentCache(t *testing.T) { t.Setenv("FIL_PROOFS_PARENT_CACHE", t.TempDir()) }

// dealData fills the first half of a sector.
var dealData = strings.Repeat("sealyard", 127)

func emptySealing(t *testing.T, proof abi.RegisteredSealProof) *sealing {
	dir := filepath.Join(t.TempDir(), "disk [1] *")
	must(t, os.Mkdir(dir, 0o700))
	return &sealing{t: t, Request: Request{
		Sector:   storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 1}, ProofType: proof},
		Unsealed: filepath.Join(dir, "unsealed"), Sealed: filepath.Join(dir, "sealed"), Cache: filepath.Join(dir, "cache"),
		Ticket: bytes.Repeat([]byte{0xff}, 32), Seed: bytes.Repeat([]byte{9}, 32),
	}}
}

func newSealing(t *testing.T, proof abi.RegisteredSealProof) *sealing {
	return emptySealing(t, proof).add(strings.NewReader(dealData))
}

// add starts the unsealed file anew, with one piece of data and one of filler.
func (s *sealing) add(data io.Reader) *sealing {
	s.Existing, s.PieceSize, s.Data = nil, 1016, data
	s.Pieces = []abi.PieceInfo{s.do(storiface.TTAddPiece).Piece}
	s.Existing, s.Data = []abi.UnpaddedPieceSize{1016}, piece.Zeros(1016)
	s.Pieces = append(s.Pieces, s.do(storiface.TTAddPiece).Piece)
	return s
}

// clone gives a test its own copy of the sector's files.
func (s *sealing) clone(t *testing.T) *sealing {
	dir, copied := t.TempDir(), *s
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(s.Sealed))))
	for _, path := range []*string{&copied.Unsealed, &copied.Sealed, &copied.Cache, &copied.Update, &copied.UpdateCache} {
		if *path != "" {
			*path = filepath.Join(dir, filepath.Base(*path))
		}
	}
	copied.t = t
	return &copied
}

// contents maps the name of each file at or under the paths to its bytes.
func contents(t *testing.T, paths ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, root := range paths {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			files[strings.TrimPrefix(path, filepath.Dir(root)+"/")] = string(content)
			return err
		}))
	}
	return files
}

func wantSame(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("the files %q differ from %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func wantCache(t *testing.T, dir string, extra ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	want := slices.Sorted(slices.Values(append(extra, "p_aux", "sc-02-data-tree-r-last.dat", "t_aux")))
	if diff := cmp.Diff(want, names); diff != "" {
		t.Errorf("%s differs:\n%s", dir, diff)
	}
}

// realParams skips the test unless it is asked for.
func realParams(t *testing.T, circuit params.Circuit) string {
	if os.Getenv("SEALYARD_TEST_PROOFS") != "1" {
		t.Skip("needs the 2KiB parameters: run `make test-proofs`")
	}
	set := circuit.Find(2<<10, params.Proving)
	if set.Problem != "" {
		t.Fatal(set.Problem)
	}
	return set.Dir
}

func (s *sealing) try(task storiface.TaskType) (Result, error) {
	req := s.Request
	req.Task = task
	return run(s.t, "", req)
}

func (s *sealing) do(task storiface.TaskType) Result {
	s.t.Helper()
	result, err := s.try(task)
	must(s.t, err)
	return result
}

func (s *sealing) preCommit() *sealing {
	s.Input = s.do(storiface.TTPreCommit1).Output
	s.Cids = s.do(storiface.TTPreCommit2).Cids
	return s
}

func preCommitted(t *testing.T) *sealing {
	privateParentCache(t)
	return newSealing(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1).preCommit()
}
