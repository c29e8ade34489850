package paths

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const roomy = 1 << 30

// stock gives a path some sectors of 3 bytes, and as many uploads of 1 and files in the trash of 1,000. None has changed for a year.
func (c *cluster) stock(h host, count int) {
	for number := range abi.SectorNumber(count) {
		id := abi.SectorID{Miner: 1000, Number: number + 2}
		replica, cacheDir := sectorfile.ID{Sector: id, Type: sealed}.In(c.dirs["a"]), sectorfile.ID{Sector: id, Type: cache}.In(c.dirs["a"])
		upload := filepath.Join(c.dirs["a"], uploadDir, fmt.Sprint(number))
		for _, name := range []string{replica, cacheDir + "/p_aux", cacheDir + "/t_aux", upload} {
			write(c.T, name, "x")
		}
		for _, name := range []string{replica, cacheDir, upload} {
			must(c.T, os.Chtimes(name, time.Time{}, time.Now().AddDate(-1, 0, 0)))
		}
		h.putInTrash(c.T, "a", id.Number, time.Hour)
	}
}

// settledStat reports twice, with the time for a recount in between.
func (c *cluster) settledStat(h host) storiface.FsStat {
	must(c.T, h.ReportHealth(c.Context()))
	synctest.Wait()
	must(c.T, h.ReportHealth(c.Context()))
	return c.stat("a")
}

func TestAReportMeasuresNoFileOfALargePath(t *testing.T) {
	for _, count := range []int{2 * fewEntries, 20 * fewEntries} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t)
			h := c.alone(capped(both("a", 1), roomy))
			c.stock(h, count)
			var measured atomic.Int64
			for _, tally := range append(h.path("a").usage.files, h.path("a").usage.trash...) {
				measure := tally.measure
				tally.measure = func(name string) (int64, time.Time) {
					if filepath.Base(name) != sectorfile.StagingDir {
						measured.Add(1)
					}
					return measure(name)
				}
			}
			stat := c.settledStat(h)
			equal(t, [3]int64{4 * int64(count), 1000 * int64(count), roomy - 4*int64(count)}, [3]int64{stat.Used, stat.Trash, stat.Available})
			equal(t, 4*int64(count), measured.Swap(0))

			for range 12 {
				time.Sleep(10 * time.Second)
				equal(t, stat.Used, c.settledStat(h).Used)
			}
			h.hold(t, Needs{Create: unsealed})
			equal(t, 0, measured.Load())
		})
	}
}

func TestALargePathCountsItsOwnChangesAtOnceAndOthersWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := newCluster(t), t.Context()
		h := c.alone(capped(both("a", 1), roomy))
		c.stock(h, 2*fewEntries)
		before := c.settledStat(h)
		wantMore := func(used, trash int64) {
			t.Helper()
			stat := c.settledStat(h)
			equal(t, [2]int64{used, trash}, [2]int64{stat.Used - before.Used, stat.Trash - before.Trash})
		}

		files := h.hold(t, Needs{Create: sealed})
		write(t, files.Path(sealed), strings.Repeat("x", 100))
		wantMore(100, 0)
		must(t, files.Commit(ctx))
		files.Release()
		wantMore(100, 0)
		must(t, h.Remove(ctx, sector, sealed, transfer.Removal{}))
		wantMore(0, 100)

		upload, err := h.NewUpload("", 7, 2048)
		must(t, err)
		_, err = upload.WriteString("a piece")
		must(t, err)
		wantMore(7, 100)
		_, err = upload.Keep("piece")
		must(t, err)
		upload.Release()
		wantMore(7, 100)
		must(t, h.RemoveUpload("a", "piece"))
		wantMore(0, 100)

		write(t, filepath.Join(c.dirs["a"], "sealed", "s-t01000-999"), "by hand")
		must(t, os.Remove(filepath.Join(c.dirs["a"], "sealed", "s-t01000-2")))
		time.Sleep(recountInterval)
		wantMore(6, 100)
		write(t, filepath.Join(c.dirs["a"], "sealed", "s-t01000-3"), "in place")
		must(t, h.Redeclare(ctx, nil, true))
		wantMore(13, 100)

		time.Sleep(TrashLifetime + time.Minute)
		equal(t, 0, c.settledStat(h).Trash)
	})
}

func TestACappedPathHasNoRoomUntilItIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		h := c.alone(capped(both("a", 1), roomy))
		c.stock(h, 2*fewEntries)
		p, slowDisk := h.path("a"), make(chan struct{})
		p.usage.files[0] = newTally(filepath.Join(p.dir, uploadDir), func(name string) (int64, time.Time) {
			<-slowDisk
			return measureFile(name)
		})
		equal(t, 0, c.settledStat(h).Available)
		close(slowDisk)
		equal(t, roomy-4*2*fewEntries, c.settledStat(h).Available)
	})
}
