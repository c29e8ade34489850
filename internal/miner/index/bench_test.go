package index

import (
	"errors"
	"fmt"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

type deafObserver struct{}

func (deafObserver) PathChanged(storiface.PathConfig, storiface.HealthReport) {}

func (deafObserver) PathRemoved(storiface.PathID) {}

func (deafObserver) FilesChanged(abi.SectorID, map[storiface.SectorFileType][]storiface.PathID) {}

// BenchmarkIndex has 1,000 paths and 100,000 sectors.
func BenchmarkIndex(b *testing.B) {
	const paths, sectors = 1000, 100_000
	ctx, index := b.Context(), New(deafObserver{}).API()
	fill := func(number int) (err error) {
		id := storiface.PathID(fmt.Sprint("path", number))
		err = index.StorageAttach(ctx, storiface.StorageInfo{PathConfig: sealing(id), URLs: []string{urlA}}, storiface.FsStat{Available: int64(number) << 30})
		for ; number < sectors && err == nil; number += paths {
			err = index.StorageDeclareSector(ctx, id, abi.SectorID{Miner: sector.Miner, Number: abi.SectorNumber(number)}, sealed|cache, true)
		}
		return err
	}
	for number := range paths {
		must(b, fill(number))
	}
	run := func(name string, call func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := call()
				must(b, err)
			}
		})
	}
	run("find", func() (any, error) { return index.StorageFindSector(ctx, sector, sealed, 0, false) })
	run("best-alloc", func() (any, error) {
		return index.StorageBestAlloc(ctx, sealed, 2048, storiface.PathSealing, sector.Miner)
	})
	run("health", func() (any, error) { return nil, index.StorageReportHealth(ctx, "path0", storiface.HealthReport{}) })
	run("detach-and-refill-a-path", func() (any, error) { return nil, errors.Join(index.StorageDetach(ctx, "path0", urlA), fill(0)) })
	run("list", func() (any, error) { return index.StorageList(ctx) })
}
