package paths

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// hang makes a path a dead mount until mend is called. It mounts a FUSE file system that nobody
// serves, so every call hangs. Without the right to do that, only reads of its sectorstore.json do.
func (c *cluster) hang(id storiface.PathID) (mend func()) {
	dir := c.dirs[id]
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		if err = unix.Mount("dead", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device)); err != nil {
			must(c.T, unix.Close(device))
		}
	}
	if err == nil {
		mend = func() {
			must(c.T, errors.Join(unix.Unmount(dir, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW), unix.Close(device)))
		}
	} else {
		mend = c.hangSettings(filepath.Join(dir, pathConfigName))
	}
	mend = sync.OnceFunc(mend)
	c.Cleanup(mend)
	return mend
}

func (c *cluster) hangSettings(name string) (mend func()) {
	must(c.T, errors.Join(os.Rename(name, name+".kept"), unix.Mkfifo(name, 0o644)))
	return func() {
		writer, err := os.OpenFile(name, os.O_RDWR, 0)
		must(c.T, errors.Join(err, os.Rename(name+".kept", name), writer.Close()))
	}
}

// prolongSilence makes a hang that has been noticed as old as hangLimit.
func (c *cluster) prolongSilence(id storiface.PathID) {
	m := mountAt(c.dirs[id])
	m.mu.Lock()
	defer m.mu.Unlock()
	equal(c.T, false, m.silentSince.IsZero())
	m.silentSince = m.silentSince.Add(-hangLimit)
}

// unmount leaves an empty directory in a path's place.
func (c *cluster) unmount(id storiface.PathID) (remount func()) {
	dir, away := c.dirs[id], filepath.Join(c.TempDir(), "away")
	must(c.T, errors.Join(os.Rename(dir, away), os.Mkdir(dir, 0o755)))
	return func() { must(c.T, errors.Join(os.Remove(dir), os.Rename(away, dir))) }
}

// restart opens a host's repo again, for a new miner.
func (c *cluster) restart(h host) host {
	c.Helper()
	h.Close()
	c.restartMiner()
	return host{c.openRepo(h.repo, h.url), h.server}
}

func (c *cluster) openRepo(repo, url string) *Local {
	c.Helper()
	local, err := Open(Config{Repo: repo, URL: url, Peers: c.peers()})
	must(c.T, err)
	c.Cleanup(local.Close)
	must(c.T, local.Announce(c.Context()))
	return local
}

func (c *cluster) reportUntilHealthy(h host, id storiface.PathID) {
	c.Helper()
	for !c.index.Readable(id) {
		must(c.T, h.ReportHealth(c.Context()))
	}
}

func wantSetback(t *testing.T, err error) {
	t.Helper()
	failure, coded := errors.AsType[*storiface.CallError](err)
	if !coded || failure.Code != storiface.ErrTempUnknown || transfer.Missing(err) != none || errors.Is(err, ErrGivenUp) {
		t.Errorf("got %v, want a failure that is not held against the sector", err)
	}
}

func both(id storiface.PathID, weight uint64) storiface.PathConfig {
	return storiface.PathConfig{ID: id, Weight: weight, CanSeal: true, CanStore: true}
}

func TestAHungPathHoldsUpNoWorkOnAnother(t *testing.T) {
	t.Parallel()
	c, ctx := newCluster(t), t.Context()
	h := c.host(both("dead", 1000), sealing("scratch"), storing("store"))
	c.put("scratch", sealed|cache, "x", true)
	mend := c.hang("dead")

	must(t, h.store(t, sealed|cache))
	c.wantCopies(sealed, "store*")
	// The hang is known by now, so nothing waits for it again.
	began := time.Now()
	equal(t, "scratch", h.hold(t, Needs{Create: unsealed}).Held().Paths[unsealed])
	upload, err := h.NewUpload("", 1, 2048)
	must(t, err)
	upload.Release()
	h.MakeRoom(t.TempDir(), 1)
	must(t, h.Remove(ctx, sector, sealed, transfer.Removal{}))
	equal(t, []abi.SectorNumber{1}, h.trashedSectors(t))
	another := t.TempDir()
	must(t, InitPath(another, storing("another")))
	must(t, h.Attach(ctx, another))
	must(t, h.Detach(ctx, another))
	must(t, h.ReportHealth(ctx))
	if took := time.Since(began); took > 4*slowLimit {
		t.Errorf("the work took %s", took)
	}

	equal(t, true, c.index.Readable("dead"))
	c.prolongSilence("dead")
	must(t, h.ReportHealth(ctx))
	_, err = c.index.Stat("dead")
	wantError(t, err, "has not answered")
	mend()
	c.reportUntilHealthy(h, "dead")
}

