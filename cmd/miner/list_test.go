package main

import (
	"context"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

func TestAListOfFewSectorsReadsOnlyTheirPages(t *testing.T) {
	var starts []abi.SectorNumber
	endless := func(_ context.Context, from abi.SectorNumber, limit int) (page []api.Sector, _ error) {
		starts = append(starts, from)
		for number := from; len(page) < limit; number++ {
			page = append(page, api.Sector{Number: number, OutOfReach: make([]string, number%2)})
		}
		return page, nil
	}
	filter := sectorFilter{numbers: []abi.SectorNumber{5, 6, 90_001}, outOfReach: true}
	sectors, err := allPages(t.Context(), filter.narrow(endless))
	sectors = slices.DeleteFunc(sectors, func(sector api.Sector) bool { return !filter.passes(sector) })
	if err != nil || len(sectors) != 2 || sectors[1].Number != 90_001 || !slices.Equal(starts, []abi.SectorNumber{5, 90_001}) {
		t.Errorf("got %+v, %v, from the pages at %v", sectors, err, starts)
	}
}
