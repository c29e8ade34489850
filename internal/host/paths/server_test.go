package paths

import (
	"archive/tar"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// ask sends a request as a stock client does.
func (h host) ask(t *testing.T, method, path, byteRange string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, h.url+path, nil)
	must(t, err)
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	response, err := h.server.Client().Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response, string(body)
}

func TestRemoteRoutes(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"), sealing("b"), sealing("c"))
	c.put("a", sealed|cache, "0123456789", true)
	c.put("b", sealed, "stale", false)
	c.put("c", sealed, "stale", false)
	const firstHalfPresent = "\x04\x10\x01\x03\x00\x00\x00"
	c.put("a", unsealed, strings.Repeat("\x00", 2048)+firstHalfPresent, true)
	write(t, sectorfile.ID{Sector: sector, Type: storiface.FTUpdate}.In(c.dirs["a"]), "undeclared")

	for _, test := range []struct {
		method, path, byteRange string
		status                  int
		body                    string
	}{
		{"GET", "/sealed/s-t01000-1", "", 200, "0123456789"},
		{"GET", "/sealed/s-t01000-1", "bytes=7-99", 206, "789"},
		{"HEAD", "/sealed/s-t01000-1", "", 405, ""},
		{"GET", "/update/s-t01000-1", "", 500, "does not hold"},
		{"GET", "/sealed/sectorstore.json", "", 500, "not a sector name"},
		{"GET", "/keystore/s-t01000-1", "", 500, "not a sector file type"},
		{"GET", "/cache/s-t01000-1", "bytes=0-1", 500, "no ranges"},
		{"GET", "/unsealed/s-t01000-1/5/allocated/0/1016", "", 200, ""},
		{"GET", "/unsealed/s-t01000-1/5/allocated/1016/1016", "", 416, ""},
		{"GET", "/unsealed/s-t01000-1/99/allocated/0/1016", "", 500, "proof"},
		{"GET", "/stat/unknown", "", 404, ""},
		{"DELETE", "/sealed/s-t01000-1?keep=a.c", "", 200, ""},
	} {
		response, body := h.ask(t, test.method, test.path, test.byteRange)
		if response.StatusCode != test.status || !strings.Contains(body, test.body) {
			t.Errorf("%+v: got %d %q", test, response.StatusCode, body)
		}
	}
	c.wantCopies(sealed, "a* c")
}

func TestStockClientGetsStockReplies(t *testing.T) {
	c := newCluster(t)
	h := c.host(capped(sealing("a"), 100))
	c.put("a", sealed|cache, "data", true)

	response, _ := h.ask(t, "GET", "/sealed/s-t01000-1", "")
	equal(t, fileMediaType, response.Header.Get("Content-Type"))
	equal(t, 4, response.ContentLength)

	response, body := h.ask(t, "GET", "/cache/s-t01000-1", "")
	equal(t, archiveMediaType, response.Header.Get("Content-Type"))
	equal(t, 1024, len(body))
	header, err := tar.NewReader(strings.NewReader(body)).Next()
	must(t, err)
	equal(t, "p_aux", header.Name)

	_, body = h.ask(t, "GET", "/stat/a", "")
	var stat storiface.FsStat
	must(t, json.Unmarshal([]byte(body), &stat))
	equal(t, 92, stat.Available)
}
