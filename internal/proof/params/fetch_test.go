package params

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"time"
)

// gateway serves a sample under the CIDs of the official files.
type gateway struct {
	mu       sync.Mutex
	requests []string // file name and range
}

func (f *fixture) serve(t *testing.T, files sample) *gateway {
	t.Helper()
	g := new(gateway)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, file := range f.manifest {
			if file.CID == path.Base(r.URL.Path) && files.content(name) != nil {
				g.mu.Lock()
				g.requests = append(g.requests, name+" "+r.Header.Get("Range"))
				g.mu.Unlock()
				http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(files.content(name)))
				return
			}
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("IPFS_GATEWAY", server.URL+"/ipfs/")
	return g
}

func (g *gateway) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Equal(g.requests, want) {
		t.Errorf("the gateway was asked for %q, want %q", g.requests, want)
	}
	g.requests = nil
}

// flipped is the official sample with one wrong bit, which only a digest shows.
func flipped() sample {
	params := bytes.Clone(officialSample.params)
	params[len(params)-1] ^= 1
	return sample{officialSample.key, params}
}

func TestFetchDownloadsOnlyWhatIsNeededAndMissing(t *testing.T) {
	f, c := newFixture(t), sealOf(t, large)
	g := f.serve(t, officialSample)
	for _, step := range []struct {
		use  Use
		want []string
	}{
		{Verifying, []string{c.keyName + " bytes=0-"}},
		{Proving, []string{c.paramsName + " bytes=0-"}},
		{Proving, nil},
	} {
		set, err := f.fetchSet(t.Context(), Seal, large, step.use, io.Discard)
		must(t, err)
		wantSet(t, set, f.official, officialSample)
		g.wantRequests(t, step.want...)
	}
}

func TestFetchResumes(t *testing.T) {
	f := newFixture(t)
	g := f.serve(t, officialSample)
	put(t, f.official, small, sample{officialSample.key, officialSample.params[:2000]})
	_, err := f.fetchSet(t.Context(), Seal, small, Proving, io.Discard)
	must(t, err)
	g.wantRequests(t, sealOf(t, small).paramsName+" bytes=2000-")
}

func TestFetchReplacesADamagedFile(t *testing.T) {
	f, name := newFixture(t), sealOf(t, small).paramsName
	g := f.serve(t, officialSample)
	put(t, f.official, small, flipped())
	_, err := f.fetchSet(t.Context(), Seal, small, Proving, io.Discard)
	must(t, err)
	g.wantRequests(t, name+" bytes=3480-", name+" bytes=0-")
}

func TestABadDownloadGivesNoSet(t *testing.T) {
	for want, files := range map[string]sample{
		"checksum mismatch": flipped(),
		"404":               {key: officialSample.key},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.serve(t, files)
			_, err := f.fetchSet(t.Context(), Seal, small, Proving, io.Discard)
			wantError(t, err, want)
			if set := f.find(Seal, small, Proving); set.Problem == "" {
				t.Errorf("found %+v", set)
			}
		})
	}
}

func TestACancelledFetchFailsThoughTheDownloaderSaysNothing(t *testing.T) {
	f := newFixture(t)
	put(t, f.official, small, flipped())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.download = func(context.Context, []byte, []byte, uint64) error {
		cancel()
		return nil
	}
	_, err := f.fetchSet(ctx, Seal, small, Proving, io.Discard)
	wantError(t, err, "canceled")
}

func TestFetchRefusesBeforeDownloading(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*testing.T, *fixture)
		want    string
	}{
		"insecure directory": {func(t *testing.T, f *fixture) { t.Setenv(officialDirEnv, f.insecure) }, "is for insecure"},
		"marked directory":   {func(t *testing.T, f *fixture) { must(t, markInsecure(f.official)) }, "is for insecure"},
		"no checking":        {func(t *testing.T, _ *fixture) { t.Setenv("TRUST_PARAMS", "1") }, "TRUST_PARAMS"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			g := f.serve(t, officialSample)
			c.arrange(t, f)
			_, err := f.fetchSet(t.Context(), Seal, small, Proving, io.Discard)
			wantError(t, err, c.want)
			g.wantRequests(t)
		})
	}
}
