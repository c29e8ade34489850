package paths

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// putMany writes two files each of the sectors from 1 upwards, and declares none.
func (c *cluster) putMany(id storiface.PathID, count int) (decls []storiface.Decl) {
	for number := range abi.SectorNumber(count) {
		decl := storiface.Decl{SectorID: abi.SectorID{Miner: sector.Miner, Number: number + 1}, SectorFileType: unsealed | sealed}
		for _, fileType := range decl.SectorFileType.Each() {
			write(c.T, sectorfile.ID{Sector: decl.SectorID, Type: fileType}.In(c.dirs[id]), "")
		}
		decls = append(decls, decl)
	}
	return decls
}

// beforeBatch has a hook see each batch, and refuse it with an error.
func (c *cluster) beforeBatch(hook func(batch []storiface.Decl) error) {
	declare := c.api.StorageDeclareSectors
	c.api.StorageDeclareSectors = func(ctx context.Context, id storiface.PathID, batch []storiface.Decl, primary bool) error {
		if err := hook(batch); err != nil {
			return err
		}
		return declare(ctx, id, batch, primary)
	}
}

func TestAScanThatIsCutShortGoesOnWithItsNextBatch(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	want := c.putMany("a", scanBatch+1)
	var sizes []int
	c.beforeBatch(func(batch []storiface.Decl) error {
		sizes = append(sizes, len(batch))
		if len(sizes) == 2 {
			return errors.New("the miner is away")
		}
		return nil
	})
	wantError(t, h.Announce(t.Context()), "the miner is away")
	equal(t, true, c.stat("a").Unscanned)
	must(t, h.ReportHealth(t.Context()))
	equal(t, []int{scanBatch, 1, 1}, sizes)
	equal(t, want, c.listed()["a"])
	c.wantCopies(sealed, "a*")
}

func TestAMinerWithoutBatchesGetsOneFileACall(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	want := c.putMany("a", scanBatch+1)
	var batches, singles atomic.Int64
	c.beforeBatch(func([]storiface.Decl) error {
		batches.Add(1)
		return api.ErrUnsupported
	})
	declare := c.api.StorageDeclareSector
	c.api.StorageDeclareSector = func(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType, primary bool) error {
		singles.Add(1)
		return declare(ctx, id, sector, types, primary)
	}
	must(t, h.Announce(t.Context()))
	equal(t, [2]int64{1, 2 * (scanBatch + 1)}, [2]int64{batches.Load(), singles.Load()})
	equal(t, want, c.listed()["a"])
}

func TestAFileThatIsDeletedDuringAScanIsNotLeftListed(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	c.putMany("a", 1)
	c.beforeBatch(func([]storiface.Decl) error {
		return os.Remove(sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["a"]))
	})
	must(t, h.Announce(t.Context()))
	equal(t, []storiface.Decl{{SectorID: sector, SectorFileType: unsealed}}, c.listed()["a"])
}
