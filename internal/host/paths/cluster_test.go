package paths

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/storiface"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	unsealed = storiface.FTUnsealed
	sealed   = storiface.FTSealed
	cache    = storiface.FTCache
	none     = storiface.FTNone
)

var (
	sector = abi.SectorID{Miner: 1000, Number: 1}
	ref    = storiface.SectorRef{ID: sector, ProofType: abi.RegisteredSealProof_StackedDrg2KiBV1_1}
)

func sealing(id storiface.PathID) storiface.PathConfig {
	return storiface.PathConfig{ID: id, Weight: 10, CanSeal: true}
}

func storing(id storiface.PathID) storiface.PathConfig {
	return storiface.PathConfig{ID: id, Weight: 10, CanStore: true}
}

func capped(config storiface.PathConfig, bytes uint64) storiface.PathConfig {
	config.MaxStorage = bytes
	return config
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

// A cluster is an index and hosts that serve their paths on loopback.
type cluster struct {
	*testing.T
	index *index.Index
	api   api.Index
	seen  recorder
	dirs  map[storiface.PathID]string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, dirs: map[storiface.PathID]string{}}
	c.restartMiner()
	return c
}

func (c *cluster) restartMiner() {
	c.index = index.New(&c.seen)
	c.api = c.index.API()
	c.api = index.WithDeclare(c.api, c.api.StorageDeclareSector)
}

func (c *cluster) peers() transfer.Peers {
	return transfer.Peers{Index: &c.api, Header: http.Header{"Authorization": {"Bearer test"}}}
}

type host struct {
	*Local
	server *httptest.Server
}

// host starts a host. A path that another host has already is a shared mount.
func (c *cluster) host(paths ...storiface.PathConfig) host {
	c.Helper()
	var dirs []string
	for _, config := range paths {
		if c.dirs[config.ID] == "" {
			c.dirs[config.ID] = c.TempDir()
			must(c.T, InitPath(c.dirs[config.ID], config))
		}
		dirs = append(dirs, c.dirs[config.ID])
	}
	repo := c.TempDir()
	must(c.T, WriteRepoConfig(repo, dirs))
	server := httptest.NewUnstartedServer(nil)
	local, err := Open(Config{Repo: repo, URL: "http://" + server.Listener.Addr().String() + "/remote", Peers: c.peers()})
	must(c.T, err)
	server.Config.Handler = local.Handler()
	server.Start()
	c.Cleanup(local.Close)
	c.Cleanup(server.Close)
	must(c.T, local.Announce(c.Context()))
	return host{local, server}
}

// peer attaches a path that holds the given files and is served by a handler.
func (c *cluster) peer(id storiface.PathID, types storiface.SectorFileType, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	c.Cleanup(server.Close)
	c.attach(sealing(id), 0, server.URL+"/remote")
	must(c.T, c.api.StorageDeclareSector(c.Context(), id, sector, types, true))
}

func (c *cluster) attach(config storiface.PathConfig, available int64, url string) {
	c.Helper()
	info := storiface.StorageInfo{PathConfig: config, URLs: []string{url}}
	must(c.T, c.api.StorageAttach(c.Context(), info, storiface.FsStat{Available: available}))
}

// put writes and declares files. A cache gets one entry, p_aux.
func (c *cluster) put(id storiface.PathID, types storiface.SectorFileType, content string, primary bool) {
	c.Helper()
	for _, fileType := range types.Each() {
		name := sectorfile.ID{Sector: sector, Type: fileType}.In(c.dirs[id])
		if fileType == cache {
			name = filepath.Join(name, "p_aux")
		}
		write(c.T, name, content)
	}
	must(c.T, c.api.StorageDeclareSector(c.Context(), id, sector, types, primary))
}

// wantDisk compares the files of every path, given as "PATH/NAME=CONTENT".
func (c *cluster) wantDisk(want ...string) {
	c.Helper()
	got := map[string]bool{}
	for id, dir := range c.dirs {
		must(c.T, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && entry.Name() != pathConfigName {
				content, err := os.ReadFile(name)
				got[fmt.Sprintf("%s%s=%s", id, strings.TrimPrefix(name, dir), content)] = true
				return err
			}
			return err
		}))
	}
	wanted := map[string]bool{}
	for _, file := range want {
		wanted[file] = true
	}
	equal(c.T, wanted, got)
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

func write(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
}

func must(t *testing.T, err error) {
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

// These are part of the protocol, so the tests spell them out.
const (
	blockSize               = 512 << 10
	digestSize              = 16
	fileMediaType           = "application/octet-stream"
	archiveMediaType        = "application/x-tar"
	checksumField           = "Sealyard-Xxh3"
	maxArchiveEntries       = 256
	maxTriesWithoutProgress = 5
	unknownSize             = -1
)

// listed gives the sectors that the index has on each path.
func (c *cluster) listed() map[storiface.PathID][]storiface.Decl {
	c.Helper()
	listed, err := c.api.StorageList(c.Context())
	must(c.T, err)
	return listed
}
