package storage

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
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
	must(t, c.peers().RemoveAt(ctx, "a", nil, sector, sealed|cache))
	c.wantDisk("a/sealed/s-t01000-1=x", "a/cache/s-t01000-1/p_aux=x")

	must(t, a.Announce(ctx))
	must(t, c.peers().Remove(ctx, sector, sealed|cache))
	c.wantDisk()
}

func TestStockHostIsNotToldToDeleteWhatMayBeOurFile(t *testing.T) {
	c := newCluster(t)
	b := c.host(sealing("b"))
	name := sectorFile{sector, sealed}.in(c.dirs["b"])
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
