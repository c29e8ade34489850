package storiface

import (
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestSectorNames(t *testing.T) {
	id := abi.SectorID{Miner: 1000, Number: 7}
	if got, err := ParseSectorName(SectorName(id)); err != nil || got != id || SectorName(id) != "s-t01000-7" {
		t.Errorf("%s read back as %v, %v", SectorName(id), got, err)
	}
	for _, name := range []string{"", "fetching", "s-f01000-7", "s-t01000-7.tmp", "s-t01000-07", "../s-t01000-7", "s-t01000-99999999999999999999"} {
		if _, err := ParseSectorName(name); err == nil {
			t.Errorf("%q was taken for a sector", name)
		}
	}
}

func TestSpace(t *testing.T) {
	if got := (FTSealed | FTCache).Space(1000, PathSealing); got != 15100 {
		t.Errorf("sealing: got %d", got)
	}
	if got := (FTSealed | FTCache).Space(1000, PathStorage); got != 1100 {
		t.Errorf("stored: got %d", got)
	}
}

func TestPathFilters(t *testing.T) {
	for name, c := range map[string]struct {
		path PathConfig
		want bool
	}{
		"no filters":           {PathConfig{}, true},
		"both types allowed":   {PathConfig{AllowTypes: []string{"sealed", "Cache"}}, true},
		"one type not allowed": {PathConfig{AllowTypes: []string{"sealed"}}, false},
		"deny wins":            {PathConfig{AllowTypes: []string{"sealed", "cache"}, DenyTypes: []string{"cache"}}, false},
		"miner allowed":        {PathConfig{AllowMiners: []string{"t01000"}}, true},
		"another miner":        {PathConfig{AllowMiners: []string{"f01001"}}, false},
		"miner denied":         {PathConfig{DenyMiners: []string{"f01000"}}, false},
	} {
		if got := c.path.Allows(FTSealed|FTCache, 1000); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
