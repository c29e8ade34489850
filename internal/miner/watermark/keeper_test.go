package watermark

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keep starts a new miner's keeper, with sector 1.
func keep(t *testing.T, dirs Dirs) *Keeper {
	database, err := db.Open(t.Context(), filepath.Join(dirs.Repo, "miner.db"))
	must(t, err)
	t.Cleanup(func() { must(t, database.Close()) })
	_, err = database.Identify(t.Context(), db.NewIdentity(1000, 2<<10))
	must(t, err)
	k, err := Keep(t.Context(), database, dirs)
	must(t, err)
	t.Cleanup(k.Stop)
	must(t, k.AddSectors(t.Context(), []sector.Record{{Number: 1}}))
	return k
}

func mustRead(t *testing.T, file string) watermark {
	t.Helper()
	w, err := read(file)
	must(t, err)
	return w.watermark
}

// pass lets virtual time go by, and the keeper catch up.
func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func TestRevisionsFollowWritesOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dirs := Dirs{Repo: t.TempDir()}
		k, file := keep(t, dirs), filepath.Join(dirs.Repo, ownDirFile)
		pass(10 * revisionInterval)
		idle := mustRead(t, file).Revision
		for range 50 {
			must(t, k.SaveBatch(t.Context(), sector.Batch{Records: []*sector.Record{{Number: 1}}}))
			synctest.Wait()
		}
		if got := mustRead(t, file).Revision - idle; got != 1 {
			t.Errorf("%d revisions at once, want 1", got)
		}
		pass(10 * revisionInterval)
		if got := mustRead(t, file).Revision - idle; got != 2 {
			t.Errorf("%d revisions in all, want 2", got)
		}
	})
}

func TestOnlyPathsThatAreMountedAndWritableGetAWatermark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dirs, pool, unmounted, readOnly := Dirs{Repo: t.TempDir(), Shared: t.TempDir()}, t.TempDir(), t.TempDir(), t.TempDir()
		must(t, paths.InitPath(pool, storiface.PathConfig{CanStore: true}))
		must(t, os.WriteFile(filepath.Join(readOnly, "sectorstore.json"), []byte(`{"ID": "archive"}`), 0o600))
		must(t, paths.WriteRepoConfig(dirs.Repo, []string{pool, unmounted, readOnly}))
		k := keep(t, dirs)
		pass(pathInterval)
		if got := Describe(mustRead(t, pathFile(pool, k.watermark().Miner)).Numbers); got != "1" {
			t.Errorf("the path has the numbers %q", got)
		}
		for _, dir := range []string{dirs.Shared, unmounted, readOnly} {
			if found, _ := filepath.Glob(filepath.Join(dir, "watermark*")); len(found) > 0 {
				t.Errorf("found %q", found)
			}
		}
	})
}

func TestADeadMountOnlyDelaysAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dirs := Dirs{Repo: t.TempDir(), Shared: t.TempDir()}
		k := keep(t, dirs)
		pass(10 * revisionInterval)
		k.file(filepath.Join(dirs.Shared, ownDirFile)).turn <- struct{}{} // as a write that hangs has it
		must(t, k.AddSectors(t.Context(), []sector.Record{{Number: 2}}))
		if got := Describe(mustRead(t, filepath.Join(dirs.Repo, ownDirFile)).Numbers); got != "1-2" {
			t.Errorf("the repo has the numbers %q", got)
		}
		t.Cleanup(func() { <-k.file(filepath.Join(dirs.Shared, ownDirFile)).turn })
	})
}

func TestAWatermarkThatIsAheadIsNotLowered(t *testing.T) {
	file := filepath.Join(t.TempDir(), ownDirFile)
	must(t, watermark{Miner: "ours", Revision: 9}.write(file))
	for _, w := range []watermark{{Miner: "ours", Revision: 8}, {Miner: "theirs", Revision: 10}} {
		if w.raise(file) == nil || mustRead(t, file).Revision != 9 {
			t.Errorf("%+v has replaced it", w)
		}
	}
}

func TestAStandbyIsNotAlarmedByWritesDuringItsCheck(t *testing.T) {
	dirs := Dirs{Repo: t.TempDir()}
	k, next := keep(t, dirs), abi.SectorNumber(2)
	finding, err := Examine(t.Context(), dirs, func(ctx context.Context) (db.Preview, error) {
		defer func() { must(t, k.AddSectors(ctx, []sector.Record{{Number: next}})); next++ }()
		return k.Preview(ctx)
	})
	must(t, err)
	if finding.Problem != "" {
		t.Error(finding)
	}
}

func TestADamagedWatermarkIsNamed(t *testing.T) {
	dirs := Dirs{Repo: t.TempDir()}
	for _, text := range []string{"", "{}", `{"Miner": "ours", "Numbers": [1, -1]}`} {
		must(t, os.WriteFile(filepath.Join(dirs.Repo, ownDirFile), []byte(text), 0o600))
		_, err := Examine(t.Context(), dirs, func(context.Context) (db.Preview, error) { return db.Preview{}, nil })
		if err == nil || !strings.Contains(err.Error(), ownDirFile+" is damaged") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestNumbersReadAsRanges(t *testing.T) {
	for want, numbers := range map[string][]uint64{"": nil, "0, 2-4": {0, 2, 3, 4}, "9223372036854775807": {abi.MaxSectorNumber}} {
		if got := Describe(bitfield.NewFromSet(numbers)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
