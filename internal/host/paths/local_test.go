package paths

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func TestConfigAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, pathConfigName), "\ufeff{\r\n\"ID\": \" a \",\r\n\"AllowTypes\": [\"Sealed \"], \"DenyMiners\": [\"F01000\"], \"Groups\": [\" rack\"]\r\n}\r\n")
	got, err := ReadPathConfig(dir)
	must(t, err)
	equal(t, storiface.PathConfig{ID: "a", AllowTypes: []string{"sealed"}, DenyMiners: []string{"f01000"}, Groups: []string{"rack"}}, got)
}

func TestAttachRefusals(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	before := len(c.seen)
	for text, want := range map[string]string{
		`{"ID":"b","DenyTypes":["cahce"]}`:   `DenyTypes: "cahce" is not a sector file type`,
		`{"ID":"b","AllowMiners":["1000"]}`:  `AllowMiners: "1000" is not a miner address`,
		`{"ID":"b","AllowTo":[" "]}`:         "a group needs a name",
		`{"ID":"b.c"}`:                       "not a path ID",
		`{"ID":"a"}`:                         "attached already as",
		`{"ID":"b",}`:                        "sectorstore.json, line 1: invalid character",
		strings.Repeat(" ", maxConfigSize+1): "above the limit of 1 MiB",
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, pathConfigName), text)
		wantError(t, h.Attach(t.Context(), dir), want)
	}
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(c.dirs["a"], link))
	for dir, want := range map[string]string{
		c.dirs["a"] + "/":                     "attached already",
		link:                                  "attached already as",
		t.TempDir():                           "not mounted, or was never initialized",
		filepath.Join(t.TempDir(), "nvme[0]"): "as a pattern",
		"scratch":                             "not an absolute directory",
	} {
		wantError(t, h.Attach(t.Context(), dir), want)
	}
	equal(t, 1, len(h.Paths()))
	equal(t, before, len(c.seen))
}

func TestInit(t *testing.T) {
	repo := filepath.Join(t.TempDir(), "repo")
	wantError(t, InitPath(repo, storiface.PathConfig{}), "for sealing, for storage or for both")
	wantError(t, InitPath(repo+"*", sealing("")), "as a pattern")
	equal(t, true, absent(repo) && absent(repo+"*"))

	config := sealing("")
	must(t, InitRepo(repo, &config))
	wantError(t, InitPath(repo, config), "a storage path already")
	must(t, InitRepo(repo, nil))
	local, err := Open(Config{Repo: repo})
	must(t, err)
	path := local.Paths()[0]
	equal(t, 36, len(path.ID))
	equal(t, storiface.StoragePath{ID: path.ID, Weight: 10, LocalPath: repo, CanSeal: true}, path)

	bare := filepath.Join(t.TempDir(), "bare")
	must(t, InitRepo(bare, nil))
	local, err = Open(Config{Repo: bare})
	must(t, err)
	equal(t, 0, len(local.Paths()))
}

func TestRepoThatLotusListedAsItWasTyped(t *testing.T) {
	repo := filepath.Join(t.TempDir(), "box")
	write(t, filepath.Join(repo, repoConfigName), `{"StoragePaths":[{"Path":"./box/"}]}`)
	dirs, err := ReadRepoConfig(repo)
	must(t, err)
	equal(t, []string{repo}, dirs)
	write(t, filepath.Join(repo, repoConfigName), `{"StoragePaths":[{"Path":"ox"}]}`)
	_, err = ReadRepoConfig(repo)
	wantError(t, err, "not an absolute directory")
}

