package paths

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func TestOneDirectoryOnTwoHostsKeepsItsFile(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	a, b := c.host(sealing("a")), c.host(sealing("b"))
	c.put("a", sealed|cache, "x", true)
	for _, name := range []string{"sealed", "cache"} {
		must(t, os.Symlink(filepath.Join(c.dirs["a"], name), filepath.Join(c.dirs["b"], name)))
	}
	must(t, b.move(t, sealed|cache))
	c.wantCopies(cache, "b*")

	// The first host finds the files again, and the miner purges them as old copies.
	must(t, a.Announce(ctx))
	must(t, c.peers().RemoveAt(ctx, "a", sector, sealed|cache, transfer.Removal{}))
	c.wantDisk("a/sealed/s-t01000-1=x", "a/cache/s-t01000-1/p_aux=x")

	must(t, a.Announce(ctx))
	must(t, c.peers().Remove(ctx, sector, sealed|cache, transfer.Removal{}))
	c.wantDisk()
}

func TestStockHostIsNotToldToDeleteWhatMayBeOurFile(t *testing.T) {
	c := newCluster(t)
	b := c.host(sealing("b"))
	name := sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["b"])
	write(t, name, "x")
	c.peer("stock", sealed, func(w http.ResponseWriter, r *http.Request) {
		equal(t, http.MethodGet, r.Method)
		w.Header().Set("Content-Type", fileMediaType)
		http.ServeFile(w, r, name)
	})
	must(t, b.move(t, sealed))
	c.wantCopies(sealed, "b*")
	c.wantDisk("b/sealed/s-t01000-1=x")
}

func TestReplacedHostChangesNothing(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	h := c.host(storing("store"))
	c.put("a", cache, "x", true)
	finished := filepath.Join(sectorfile.ID{Sector: sector, Type: cache}.In(c.dirs["store"]), "p_aux")
	// Its successor finishes the same move while it is staging.
	h.permit = func() error {
		if !absent(finished) {
			return errors.New("replaced")
		}
		write(t, finished, "the successor's")
		return nil
	}
	wantError(t, h.store(t, cache), "replaced")
	must(t, c.api.StorageDeclareSector(t.Context(), "store", sector, cache, true))
	wantError(t, h.Remove(t.Context(), sector, cache, transfer.Removal{}), "replaced")
	c.wantDisk("a/cache/s-t01000-1/p_aux=x", "store/cache/s-t01000-1/p_aux=the successor's", "store/cache/fetching/s-t01000-1.a."+h.owner+"/p_aux=x")
}

func TestAnOldCopyOnASharedMountGoesAlone(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("shared"))
	// The host that attaches last is asked first.
	c.host(sealing("shared"), storing("store"), sealing("other"))
	c.put("store", sealed, "current", true)
	for _, id := range []storiface.PathID{"shared", "other"} {
		write(t, sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs[id]), "undeclared")
	}
	must(t, c.peers().RemoveAt(t.Context(), "shared", sector, sealed, transfer.Removal{}))
	c.wantDisk("store/sealed/s-t01000-1=current", "other/sealed/s-t01000-1=undeclared")
}

func TestAHostAtAPathsOldAddressDeletesNothing(t *testing.T) {
	c := newCluster(t)
	c.attach(sealing("gone"), 0, c.host(sealing("a")).url)
	write(t, sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["a"]), "x")
	wantError(t, c.peers().RemoveAt(t.Context(), "gone", sector, sealed, transfer.Removal{}), "has no path")
	c.wantDisk("a/sealed/s-t01000-1=x")
}

func TestAStockHostIsToldToKeepEveryOtherCopy(t *testing.T) {
	c := newCluster(t)
	c.peer("current", sealed, nil)
	var kept string
	c.peer("old", sealed, func(_ http.ResponseWriter, r *http.Request) { kept = r.URL.Query().Get("keep") })
	must(t, c.peers().RemoveAt(t.Context(), "old", sector, sealed, transfer.Removal{}))
	equal(t, "current", kept)
}

