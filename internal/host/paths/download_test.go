package paths

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

type locations = map[storiface.SectorFileType]storiface.SectorLocation

func serve(t *testing.T, mediaType string, handler http.HandlerFunc) storiface.SectorLocation {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, [2]string{"secret", ""}, [2]string{r.Header.Get("X-Key"), r.Header.Get("Authorization")})
		w.Header().Set("Content-Type", mediaType)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return storiface.SectorLocation{URL: server.URL + "/file?signature=secret", Headers: []storiface.LocationHeader{{Key: "x-key", Value: "secret"}}}
}

func content(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
}

// tarOf makes the archive of `tar -C DIR .`, in which each file holds "x".
func tarOf(t testing.TB, names ...string) string {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	err := archive.WriteHeader(&tar.Header{Name: "./", Typeflag: tar.TypeDir})
	for _, name := range names {
		err = oneline.Join(err, archive.WriteHeader(&tar.Header{Name: "./" + name, Size: 1}))
		_, _ = archive.Write([]byte("x"))
	}
	if err := oneline.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.String()
}

var replica = strings.Repeat("r", 2048)

func TestDownload(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"), storing("store"))
	c.put("a", sealed, "old", true)
	must(t, h.Download(t.Context(), uuid.New(), ref, storiface.PathStorage, locations{
		unsealed:                {Local: true},
		sealed:                  serve(t, fileMediaType, content(replica)),
		storiface.FTUpdateCache: serve(t, archiveMediaType, content(tarOf(t, "p_aux", "sc-02-data-tree-r-last-15.dat"))),
	}))
	c.wantDisk("store/sealed/s-t01000-1="+replica, "store/update-cache/s-t01000-1/p_aux=x", "store/update-cache/s-t01000-1/sc-02-data-tree-r-last-15.dat=x")
	c.wantCopies(sealed, "store*")
}

func TestBadDownloadChangesNothing(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	c.put("a", sealed, "old", true)
	good := serve(t, fileMediaType, content(replica))
	for want, from := range map[string]locations{
		"has 5 bytes":                    {sealed: serve(t, fileMediaType, content("short"))},
		"not the unsealed file":          {unsealed: serve(t, fileMediaType, content("short"))},
		`of type "text/html"`:            {sealed: serve(t, "text/html", content(replica))},
		"404":                            {sealed: serve(t, fileMediaType, http.NotFound)},
		"not a file of a sector's cache": {sealed: good, cache: serve(t, archiveMediaType, content(tarOf(t, "p_aux", "README")))},
		"bare name":                      {sealed: good, cache: serve(t, archiveMediaType, content(tarOf(t, "../p_aux")))},
		"it is empty":                    {sealed: good, cache: serve(t, archiveMediaType, content(tarOf(t)))},
		"not an http or https URL":       {sealed: {URL: "file:///sealed"}},
		"not a single sector file type":  {sealed | cache: good},
	} {
		err := h.Download(t.Context(), uuid.New(), ref, storiface.PathSealing, from)
		wantError(t, err, want)
		equal(t, false, strings.Contains(fmt.Sprint(err), "secret"))
		c.wantDisk("a/sealed/s-t01000-1=old")
	}
}

func TestPlainServerIsResumedOnlyForTheSameFile(t *testing.T) {
	old := time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		modified [2]time.Time
		want     string
	}{
		"unchanged":    {[2]time.Time{old, old}, ""},
		"changed":      {[2]time.Time{old, old.Add(time.Minute)}, "changed"},
		"just written": {[2]time.Time{old.Add(2 * time.Hour)}, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			err := c.host(sealing("a")).Download(t.Context(), uuid.New(), ref, storiface.PathSealing, locations{
				sealed: serve(t, fileMediaType, func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Range") == "bytes=1000-2047" {
						http.ServeContent(w, r, "", test.modified[1], strings.NewReader(replica))
						return
					}
					w.Header().Set("Last-Modified", test.modified[0].UTC().Format(http.TimeFormat))
					w.Header().Set("Content-Length", "2048")
					content(replica[:1000])(w, r)
				}),
			})
			if test.want == "" {
				must(t, err)
				c.wantDisk("a/sealed/s-t01000-1=" + replica)
			} else {
				wantError(t, err, test.want)
				c.wantDisk()
			}
		})
	}
}