func TestAttachAndDetachAreRemembered(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h, dir := c.host(sealing("a")), t.TempDir()
	wantListed := func(want ...string) {
		t.Helper()
		dirs, err := ReadRepoConfig(h.repo)
		must(t, err)
		equal(t, want, dirs)
	}
	must(t, InitPath(dir, storing("b")))
	for _, name := range []string{"s-t01000-1", "s-t01000-2.tmp", ".DS_Store", "fetching/s-t01000-3"} {
		write(t, filepath.Join(dir, "sealed", name), "x")
	}
	must(t, h.Attach(ctx, dir))
	wantListed(c.dirs["a"], dir)
	c.wantCopies(sealed, "b*")
	equal(t, 1, len(c.listed()["a"])+len(c.listed()["b"]))

	files, err := h.Hold(ctx, uuid.New(), ref, Needs{Move: sealed})
	must(t, err)
	wantError(t, h.Detach(ctx, dir), "in use")
	files.Release()
	must(t, h.Detach(ctx, dir))
	wantError(t, h.Detach(ctx, dir), "not attached")
	c.wantCopies(sealed, "")

	must(t, h.DetachAll(ctx))
	must(t, h.ReportHealth(ctx))
	equal(t, 0, len(c.listed()))
	wantListed(c.dirs["a"])
}

func TestOpenDiscardsOnlyItsOwnDownloads(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	file := sectorfile.ID{Sector: sector, Type: sealed}
	write(t, file.StagedIn(c.dirs["a"], "", h.owner), "ours")
	write(t, file.StagedIn(c.dirs["a"], "b", h.owner), "resumable")
	write(t, file.StagedIn(c.dirs["a"], "", "other"), "theirs")
	_, err := Open(Config{Repo: h.repo})
	must(t, err)
	c.wantDisk("a/sealed/fetching/s-t01000-1..other=theirs", "a/sealed/fetching/s-t01000-1.b."+h.owner+"=resumable")
}

func TestMissingMountIsNotAnEmptyDisk(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"))
	c.put("a", sealed, "x", true)
	dir, away := c.dirs["a"], filepath.Join(t.TempDir(), "away")
	must(t, os.Rename(dir, away))
	must(t, os.Mkdir(dir, 0o755))

	must(t, h.ReportHealth(ctx))
	_, err := c.index.Stat("a")
	wantError(t, err, "not mounted")
	_, err = h.Hold(ctx, uuid.New(), ref, Needs{Create: unsealed})
	wantError(t, err, "not mounted")
	_, err = h.Hold(ctx, uuid.New(), ref, Needs{Move: sealed})
	wantError(t, err, "check the mount")
	wantError(t, h.Redeclare(ctx, nil, true), "not mounted")
	wantError(t, h.Remove(ctx, sector, sealed, transfer.Removal{}), "not mounted")
	c.wantCopies(sealed, "a*")

	c.restartMiner()
	must(t, h.Announce(ctx))
	_, err = c.index.Stat("a")
	wantError(t, err, "not mounted")

	must(t, os.Remove(dir)) // fails if anything was written there
	must(t, os.Rename(away, dir))
	_, err = h.Hold(ctx, uuid.New(), ref, Needs{Create: unsealed})
	wantError(t, err, "has just recovered")
	must(t, h.ReportHealth(ctx))
	c.wantCopies(sealed, "a")
	files, err := h.Hold(ctx, uuid.New(), ref, Needs{Create: unsealed})
	must(t, err)
	files.Release()
}

func TestRedeclare(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"))
	c.put("a", sealed, "x", true)
	must(t, os.Rename(filepath.Join(c.dirs["a"], "sealed"), filepath.Join(c.dirs["a"], "unsealed")))
	must(t, writeJSON(filepath.Join(c.dirs["a"], pathConfigName), capped(sealing("a"), 100)))

	must(t, h.Redeclare(ctx, new(storiface.PathID("a")), false))
	c.wantCopies(unsealed, "a")
	c.wantCopies(sealed, "a*")
	equal(t, 99, c.stat("a").Available)
	must(t, h.Redeclare(ctx, nil, true))
	c.wantCopies(sealed, "")
	wantError(t, h.Redeclare(ctx, new(storiface.PathID("b")), true), `no path "b"`)
}

