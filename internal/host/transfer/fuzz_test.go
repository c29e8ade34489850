package transfer

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

const fuzzLimit = 1 << 20

func wantInside(t *testing.T, name string) {
	if joined := filepath.Join("/cache", name); filepath.Dir(joined) != "/cache" || filepath.Base(joined) != name {
		t.Errorf("the entry %q is not directly in its directory", name)
	}
}

func FuzzArchive(f *testing.F) {
	for _, name := range []string{"p_aux", "../p_aux", "/p_aux", "..", "./."} {
		f.Add([]byte(tarOf(f, name)))
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		var total int64
		_ = readArchive(bytes.NewReader(archive), fuzzLimit, func(name string, _ int64, content io.Reader) error {
			wantInside(t, name)
			n, err := io.Copy(io.Discard, content)
			total += n
			return err
		})
		equal(t, true, total <= fuzzLimit)
	})
}

func FuzzManifest(f *testing.F) {
	for _, entries := range []string{
		`{"Name":"a","Size":524289},{"Name":"b"}`, `{"Name":"a"},{"Name":"a"}`, `{"Name":"../a"}`, `{"Name":".."}`, `{"Name":"/a"}`, `{"Name":""}`,
		`{"Name":"a","Size":-1}`, `{"Name":"a","Size":1},{"Name":"b","Size":9223372036854775807}`,
	} {
		f.Add([]byte(`{"Entries":[`+entries+`]}`), true)
		f.Add([]byte(`{"Entries":[`+entries+`]}`), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, isDir bool) {
		m, err := readManifest(bytes.NewReader(text), sectorfile.ID{Sector: sector, Type: map[bool]storiface.SectorFileType{false: sealed, true: cache}[isDir]}, fuzzLimit)
		if err != nil {
			return
		}
		seen, total := map[string]bool{}, int64(0)
		for _, e := range m.Entries {
			if isDir {
				wantInside(t, e.Name)
			}
			equal(t, true, (isDir || e.Name == "") && !seen[e.Name] && e.Size >= 0 && e.Size <= fuzzLimit-total)
			seen[e.Name], total = true, total+e.Size
		}
		equal(t, total, m.size())
	})
}

func FuzzSectorName(f *testing.F) {
	for _, name := range []string{"s-t01000-1", "s-t01000-01", "s-t01000-1/..", "s-t01000-1\n", "s-t018446744073709551616-1"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if sector, err := storiface.ParseSectorName(name); err == nil {
			wantInside(t, name)
			equal(t, name, storiface.SectorName(sector))
		}
	})
}

// tarOf makes an archive of one file, which holds "x".
func tarOf(t testing.TB, name string) string {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	err := archive.WriteHeader(&tar.Header{Name: "./" + name, Size: 1})
	_, _ = archive.Write([]byte("x"))
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.String()
}
