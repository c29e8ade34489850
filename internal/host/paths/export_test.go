package paths

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func TestExport(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	content := strings.Repeat("x", blockSize) + "the rest"
	c.put("a", sealed|cache, content, true)
	for _, name := range []string{"p_aux", "sc-02-data-layer-1.dat", "sc-02-data-tree-c.dat", "sc-02-data-tree-r-last-0.dat", "syn-porep-vanilla-proofs.dat", "t_aux"} {
		write(t, filepath.Join(sectorfile.ID{Sector: sector, Type: cache}.In(c.dirs["a"]), name), name)
	}
	c.peer("stock", none, func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery, r.Header = "", nil
		h.Handler().ServeHTTP(w, r)
	})
	c.peer("faulty", none, func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery, r.Header = strings.Replace(r.URL.RawQuery, "faulty", "a", 1), nil
		good := httptest.NewRecorder()
		h.Handler().ServeHTTP(good, r)
		w.Header().Set("Content-Type", good.Header().Get("Content-Type"))
		_, _ = w.Write(bytes.Replace(good.Body.Bytes(), []byte("the rest"), []byte("a defect"), 1))
	})

	for _, id := range []storiface.PathID{"a", "stock"} {
		var file, archive bytes.Buffer
		must(t, c.peers().Export(t.Context(), id, sector, sealed, &file))
		equal(t, true, file.String() == content)
		must(t, c.peers().Export(t.Context(), id, sector, cache, &archive))
		var entries []string
		for reader := tar.NewReader(&archive); archive.Len() > 0; {
			if _, err := reader.Next(); errors.Is(err, io.EOF) {
				break
			}
			text, err := io.ReadAll(reader)
			must(t, err)
			entries = append(entries, string(text))
		}
		equal(t, []string{"p_aux", "sc-02-data-tree-r-last-0.dat", "t_aux"}, entries)
	}

	var file bytes.Buffer
	out := &transfer.Resumed{To: &file}
	wantError(t, c.peers().Export(t.Context(), "faulty", sector, sealed, out), "checksum")
	equal(t, blockSize, file.Len())
	out.Rewind()
	must(t, c.peers().Export(t.Context(), "a", sector, sealed, out))
	equal(t, true, file.String() == content)
}
