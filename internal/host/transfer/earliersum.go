package transfer

import (
	"context"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// maxStrangers bounds the files in a cache, other than the sector's, whose every combination is tried.
const maxStrangers = 12

// ChecksumLike is Checksum, for a file that has a stored checksum. Earlier releases included every file in a cache,
// such as a .DS_Store. If the sector's files together with some of the others give a stored checksum, it returns that one.
func (p Peers) ChecksumLike(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType, stored ...string) (sum string, err error) {
	err = p.onAnyHost(ctx, id, sectorfile.ID{Sector: sector, Type: fileType}, func(s Source) error {
		sums, _, err := p.sumEntries(ctx, s, everyEntry)
		sum = sums.totalLike(stored)
		return err
	})
	return sum, err
}

func (sums entrySums) totalLike(stored []string) string {
	own := maps.Clone(sums)
	maps.DeleteFunc(own, func(name, _ string) bool { return !isOwn(name) })
	strangers := slices.DeleteFunc(slices.Sorted(maps.Keys(sums)), isOwn)
	for chosen := range 1 << min(len(strangers), maxStrangers) {
		some := maps.Clone(own)
		for i, name := range strangers {
			if chosen>>i&1 == 1 {
				some[name] = sums[name]
			}
		}
		if total := some.total(); slices.Contains(stored, total) {
			return total
		}
	}
	if total := sums.total(); slices.Contains(stored, total) {
		return total
	}
	return own.total()
}
