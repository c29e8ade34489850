package paths

import (
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestWhereAHostStoresAReplicaAndItsCache(t *testing.T) {
	path := func(id storiface.PathID, weight, room uint64, canSeal bool, denied ...string) storiface.PathConfig {
		return storiface.PathConfig{ID: id, Weight: weight, MaxStorage: room, CanSeal: canSeal, CanStore: true, DenyTypes: denied}
	}
	for name, test := range map[string]struct {
		paths []storiface.PathConfig
		// Where the two files begin, and where they end.
		sealedOn, cacheOn, wantSealed, wantCache storiface.PathID
		moved                                    storiface.SectorFileType
	}{
		"together, although the other path is emptier by then": {
			[]storiface.PathConfig{path("a", 10, 9001, false), path("b", 10, 9000, false)}, "nvme", "nvme", "a", "a", sealed | cache,
		},
		"not where only the replica fits": {
			[]storiface.PathConfig{path("a", 1000, 2100, false), path("b", 10, 9000, false)}, "nvme", "nvme", "b", "b", sealed | cache,
		},
		"apart, if a filter says so": {
			[]storiface.PathConfig{path("a", 1000, 9000, false, "cache"), path("b", 10, 9000, false)}, "nvme", "nvme", "a", "b", sealed | cache,
		},
		"on the emptiest of the last resorts": {
			[]storiface.PathConfig{path("a", 0, 5000, false), path("b", 0, 9000, false)}, "nvme", "nvme", "b", "b", sealed | cache,
		},
		"a cache alone goes to its replica": {
			[]storiface.PathConfig{path("a", 1000, 9000, false), path("b", 0, 9000, false)}, "b", "nvme", "b", "b", cache,
		},
		"from where they were sealed to a heavier path": {
			[]storiface.PathConfig{path("a", 1, 9000, true), path("b", 10, 9000, false)}, "a", "a", "b", "b", sealed | cache,
		},
		"but not to an emptier one": {
			[]storiface.PathConfig{path("a", 10, 50000, true), path("b", 10, 90000, false)}, "a", "a", "a", "a", sealed | cache,
		},
		"unless they take the room to seal": {
			[]storiface.PathConfig{path("a", 1000, 30000, true), path("b", 10, 9000, false)}, "a", "a", "b", "b", sealed | cache,
		},
		"nor from a path that only stores": {
			[]storiface.PathConfig{path("a", 1, 9000, false), path("b", 10, 9000, false)}, "a", "a", "a", "a", sealed | cache,
		},
		"together, although they were sealed apart": {
			[]storiface.PathConfig{path("a", 10, 9000, true), path("b", 10, 9000, true)}, "a", "b", "a", "a", sealed | cache,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			h := c.host(append(test.paths, sealing("nvme"))...)
			c.put(test.sealedOn, sealed, "x", true)
			c.put(test.cacheOn, cache, "y", true)
			must(t, h.store(t, test.moved))
			c.wantCopies(sealed, string(test.wantSealed)+"*")
			c.wantCopies(cache, string(test.wantCache)+"*")
		})
	}
}
