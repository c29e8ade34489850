package index

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

func TestObserverHearsOfCopiesThatCount(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.attach(sealing("a"), 0, urlA)
	c.attach(sealing("b"), 0, urlB)
	must(t, c.api.StorageDeclareSector(ctx, "a", sector, sealed|cache, false))
	must(t, c.api.StorageDeclareSector(ctx, "b", sector, sealed, false))
	must(t, c.api.StorageDeclareSector(ctx, "b", sector, sealed, true))
	must(t, c.api.StorageDeclareSector(ctx, "b", sector, sealed, false))
	must(t, c.api.StorageDropSector(ctx, "b", sector, sealed))
	must(t, c.api.StorageDetach(ctx, "a", urlA))
	equal(t, recorder{
		"changed a", "changed b",
		"map[sealed:[a] cache:[a]]",
		"map[sealed:[a b] cache:[a]]",
		"map[sealed:[b] cache:[a]]",
		"map[sealed:[a] cache:[a]]",
		"map[]", "removed a",
	}, c.seen)
}

func TestSharedPathGoesWithItsLastURL(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.attach(sealing("a"), 0, urlA)
	must(t, c.api.StorageDeclareSector(ctx, "a", sector, sealed, true))
	c.attach(storing("a"), 0, urlB)
	c.attach(storing("a"), 0, urlB)
	info, err := c.api.StorageInfo(ctx, "a")
	must(t, err)
	equal(t, storiface.StorageInfo{PathConfig: storing("a"), URLs: []string{urlB, urlA}}, info)

	must(t, c.api.StorageDetach(ctx, "a", urlB))
	c.wantCopies(sealed, "a*")
	must(t, c.api.StorageDetach(ctx, "a", urlA))
	c.wantCopies(sealed, "")
	_, err = c.api.StorageInfo(ctx, "a")
	wantError(t, err, `no path "a"`)
	wantError(t, c.api.StorageReportHealth(ctx, "a", storiface.HealthReport{}), `no path "a"`)
}

func TestIndexRefusesBadInput(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	attach := func(id storiface.PathID, urls ...string) error {
		return c.api.StorageAttach(ctx, storiface.StorageInfo{PathConfig: sealing(id), URLs: urls}, storiface.FsStat{})
	}
	wantError(t, attach("", urlA), "not a path ID")
	wantError(t, attach("a"), "no URL")
	wantError(t, attach("a", "box/remote"), "not an HTTP URL")
	wantError(t, c.api.StorageDeclareSector(ctx, "a", sector, sealed, true), "no path")
	wantError(t, c.api.StorageDeclareSector(ctx, "a", sector, 64, true), "file types")
	_, err := c.api.StorageBestAlloc(ctx, sealed, 2048, "scratch", 1000)
	wantError(t, err, "not a kind of path")
	equal(t, nil, c.seen)
}

func TestAnswersHaveLotusShapes(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	asJSON := func(value any, err error) string {
		must(t, err)
		text, err := json.Marshal(value)
		must(t, err)
		return string(text)
	}
	c.attach(sealing("a"), 0, urlA)
	c.attach(sealing("b"), 0, urlB)
	equal(t, "[]", asJSON(c.api.StorageFindSector(ctx, sector, sealed, 0, false)))
	must(t, c.api.StorageDeclareSector(ctx, "a", sector, sealed|cache, false))
	equal(t, `{"a":[{"Miner":1000,"Number":1,"SectorFileType":6}],"b":[]}`, asJSON(c.api.StorageList(ctx)))

	found, err := c.api.StorageFindSector(ctx, sector, sealed, 0, false)
	must(t, err)
	equal(t, []storiface.SectorStorageInfo{
		{ID: "a", URLs: []string{urlA + "/sealed/s-t01000-1"}, BaseURLs: []string{urlA}, Weight: 10, CanSeal: true},
	}, found)
	found, err = c.api.StorageFindSector(ctx, sector, storiface.FTAll, 0, false)
	must(t, err)
	equal(t, 20, found[0].Weight)
	equal(t, 1, c.stat("a").Capacity)
}

