package paths

import (
	"errors"
	"net/http"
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