// A call that was given up can begin after its sector was sealed elsewhere.
func TestMakingAFileAnewSparesLongTermStorage(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("scratch"), storing("store"))
	c.put("store", sealed, "stored", true)
	files, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: sealed})
	must(t, err)
	files.Release()
	c.wantCopies(sealed, "store*")
	c.wantDisk("store/sealed/s-t01000-1=stored")
}

// copyPath makes a second path of the first, with all that is in fetching/.
func (c *cluster) copyPath(from storiface.PathID, to storiface.PathConfig) {
	c.dirs[to.ID] = filepath.Join(c.TempDir(), "copy")
	must(c.T, os.CopyFS(c.dirs[to.ID], os.DirFS(c.dirs[from])))
	must(c.T, writeJSON(filepath.Join(c.dirs[to.ID], pathConfigName), to))
}

func TestACopyOfAPathIsNotTakenForItsOriginal(t *testing.T) {
	for name, attach := range map[string]func(c *cluster, original host){
		"on another host":  func(c *cluster, _ host) { c.host(sealing("copy")) },
		"on the same host": func(c *cluster, original host) { must(c.T, original.Attach(c.Context(), c.dirs["copy"])) },
		"before the original": func(c *cluster, original host) {
			must(c.T, original.DetachAll(c.Context()))
			first := c.host(sealing("copy"))
			equal(c.T, "a", c.stat("copy").SharedWith)
			must(c.T, original.Announce(c.Context()))
			must(c.T, first.ReportHealth(c.Context()))
			must(c.T, first.ReportHealth(c.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			original := c.host(sealing("a"))
			c.put("a", sealed, "x", true)
			must(t, original.Announce(t.Context()))
			c.copyPath("a", sealing("copy"))
			attach(c, original)

			equal(t, "", c.stat("copy").SharedWith)
			must(t, c.peers().RemoveAt(t.Context(), "copy", sector, sealed, transfer.Removal{}))
			c.wantDisk("a/sealed/s-t01000-1=x")
		})
	}
}

func TestAForeignFileStaysOnACopyWhoseOriginalIsGone(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("copy"))
	must(t, os.MkdirAll(signature(h.path("copy"), sealed, "gone"), 0o755))
	write(t, filepath.Join(c.dirs["copy"], "sealed/s-t01000-1"), "foreign")
	_, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: sealed})
	wantError(t, err, "not a file that the miner knows")
	c.wantDisk("copy/sealed/s-t01000-1=foreign")
}

func TestASignatureStaysUnlessItsSignerDeniesTheDirectory(t *testing.T) {
	for name, upset := range map[string]func(c *cluster, signer host){
		"it shares the directory": func(*cluster, host) {},
		"it is silent":            func(_ *cluster, signer host) { signer.server.Close() },
		"it is of an earlier release": func(c *cluster, signer host) {
			signer.server.Close()
			server := httptest.NewServer(http.NotFoundHandler())
			c.Cleanup(server.Close)
			c.attach(sealing("b"), 0, server.URL+"/remote")
		},
		"its mount of the directory is away": func(c *cluster, _ host) { must(c.T, os.Remove(filepath.Join(c.dirs["b"], "sealed"))) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			a, b := c.host(sealing("a")), c.host(sealing("b"))
			c.put("a", sealed, "x", true)
			must(t, os.Symlink(filepath.Join(c.dirs["a"], "sealed"), filepath.Join(c.dirs["b"], "sealed")))
			must(t, b.Announce(t.Context()))
			upset(c, b)

			must(t, a.Announce(t.Context()))
			must(t, a.ReportHealth(t.Context()))
			equal(t, "b", c.stat("a").SharedWith)
			c.wantDisk("a/sealed/s-t01000-1=x")
		})
	}
}

func TestAFileThatIsListedForAPathOnTheSameDirectoryIsNotForeign(t *testing.T) {
	c := newCluster(t)
	a, b := c.host(sealing("a")), c.host(sealing("b"))
	c.put("a", sealed, "old", true)
	must(t, a.Announce(t.Context()))
	must(t, os.Symlink(filepath.Join(c.dirs["a"], "sealed"), filepath.Join(c.dirs["b"], "sealed")))
	b.hold(t, Needs{Create: sealed})
	c.wantDisk()
}