func TestFindListsPathsThatMayFetch(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	holder := sealing("holder")
	holder.AllowTo = []string{"rack"}
	c.attach(holder, 1<<20, urlA)
	must(t, c.api.StorageDeclareSector(ctx, "holder", sector, sealed, true))
	c.attach(sealing("outside"), 1<<20, urlB)
	for _, config := range []storiface.PathConfig{
		sealing("fine"), storing("store"),
		{ID: "type", CanSeal: true, DenyTypes: []string{"sealed"}},
		{ID: "miner", CanSeal: true, DenyMiners: []string{"f01000"}},
	} {
		config.Groups = holder.AllowTo
		c.attach(config, 2048, urlB)
	}
	c.attach(storiface.PathConfig{ID: "full", CanSeal: true, Groups: holder.AllowTo}, 2047, urlB)

	found, err := c.api.StorageFindSector(ctx, sector, sealed, 2048, true)
	must(t, err)
	weights := map[storiface.PathID]uint64{}
	for _, path := range found {
		weights[path.ID] = path.Weight
	}
	equal(t, map[storiface.PathID]uint64{"holder": 10, "fine": 0}, weights)
}

func TestBestAllocRanksHealthyPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := newCluster(t), t.Context()
		c.attach(sealing("silent"), 1<<30, urlA)
		time.Sleep(silenceLimit + time.Second)
		c.attach(sealing("large"), 9000, urlA)
		c.attach(storiface.PathConfig{ID: "heavy", CanSeal: true, Weight: 100}, 3000, urlA)
		c.attach(storiface.PathConfig{ID: "theirs", CanSeal: true, AllowMiners: []string{"f07"}}, 9000, urlA)
		c.attach(sealing("failing"), 9000, urlA)
		must(t, c.api.StorageReportHealth(ctx, "failing", storiface.HealthReport{Stat: storiface.FsStat{Available: 9000}, Err: "I/O error"}))

		best, err := c.api.StorageBestAlloc(ctx, sealed, 2048, storiface.PathSealing, 1000)
		must(t, err)
		var ids []storiface.PathID
		for _, path := range best {
			ids = append(ids, path.ID)
		}
		equal(t, []storiface.PathID{"heavy", "large"}, ids)

		_, err = c.api.StorageBestAlloc(ctx, cache, 2048, storiface.PathSealing, 1000)
		equal(t, true, errors.Is(err, sectorfile.ErrNoSpace))
		_, err = c.index.Stat("silent")
		wantError(t, err, "not reported for 51s")
		_, err = c.index.Stat("failing")
		wantError(t, err, "I/O error")
	})
}

func TestAStockWorkerIsOfferedOnePathForAReplicaAndItsCache(t *testing.T) {
	c := newCluster(t)
	c.attach(storiface.PathConfig{ID: "tight", CanStore: true, Weight: 1000}, 2100, urlA)
	c.attach(storiface.PathConfig{ID: "weightless", CanStore: true}, 1<<30, urlA)
	c.attach(storing("roomy"), 9000, urlA)
	for _, file := range (sealed | cache).Each() {
		best, err := c.api.StorageBestAlloc(t.Context(), file, 2048, storiface.PathStorage, 1000)
		must(t, err)
		equal(t, "roomy", best[0].ID)
	}
}

func TestLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		unlock, err := c.index.Lock(t.Context(), sector, unsealed, sealed)
		must(t, err)
		call, endCall := context.WithCancel(t.Context())
		for _, try := range []struct {
			read, write storiface.SectorFileType
			want        bool
		}{{sealed, none, false}, {none, unsealed, false}, {none, sealed | cache, false}, {unsealed, cache, true}} {
			got, err := c.api.StorageTryLock(call, sector, try.read, try.write)
			must(t, err)
			equal(t, try.want, got)
		}
		locks, _ := c.api.StorageGetLocks(t.Context())
		equal(t, []storiface.SectorLock{{Sector: sector, Read: [6]uint{2}, Write: [6]uint{0, 1, 1}}}, locks.Locks)

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, c.api.StorageLock(brief, sector, sealed, none), "deadline")

		writer, endWriter := context.WithCancel(t.Context())
		locked := make(chan error, 1)
		go func() { locked <- c.api.StorageLock(writer, sector, none, unsealed) }()
		unlock()
		unlock()
		synctest.Wait()
		equal(t, 0, len(locked))
		endCall()
		must(t, <-locked)
		endWriter()
		synctest.Wait()
		locks, _ = c.api.StorageGetLocks(t.Context())
		equal(t, 0, len(locks.Locks))
	})
}

