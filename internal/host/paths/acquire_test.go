package paths

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

func TestResumeTakesOverWithoutClearing(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(capped(sealing("a"), 100_000))
	c.put("a", cache, "layers", true)
	before, err := h.Hold(ctx, uuid.New(), ref, Needs{Move: cache, Grow: cache, Create: sealed, Scratch: true})
	must(t, err)
	write(t, before.Path(sealed), "half")
	write(t, filepath.Join(before.Scratch(), "layer"), "x")
	stored, err := json.Marshal(before.Held())
	must(t, err)

	restarted, err := Open(Config{Repo: h.repo, URL: h.url, Peers: c.peers()})
	must(t, err)
	var held Held
	must(t, json.Unmarshal(stored, &held))
	files, err := restarted.Resume(held)
	must(t, err)
	_, err = restarted.Resume(held)
	wantError(t, err, "another task is writing")
	must(t, restarted.Announce(ctx))
	must(t, restarted.ReportHealth(ctx))
	c.wantCopies(sealed, "")
	equal(t, (sealed.Space(2048, storiface.PathSealing)+2*cache.Space(2048, storiface.PathSealing))-11, c.stat("a").Reserved)
	equal(t, 1, diskUsage(files.Scratch()))

	must(t, files.Commit(ctx))
	files.Release()
	c.wantCopies(sealed, "a*")
	c.wantDisk("a/sealed/s-t01000-1=half", "a/cache/s-t01000-1/p_aux=layers")
	equal(t, 0, c.stat("a").Reserved)

	held.Paths[sealed] = "gone"
	_, err = restarted.Resume(held)
	wantError(t, err, "no longer attached")
}

func TestCopiedFilesLeaveTheOriginalAndAreReused(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.host(storing("store"))
	h := c.host(sealing("b"))
	c.put("store", sealed, "x", true)
	hold := func() os.FileInfo {
		files, err := h.Hold(ctx, uuid.New(), ref, Needs{Copy: sealed})
		must(t, err)
		defer files.Release()
		info, err := os.Stat(files.Path(sealed))
		must(t, err)
		return info
	}
	equal(t, true, os.SameFile(hold(), hold()))
	c.put("store", sealed, "y", true)
	hold()
	c.wantDisk("store/sealed/s-t01000-1=y", "b/sealed/s-t01000-1=y")
	c.wantCopies(sealed, "b store*")

	must(t, c.peers().RemoveCopies(ctx, sector, storiface.FTAll))
	c.wantDisk("store/sealed/s-t01000-1=y")
}
