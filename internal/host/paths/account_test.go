package paths

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// What a sector of 2 KiB reserves.
const (
	cacheRoom   = 28_876
	replicaRoom = 2048 + cacheRoom
)

// makeReplica does the part of a PC1 that makes files. It leaves the sealed file a hole, as for an empty sector.
func (h host) makeReplica(t *testing.T) {
	t.Helper()
	files := h.hold(t, Needs{Create: sealed | cache})
	write(t, files.Path(sealed), "")
	write(t, filepath.Join(files.Path(cache), "sc-02-data-layer-1.dat"), strings.Repeat("x", 2048))
	must(t, files.Commit(t.Context()))
	files.Release()
}

func TestAHostReportsWhenATaskTakesRoomAndWhenItEnds(t *testing.T) {
	c := newCluster(t)
	h := c.host(capped(sealing("a"), 40_000))
	var reports []storiface.HealthReport
	h.peers.Index.StorageReportHealth = func(_ context.Context, _ storiface.PathID, report storiface.HealthReport) error {
		reports = append(reports, report)
		return nil
	}
	h.makeReplica(t)
	equal(t, 2, len(reports))
	equal(t, []storiface.SectorReservation{{Sector: sector, Bytes: replicaRoom}}, reports[0].Reservations.Sectors)
	equal(t, 40_000-replicaRoom, reports[0].Stat.Available)
	equal(t, &storiface.Reservations{}, reports[1].Reservations)
	equal(t, 40_000-2048, reports[1].Stat.Available)
}

func TestTheRoomForPC2IsKeptFromTheEndOfPC1(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	a, b := c.host(capped(sealing("a"), 40_000)), c.host(capped(sealing("b"), 40_000))
	a.runsPC2, b.runsPC2 = func() bool { return true }, func() bool { return true }
	available := func() [2]int64 {
		must(t, errors.Join(a.reportSpace(ctx), b.reportSpace(ctx)))
		return [2]int64{c.stat("a").Available, c.stat("b").Available}
	}
	a.makeReplica(t)
	equal(t, [2]int64{40_000 - replicaRoom, 40_000}, available())
	must(t, b.move(t, sealed|cache))
	equal(t, [2]int64{40_000, 40_000 - replicaRoom}, available())

	pc2 := Needs{Move: sealed | cache, Change: sealed | cache, Grow: cache}
	b.hold(t, pc2).Release() // which has failed
	files := b.hold(t, pc2)
	write(t, filepath.Join(files.Path(cache), "sc-02-data-tree-c.dat"), strings.Repeat("x", 1000))
	equal(t, 40_000-replicaRoom, available()[1])
	must(t, files.Commit(ctx))
	files.Release()
	equal(t, 40_000-2048-1000, available()[1])
}

func TestTheRoomForPC2GoesWithTheReplica(t *testing.T) {
	for name, end := range map[string]func(*cluster, host){
		"it is deleted": func(c *cluster, h host) { must(c.T, h.Remove(c.Context(), sector, sealed|cache, transfer.MadeAnew)) },
		"another host of the path runs PC2": func(c *cluster, _ host) {
			write(c.T, filepath.Join(c.dirs["a"], "cache", "s-t01000-1", sectorfile.RootsName), "")
			write(c.T, filepath.Join(c.dirs["a"], "sealed", "s-t01000-1"), strings.Repeat("x", 2048))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			h := c.host(sealing("a"))
			h.runsPC2 = func() bool { return true }
			h.makeReplica(t)
			equal(t, replicaRoom-2048, c.stat("a").Reserved)
			end(c, h)
			must(t, h.reportSpace(t.Context()))
			equal(t, 0, c.stat("a").Reserved)
			equal(t, 0, len(h.path("a").kept))
		})
	}
}

func TestTheSharedTreeChangesNoAccount(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(capped(sealing("a"), 2*cacheRoom))
	files := h.hold(t, Needs{Create: cache})
	c.share("a", files.Path(cache))
	must(t, h.reportSpace(ctx))
	equal(t, cacheRoom, c.stat("a").Available)
	files.Release()
	equal(t, 2*cacheRoom, c.stat("a").Available)

	other := ref
	other.ID.Number++
	defer h.hold(t, Needs{Create: cache}).Release()
	files, err := h.Hold(ctx, uuid.New(), other, Needs{Create: cache})
	must(t, err)
	defer files.Release()
	equal(t, true, absent(c.sharedTree("a")))
}

func TestAPathThatHoldsExactlyOneSectorTakesItsPC1(t *testing.T) {
	c := newCluster(t)
	h := c.host(capped(sealing("a"), 2048+replicaRoom))
	c.put("a", unsealed, strings.Repeat("x", 2048)+"trailer", true)
	h.makeReplica(t)
}

func TestACopiedCacheNeedsOnlyTheRoomOfATrimmedOne(t *testing.T) {
	c := newCluster(t)
	c.host(storing("vault"))
	h := c.host(capped(sealing("a"), 4096))
	c.put("vault", cache, "trimmed", true)
	equal(t, true, errors.Is(h.move(t, cache), sectorfile.ErrNoSpace))
	must(t, h.Fetch(t.Context(), uuid.New(), ref, cache, storiface.PathSealing, storiface.AcquireCopy))
	_, err := os.Stat(filepath.Join(c.dirs["a"], "cache", "s-t01000-1"))
	must(t, err)
}