func TestIndexLimits(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	attach := func(config storiface.PathConfig) error {
		return c.api.StorageAttach(ctx, storiface.StorageInfo{PathConfig: config, URLs: []string{urlA}}, storiface.FsStat{})
	}
	wantError(t, attach(storiface.PathConfig{ID: "a", Groups: make([]string, maxListLength+1)}), "limited to 256 values")
	wantError(t, attach(storiface.PathConfig{ID: "a", AllowTo: []string{strings.Repeat("x", maxValueLength+1)}}), "of 512 bytes")

	must(t, attach(sealing("a")))
	must(t, c.api.StorageReportHealth(ctx, "a", storiface.HealthReport{Err: strings.Repeat("x", 2*maxHealthText)}))
	equal(t, maxHealthText, len(c.index.paths["a"].health.Err))

	c.index.entries = maxIndexEntries - 1
	must(t, c.api.StorageDeclareSector(ctx, "a", sector, sealed, true))
	must(t, c.api.StorageDeclareSector(ctx, "a", sector, cache, true))
	wantError(t, c.api.StorageDeclareSector(ctx, "a", abi.SectorID{}, sealed, true), "limit of 10000000")
	must(t, c.api.StorageDetach(ctx, "a", urlA))
	equal(t, maxIndexEntries-1, c.index.entries)

	for number := range maxIndexPaths {
		c.index.paths[storiface.PathID(strconv.Itoa(number))] = &indexedPath{}
	}
	wantError(t, attach(sealing("a")), "limit of 16384 paths")
	must(t, attach(sealing("0")))
}

func TestSectorsOnListsEachSectorOnce(t *testing.T) {
	c := newCluster(t)
	for id, numbers := range map[storiface.PathID][]abi.SectorNumber{"a": {1, 2}, "b": {2, 3}, "other": {3, 4}} {
		c.attach(storing(id), 0, urlA)
		for _, number := range numbers {
			must(t, c.api.StorageDeclareSector(t.Context(), id, abi.SectorID{Number: number}, sealed, true))
		}
	}
	got := c.index.SectorsOn([]storiface.PathID{"a", "detached", "b", "a"})
	slices.SortFunc(got, sectorfile.CompareSectors)
	equal(t, []abi.SectorID{{Number: 1}, {Number: 2}, {Number: 3}}, got)
}

func TestEachDeclarationOfABatchIsVetted(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.attach(storing("a"), 0, urlA)
	vetted := WithDeclare(c.api, func(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType, primary bool) error {
		if sector.Number == 7 {
			return errors.New("refused")
		}
		return c.api.StorageDeclareSector(ctx, id, sector, types, primary)
	})
	batch := make([]storiface.Decl, api.MaxDeclarations+1)
	for i := range batch {
		batch[i] = storiface.Decl{SectorID: abi.SectorID{Miner: 1000, Number: abi.SectorNumber(i)}, SectorFileType: sealed | cache}
	}
	wantError(t, vetted.StorageDeclareSectors(ctx, "a", batch, true), "the limit is 4096")
	must(t, vetted.StorageDeclareSectors(ctx, "a", nil, true))
	wantError(t, vetted.StorageDeclareSectors(ctx, "a", batch[:100], true), "s-t01000-7: refused")
	equal(t, 99, len(c.index.SectorsOn([]storiface.PathID{"a"})))
	c.wantCopies(cache, "a*")
}