func TestReservationShrinksAsTheTaskWrites(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(capped(sealing("a"), 3000))
	wantSpace := func(available, reserved, used int64) {
		t.Helper()
		stat := c.stat("a")
		equal(t, [3]int64{available, reserved, used}, [3]int64{stat.Available, stat.Reserved, stat.Used})
	}
	files, err := h.Hold(ctx, uuid.New(), ref, Needs{Create: unsealed})
	must(t, err)
	must(t, h.ReportHealth(ctx))
	wantSpace(952, 2048, 0)

	write(t, files.Path(unsealed), strings.Repeat("x", 2000))
	must(t, h.Announce(ctx))
	wantSpace(952, 48, 2000)
	c.wantCopies(unsealed, "")
	_, err = h.Hold(ctx, uuid.New(), ref, Needs{Create: sealed})
	equal(t, true, errors.Is(err, sectorfile.ErrNoSpace))
	wantError(t, err, "needs 2 KiB, and the emptiest sealing path has 952 B")

	files.Release()
	files.Release()
	wantSpace(3000, 0, 0)
	c.wantDisk()
}

func TestEachFileGoesToTheBestPathThatAllowsIt(t *testing.T) {
	c := newCluster(t)
	h := c.host(
		capped(sealing("large"), 40_000),
		storiface.PathConfig{ID: "heavy", CanSeal: true, Weight: 1000, MaxStorage: 3000},
		storiface.PathConfig{ID: "theirs", CanSeal: true, Weight: 1000, AllowMiners: []string{"f07"}},
		storiface.PathConfig{ID: "updates", CanSeal: true, Weight: 1000, AllowTypes: []string{"update"}},
		storing("store"),
	)
	files, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: unsealed | sealed | cache})
	must(t, err)
	defer files.Release()
	for fileType, id := range map[storiface.SectorFileType]storiface.PathID{unsealed: "heavy", sealed: "large", cache: "large"} {
		equal(t, id, files.Held().Paths[fileType])
	}
}

func TestCreatedFilesStartAbsentAndOutliveAMinerRestart(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"))
	c.put("a", sealed|cache, "old", true)
	files, err := h.Hold(ctx, uuid.New(), ref, Needs{Create: sealed | cache})
	must(t, err)
	c.wantDisk()
	c.wantCopies(cache, "")

	write(t, files.Path(sealed), "new")
	wantError(t, files.Commit(ctx), "syncing the cache file")
	c.wantCopies(sealed, "")
	write(t, filepath.Join(files.Path(cache), "p_aux"), "new")

	c.api.StorageDeclareSector = func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, bool) error {
		return errors.New("the miner is down")
	}
	wantError(t, files.Commit(ctx), "the miner is down")
	c.restartMiner()
	must(t, files.Commit(ctx))
	files.Release()
	c.wantDisk("a/sealed/s-t01000-1=new", "a/cache/s-t01000-1/p_aux=new")
	c.wantCopies(cache, "a*")
}

func TestRemoveLeavesUndeclaredCopies(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"), capped(sealing("b"), 10), sealing("kept"))
	write(t, sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["a"]), "x")
	c.put("b", sealed|cache, "x", true)
	c.put("kept", sealed, "x", true)
	must(t, h.Remove(t.Context(), sector, sealed, transfer.Removal{}, "kept"))
	c.wantDisk("a/sealed/s-t01000-1=x", "kept/sealed/s-t01000-1=x", "b/cache/s-t01000-1/p_aux=x")
	c.wantCopies(sealed, "kept*")
	equal(t, 9, c.stat("b").Available)
}

func TestCloseWaitsForAReportThatItsCallerHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, repo := newCluster(t), t.TempDir()
		must(t, InitRepo(repo, new(sealing("a"))))
		local, err := Open(Config{Repo: repo, Peers: c.peers()})
		must(t, err)
		var ended atomic.Int64
		c.api.StorageReportHealth = func(ctx context.Context, _ storiface.PathID, _ storiface.HealthReport) error {
			<-ctx.Done()
			time.Sleep(closeLimit / 2)
			ended.Add(1)
			return ctx.Err()
		}
		reported := make(chan error)
		go func() { reported <- local.ReportHealth(t.Context()) }()
		synctest.Wait()

		local.Close()
		equal(t, 1, ended.Load())
		wantError(t, <-reported, "closed")
		wantError(t, local.ReportHealth(t.Context()), "closed")
	})
}
