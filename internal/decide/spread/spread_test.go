package spread

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

const (
	size    = 32 << 30
	tib     = 1 << 40
	replica = storiface.FTSealed | storiface.FTCache
	all     = replica | storiface.FTUnsealed
)

func disk(id storiface.PathID, capacity, free int64) Path {
	return Path{storiface.PathConfig{ID: id, Weight: 10, CanStore: true}, storiface.FsStat{Capacity: capacity, FSAvailable: free}}
}

func load(number int, files storiface.SectorFileType, from storiface.PathID) Load {
	return Load{abi.SectorID{Miner: 1000, Number: abi.SectorNumber(number)}, files, from}
}

func TestALoadGoesOnlyWhereItMay(t *testing.T) {
	for name, test := range map[string]struct {
		change func(from, empty, half *Path)
		only   []storiface.PathID
		want   string
	}{
		"to the emptiest":     {func(_, _, _ *Path) {}, nil, "empty"},
		"to the named":        {func(_, _, _ *Path) {}, []storiface.PathID{"half"}, "half"},
		"not to scratch":      {func(_, empty, _ *Path) { empty.Config.CanStore = false }, nil, "half"},
		"not to no weight":    {func(_, empty, _ *Path) { empty.Config.Weight = 0 }, nil, "half"},
		"unless it is named":  {func(_, empty, _ *Path) { empty.Config.Weight = 0 }, []storiface.PathID{"empty"}, "empty"},
		"not to read-only":    {func(_, empty, _ *Path) { empty.Stat.Unwritable = "it is read-only" }, nil, "half"},
		"not past a cap":      {func(_, empty, _ *Path) { empty.Stat.Max = size }, nil, "half"},
		"not past the disk":   {func(_, empty, _ *Path) { empty.Stat.Max, empty.Stat.FSAvailable = tib, size }, nil, "half"},
		"not to other miners": {func(_, empty, _ *Path) { empty.Config.AllowMiners = []string{"f07"} }, nil, "half"},
		"within its groups":   {func(from, _, half *Path) { from.Config.AllowTo, half.Config.Groups = []string{"a"}, []string{"a"} }, nil, "half"},
		"with its data apart": {func(_, empty, half *Path) {
			empty.Config.AllowTypes, half.Config.DenyTypes = []string{"unsealed"}, []string{"unsealed"}
		}, nil, "half empty"},
		"never without its cache": {func(_, empty, half *Path) {
			empty.Config.DenyTypes, half.Config.DenyTypes = []string{"cache"}, []string{"sealed"}
		}, nil, "no other long-term path may take"},
		"not without room": {func(_, empty, half *Path) { empty.Stat.FSAvailable, half.Stat.Reserved = size, tib/2 }, nil, "no path that may take"},
	} {
		from, empty, half := disk("from", tib, 0), disk("empty", tib, tib), disk("half", tib, tib/2)
		test.change(&from, &empty, &half)
		moves, err := New(size, []Path{from, empty, half}, test.only).Place(load(1, all, "from"))
		var got []string
		for _, move := range moves {
			got = append(got, string(move.To))
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if text := strings.Join(got, " "); text != test.want && (err == nil || !strings.HasPrefix(text, test.want)) {
			t.Errorf("%s: got %q, want %q", name, text, test.want)
		}
	}
}

func TestPathsOnOneFileSystemShareItsRoom(t *testing.T) {
	a, b := disk("a", tib, 3*size), disk("b", tib, 3*size)
	a.Stat.Filesystem, b.Stat.Filesystem = "one", "one"
	if moves := New(size, []Path{a, b}, nil).Even([]Load{load(1, replica, "a"), load(2, replica, "a")}); moves != nil {
		t.Errorf("got %v", moves)
	}
	planner, placed := New(size, []Path{disk("from", tib, 0), a, b}, nil), 0
	for number := range 6 {
		moves, _ := planner.Place(load(number, replica, "from"))
		placed += len(moves)
	}
	if placed != 2 {
		t.Errorf("%d sectors go where there is room for 2", placed)
	}
}

func TestEvenLeavesThePathsAlikeAndNothingForASecondPlan(t *testing.T) {
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 0))
		var paths []Path
		var loads []Load
		for i := range 2 + dice.IntN(6) {
			capacity := int64(2+dice.IntN(15)) * tib
			path := disk(storiface.PathID(fmt.Sprint(i)), capacity, capacity)
			for range dice.Int64N(capacity / size * 9 / 10) {
				loads = append(loads, load(len(loads), replica, path.Config.ID))
				path.Stat.FSAvailable -= Bytes(replica, size)
			}
			paths = append(paths, path)
		}
		planner := New(size, paths, nil)
		for _, move := range planner.Even(loads) {
			loads[move.Sector.Number].From = move.To
		}
		var fills []float64
		for _, path := range planner.paths {
			fills = append(fills, path.own.fillWith(0))
		}
		// The smallest disk is 64 sectors.
		if spread := slices.Max(fills) - slices.Min(fills); spread > 2.1/64 {
			t.Errorf("seed %d: the paths are filled to %.3f", seed, fills)
		}
		if again := planner.Even(loads); len(again) > 0 {
			t.Errorf("seed %d: a second plan has %d moves", seed, len(again))
		}
	}
}
