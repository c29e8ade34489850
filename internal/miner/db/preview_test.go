package db

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sealyard/sealyard/internal/decide/sector"

	"github.com/filecoin-project/go-bitfield"
	"github.com/google/go-cmp/cmp"
)

func numbersIn(t *testing.T, preview Preview) []uint64 {
	t.Helper()
	numbers, err := preview.Numbers.All(100)
	must(t, err)
	return numbers
}

func TestARevisionAndItsLostNumbersLast(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		must(t, s.AddSectors(t.Context(), []sector.Record{{Number: 1, Step: sector.StepSealed}, {Number: 2, Step: sector.StepCommit1}, {Number: 3, Step: sector.StepMove, Error: "its own"}}))
		must(t, s.SetRevision(t.Context(), Revision{Miner: "ours", Number: 7, Lost: bitfield.NewFromSet([]uint64{9})}))
		must(t, s.FailUnfinished(t.Context(), "stopped"))

		s = open()
		preview, err := s.Preview(t.Context())
		must(t, err)
		sectors, err := s.Sectors(t.Context())
		must(t, err)
		got := []any{preview.Revision.Miner, preview.Revision.Number, numbersIn(t, preview), len(preview.Unfinished), sectors[0].Error, sectors[1].Error, sectors[2].Error}
		if diff := cmp.Diff([]any{"ours", int64(7), []uint64{1, 2, 3, 9}, 2, "", "stopped", "its own"}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAPreviewLeavesAnOldSchemaAsItIs(t *testing.T) {
	path, before := filepath.Join(t.TempDir(), "miner.db"), content(t, "testdata/version1.db")
	must(t, os.WriteFile(path, before, 0o600))
	preview, err := PreviewFile(t.Context(), path)
	must(t, err)
	if diff := cmp.Diff([]uint64{1, 2, 3}, numbersIn(t, preview)); diff != "" || preview.Revision.Miner != preview.Identity.Fingerprint() {
		t.Errorf("got %+v\n%s", preview, diff)
	}
	if !bytes.Equal(before, content(t, path)) {
		t.Error("the file has changed")
	}
}

func content(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return text
}

// filesAfterCrash returns a copy from two revisions before the log began, and the two files as a crash leaves them.
func filesAfterCrash(t *testing.T) (old, file, wal []byte) {
	path := filepath.Join(t.TempDir(), "miner.db")
	var s *Store
	// The leap is that of an accepted database.
	for i, number := range []int64{1, 2, 500} {
		if s != nil {
			must(t, s.Close())
		}
		if i == 1 {
			old = content(t, path)
		}
		s = open(t, path)
		must(t, s.SetRevision(t.Context(), Revision{Miner: "ours", Number: number}))
	}
	must(t, s.SetRevision(t.Context(), Revision{Miner: "ours", Number: 501}))
	return old, content(t, path), content(t, path+WALSuffix)
}

func previewOf(t *testing.T, file, wal []byte) (Preview, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "miner.db")
	must(t, errors.Join(os.WriteFile(path, file, 0o600), os.WriteFile(path+WALSuffix, wal, 0o600)))
	preview, err := PreviewFile(t.Context(), path)
	if !bytes.Equal(file, content(t, path)) || (len(wal) > 0 && !bytes.Equal(wal, content(t, path+WALSuffix))) {
		t.Error("a preview has changed the files")
	}
	return preview, err
}

func TestALogIsRefusedBesideAFileThatItDoesNotContinue(t *testing.T) {
	old, file, wal := filesAfterCrash(t)
	if preview, err := previewOf(t, file, wal); err != nil || preview.Revision.Number != 501 {
		t.Errorf("with its own file: got %+v, %v", preview.Revision, err)
	}
	for name, wrong := range map[string][]byte{"an old": old, "an empty": nil} {
		if _, err := previewOf(t, wrong, wal); !errors.Is(err, ErrStrayWAL) {
			t.Errorf("with %s file: got %v", name, err)
		}
	}
}

func TestALogThatAPowerCutHasTornIsNotRefused(t *testing.T) {
	const sectorBytes = 512
	_, file, wal := filesAfterCrash(t)
	for cut := 0; cut < len(wal); cut += sectorBytes {
		for _, rest := range [][]byte{nil, bytes.Repeat([]byte{0x7f}, len(wal)-cut)} {
			if preview, err := previewOf(t, file, append(wal[:cut:cut], rest...)); err != nil || preview.Revision.Number < 2 {
				t.Fatalf("cut at %d: got %+v, %v", cut, preview.Revision, err)
			}
		}
	}
}
