package paths

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// trashedSectors gives the numbers of the files in a host's trash.
func (h host) trashedSectors(t *testing.T) (numbers []abi.SectorNumber) {
	files, err := h.Trash(t.Context())
	must(t, err)
	for _, file := range files {
		numbers = append(numbers, file.Sector.Number)
	}
	return numbers
}

// putInTrash deletes a sealed file of 1,000 bytes some time ago.
func (h host) putInTrash(t *testing.T, id storiface.PathID, number abi.SectorNumber, age time.Duration) {
	trashed := storiface.TrashedFile{Sector: abi.SectorID{Miner: 1000, Number: number}, Type: sealed, Bytes: 1000, Deleted: time.Now().Add(-age)}
	write(t, h.path(id).nameInTrash(trashed), strings.Repeat("x", 1000))
}

func TestOnlyLongTermPathsHaveATrash(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("scratch"), storing("store"))
	c.put("scratch", sealed, "spare", false)
	c.put("store", sealed, "stored", true)
	must(t, c.peers().Remove(ctx, sector, sealed, transfer.Removal{}))
	must(t, h.Announce(ctx))
	c.wantCopies(sealed, "")
	trashed, err := h.Trash(ctx)
	must(t, err)
	equal(t, 1, len(trashed))

	c.put("store", sealed, "newer", true)
	wantError(t, h.RestoreTrashed(ctx, trashed[0]), "file exists")
	must(t, c.peers().Remove(ctx, sector, sealed, transfer.Removal{SkipTrash: true}))
	must(t, h.RestoreTrashed(ctx, trashed[0]))
	c.wantDisk("store/sealed/s-t01000-1=stored")
	c.wantCopies(sealed, "store*")
}

func TestTrashCountsAsFreeAndGivesWayOldestFirst(t *testing.T) {
	c := newCluster(t)
	h := c.host(storiface.PathConfig{ID: "a", Weight: 1, CanSeal: true, CanStore: true, MaxStorage: 4000})
	h.putInTrash(t, "a", 7, time.Minute)
	h.putInTrash(t, "a", 8, time.Hour)
	h.putInTrash(t, "a", 9, 2*time.Hour)
	must(t, h.ReportHealth(t.Context()))
	stat := c.stat("a")
	equal(t, [3]int64{4000, 0, 3000}, [3]int64{stat.Available, stat.Used, stat.Trash})

	h.hold(t, Needs{Create: unsealed})
	equal(t, []abi.SectorNumber{7}, h.trashedSectors(t))
}

func TestTrashGivesWayToAnUploadOnItsFileSystem(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"), storing("neighbour"))
	h.putInTrash(t, "neighbour", 7, time.Minute)
	h.MakeRoom(t.TempDir(), 1)
	equal(t, []abi.SectorNumber{7}, h.trashedSectors(t))
	h.MakeRoom(t.TempDir(), c.stat("a").Capacity)
	equal(t, nil, h.trashedSectors(t))
}

func TestTrashStaysADay(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	h.putInTrash(t, "a", 7, TrashLifetime-time.Hour)
	h.putInTrash(t, "a", 8, TrashLifetime+time.Hour)
	notes := h.path("a").trashOf(sealed) + "/s-t01000-9.1.1.notes"
	write(t, notes, "not ours")
	must(t, h.ReportHealth(t.Context()))
	equal(t, []abi.SectorNumber{7}, h.trashedSectors(t))
	_, err := os.Stat(notes)
	must(t, err)
}