func TestAHungPathCanBeDetached(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	h := c.host(storing("dead"), storing("store"))
	c.hang("dead")
	wantError(t, h.Redeclare(t.Context(), nil, true), "has not answered")
	equal(t, true, c.index.Readable("store") && c.stat("store").Available > 0)
	must(t, h.Detach(t.Context(), c.dirs["dead"]))
	equal(t, map[storiface.PathID]string{"store": c.dirs["store"]}, h.Dirs())
}

func TestATransferOnAHungPathGivesUpItsSlot(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	h := c.host(storing("dead"), sealing("scratch"), storing("store"))
	for range defaultFetchLimit {
		release, err := h.takeFetchSlot(t.Context(), []*localPath{h.path("dead")})
		must(t, err)
		defer release()
	}
	c.hang("dead")
	c.put("scratch", sealed, "x", true)
	must(t, h.store(t, sealed))
	c.wantCopies(sealed, "store*")
}

func TestAHostStartsWithoutAPathAndTakesItUpLater(t *testing.T) {
	t.Parallel()
	for name, takeAway := range map[string]func(*cluster, storiface.PathID) func(){
		"unmounted": (*cluster).unmount,
		"hung":      (*cluster).hang,
		"malformed": func(c *cluster, id storiface.PathID) func() {
			name := filepath.Join(c.dirs[id], pathConfigName)
			write(c.T, name, `{"ID": "pool", "Weight": "ten"}`)
			return func() { must(c.T, writeJSON(name, storing(id))) }
		},
	} {
		for _, known := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", known: ", known), func(t *testing.T) {
				t.Parallel()
				c := newCluster(t)
				h := c.host(storing("pool"), sealing("scratch"))
				c.put("pool", sealed, "x", true)
				if !known {
					must(t, os.Remove(filepath.Join(h.repo, knownPathsName)))
				}
				bringBack := takeAway(c, "pool")

				h = c.restart(h)
				equal(t, true, c.index.Readable("scratch"))
				stat, listed := c.index.Stats()["pool"]
				equal(t, [3]bool{known, true, !known}, [3]bool{listed, stat == nil, h.isAwaited(c.dirs["pool"])})
				must(t, h.Detach(t.Context(), c.dirs["scratch"]))
				dirs, err := ReadRepoConfig(h.repo)
				must(t, err)
				equal(t, []string{c.dirs["pool"]}, dirs)

				bringBack()
				c.reportUntilHealthy(h, "pool")
				c.wantCopies(sealed, "pool*")
				equal(t, 0, len(h.Awaited()))
			})
		}
	}
}

func TestAPathThatWasNeverReadableCanBeDetached(t *testing.T) {
	c := newCluster(t)
	h, gone := c.host(), filepath.Join(t.TempDir(), "gone")
	must(t, WriteRepoConfig(h.repo, []string{gone}))
	h = c.restart(h)
	must(t, h.Detach(t.Context(), gone))
	equal(t, 0, len(c.restart(h).Awaited()))
}

func TestACloneThatWasAwayAtTheStartIsStillNoticed(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	remount := c.unmount("a")
	h = c.restart(h)
	delete(c.dirs, "a")
	original := c.host(storing("a"))
	remount()
	must(t, h.ReportHealth(t.Context()))
	info, err := c.api.StorageInfo(t.Context(), "a")
	must(t, err)
	equal(t, []string{original.url}, info.URLs)
}

