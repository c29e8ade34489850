package index

import (
	"fmt"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

const (
	unsealed = storiface.FTUnsealed
	sealed   = storiface.FTSealed
	cache    = storiface.FTCache
	none     = storiface.FTNone
)

var sector = abi.SectorID{Miner: 1000, Number: 1}

// The index never dials a URL.
const urlA, urlB = "http://127.0.0.1:1/remote", "http://127.0.0.1:2/remote"

func sealing(id storiface.PathID) storiface.PathConfig {
	return storiface.PathConfig{ID: id, Weight: 10, CanSeal: true}
}

func storing(id storiface.PathID) storiface.PathConfig {
	return storiface.PathConfig{ID: id, Weight: 10, CanStore: true}
}

// A recorder is an Observer that keeps one line per change.
type recorder []string

func (r *recorder) PathChanged(config storiface.PathConfig, _ storiface.HealthReport) {
	*r = append(*r, "changed "+string(config.ID))
}

func (r *recorder) PathRemoved(id storiface.PathID) { *r = append(*r, "removed "+string(id)) }

func (r *recorder) FilesChanged(_ abi.SectorID, files map[storiface.SectorFileType][]storiface.PathID) {
	*r = append(*r, fmt.Sprint(files))
}

// A cluster is an index, and what its observer has heard.
type cluster struct {
	*testing.T
	index *Index
	api   api.Index
	seen  recorder
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t}
	c.index = New(&c.seen)
	c.api = c.index.API()
	return c
}

func (c *cluster) attach(config storiface.PathConfig, available int64, url string) {
	c.Helper()
	info := storiface.StorageInfo{PathConfig: config, URLs: []string{url}}
	must(c.T, c.api.StorageAttach(c.Context(), info, storiface.FsStat{Available: available}))
}

// wantCopies compares the index's copies of a file, with a star on the primary ones.
func (c *cluster) wantCopies(fileType storiface.SectorFileType, want string) {
	c.Helper()
	copies, err := c.api.StorageFindSector(c.Context(), sector, fileType, 0, false)
	must(c.T, err)
	var got []string
	for _, found := range copies {
		got = append(got, string(found.ID)+map[bool]string{true: "*"}[found.Primary])
	}
	equal(c.T, want, strings.Join(got, " "))
}

func (c *cluster) stat(id storiface.PathID) storiface.FsStat {
	c.Helper()
	stat, err := c.index.Stat(id)
	must(c.T, err)
	return stat
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %q, want one line with %q", err, text)
	}
}