func TestAnUnmountIsNotHeldAgainstTheSector(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"), storing("store"))
	c.put("a", sealed|cache, "x", true)
	running := h.hold(t, Needs{Move: cache})
	failure := errors.New("no such file")
	equal(t, true, errors.Is(running.Blame(failure), failure))

	c.unmount("a")
	wantSetback(t, running.Blame(failure))
	_, err := h.Hold(ctx, uuid.New(), ref, Needs{Move: sealed, Change: sealed})
	wantSetback(t, err)
	wantSetback(t, h.store(t, sealed))
}

// alone opens a host that serves nobody, and so needs no network.
func (c *cluster) alone(config storiface.PathConfig) host {
	c.dirs[config.ID] = c.TempDir()
	repo := c.TempDir()
	must(c.T, errors.Join(InitPath(c.dirs[config.ID], config), WriteRepoConfig(repo, []string{c.dirs[config.ID]})))
	return host{Local: c.openRepo(repo, "http://127.0.0.1:1/remote")}
}

func TestAFinishedTaskWaitsForItsPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		files := c.alone(sealing("a")).hold(t, Needs{Create: sealed})
		write(t, files.Path(sealed), "hours of work")
		remount := c.unmount("a")
		wantSetback(t, files.Commit(t.Context()))
		time.AfterFunc(8*time.Second+time.Millisecond, remount)
		must(t, files.Commit(t.Context()))
		c.wantDisk("a/sealed/s-t01000-1=hours of work")
		c.wantCopies(sealed, "a*")
	})
}

func TestAPathThatCannotBeWrittenIsRefusedAndAvoided(t *testing.T) {
	for name, spoil := range map[string]func(c *cluster, disk string){
		"a read-only mount": func(c *cluster, disk string) {
			must(c.T, unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		},
		"a file in place of a directory": func(c *cluster, disk string) { write(c.T, filepath.Join(disk, "bad", "cache"), "") },
	} {
		t.Run(name, func(t *testing.T) {
			c, ctx := newCluster(t), t.Context()
			bad := storiface.PathConfig{ID: "bad", Weight: 1 << 30, CanSeal: true}
			disk := c.smallDisk("16m", bad, storing("store"))
			h := c.host(bad, sealing("good"))
			c.put("bad", sealed, "x", true)
			spoil(c, disk)

			equal(t, "good", h.hold(t, Needs{Create: unsealed}).Held().Paths[unsealed])
			must(t, h.ReportHealth(ctx))
			wantError(t, errors.New(c.stat("bad").Unwritable), "cannot be written")
			equal(t, 0, c.stat("bad").Available)
			equal(t, true, c.index.Readable("bad"))
			wantError(t, c.host().Attach(ctx, c.dirs["bad"]), "cannot be written")
			must(t, h.Attach(ctx, c.dirs["store"]))
		})
	}
}

func TestAPathThatRefusesAWriteIsAvoidedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		h := c.alone(sealing("a"))
		// A link to nowhere passes for a directory that is yet to be made.
		link := filepath.Join(c.dirs["a"], "unsealed")
		must(t, os.Symlink("/nowhere/unsealed", link))
		_, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: unsealed})
		wantSetback(t, err)
		must(t, os.Remove(link))
		equal(t, 0, c.stat("a").Available)
		time.Sleep(avoidTime)
		h.hold(t, Needs{Create: unsealed})
	})
}

func TestTasksThatStartTogetherShareNoRoom(t *testing.T) {
	c := newCluster(t)
	h := c.host(capped(sealing("a"), 5*2048))
	var held atomic.Int64
	var tasks sync.WaitGroup
	for number := range abi.SectorNumber(40) {
		tasks.Go(func() {
			each := storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: number}, ProofType: ref.ProofType}
			if files, err := h.Hold(t.Context(), uuid.New(), each, Needs{Create: sealed}); err == nil {
				held.Add(1)
				t.Cleanup(files.Release)
			}
		})
	}
	tasks.Wait()
	equal(t, 5, held.Load())
}
