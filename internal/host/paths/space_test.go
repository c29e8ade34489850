package paths

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

const mib = 1 << 20

var ref8MiB = storiface.SectorRef{ID: sector, ProofType: abi.RegisteredSealProof_StackedDrg8MiBV1_1}

// smallDisk puts paths on a file system of their own.
func (c *cluster) smallDisk(size string, paths ...storiface.PathConfig) (dir string) {
	dir = c.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		c.Skipf("mounting a small disk needs root: %v", err)
	}
	c.Cleanup(func() { must(c.T, unix.Unmount(dir, unix.MNT_DETACH)) })
	for _, config := range paths {
		c.dirs[config.ID] = filepath.Join(dir, string(config.ID))
		must(c.T, InitPath(c.dirs[config.ID], config))
	}
	return dir
}

func TestPathsOnOneDiskShareTheirReservations(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.smallDisk("12m", sealing("a"), sealing("b"))
	h := c.host(sealing("a"), sealing("b"), storing("elsewhere"))
	equal(t, c.stat("a").Filesystem, c.stat("b").Filesystem)
	equal(t, false, c.stat("a").Filesystem == c.stat("elsewhere").Filesystem)

	files, err := h.Hold(ctx, uuid.New(), ref8MiB, Needs{Create: unsealed})
	must(t, err)
	_, err = h.Hold(ctx, uuid.New(), ref8MiB, Needs{Create: sealed})
	equal(t, true, errors.Is(err, sectorfile.ErrNoSpace))
	equal(t, [2]int64{8 * mib, 0}, [2]int64{c.stat("a").Reserved, c.stat("b").Reserved})
	equal(t, 3, c.stat("b").Available/mib)
	files.Release()
	equal(t, 11, c.stat("b").Available/mib)
}

func TestFullDiskLosesNothing(t *testing.T) {
	c := newCluster(t)
	disk := c.smallDisk("4m", storing("b"))
	a, b := c.host(sealing("a"), storing("b")), c.host(storing("b"))
	// The reservation is for a sector of 2 KiB, so only the write can fail.
	content := strings.Repeat("x", 2*mib)
	c.put("a", sealed|cache, content, true)
	write(t, filepath.Join(disk, "ballast"), content[:mib])
	for _, mover := range []host{a, b} {
		err := mover.store(t, sealed|cache)
		equal(t, true, errors.Is(err, sectorfile.ErrNoSpace) && sectorfile.IsFull(err))
		c.wantCopies(sealed, "a*")
		equal(t, 2, c.stat("b").Available/mib)
	}
	must(t, os.Remove(filepath.Join(disk, "ballast")))
	must(t, b.store(t, cache))
	c.wantDisk("a/sealed/s-t01000-1="+content, "b/cache/s-t01000-1/p_aux="+content)
}

func TestRoomOfAFailedTaskIsReportedAtOnce(t *testing.T) {
	c := newCluster(t)
	c.smallDisk("2m", sealing("a"))
	h := c.host(sealing("a"))
	files, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: sealed})
	must(t, err)
	equal(t, true, sectorfile.IsFull(os.WriteFile(files.Path(sealed), make([]byte, 3*mib), 0o644)))
	must(t, h.ReportHealth(t.Context()))
	equal(t, 0, c.stat("a").Available)
	files.Release()
	equal(t, 1, c.stat("a").Available/mib)
}

func TestPartialCountsOnceAndGivesWay(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.host(sealing("a"))
	b := c.host(capped(sealing("b"), 4500))
	leave := func(number abi.SectorNumber) string {
		name := sectorfile.ID{Sector: abi.SectorID{Miner: sector.Miner, Number: number}, Type: sealed}.StagedIn(c.dirs["b"], "a", b.owner)
		write(t, name, strings.Repeat("x", 2000))
		return name
	}
	own, other := leave(sector.Number), leave(2)
	must(t, b.reportSpace(ctx))
	equal(t, 4500, c.stat("b").Available)

	c.put("a", sealed, strings.Repeat("x", 2048), true)
	must(t, b.move(t, sealed))
	equal(t, [2]bool{true, false}, [2]bool{absent(own), absent(other)})

	files, err := b.Hold(ctx, uuid.New(), ref, Needs{Create: unsealed})
	must(t, err)
	defer files.Release()
	equal(t, true, absent(other))
}

func TestPoolOf(t *testing.T) {
	const mountinfo = `21 1 254:0 / / rw shared:1 - ext4 /dev/vda rw
22 21 0:40 /sub /mnt/a\040b rw - btrfs /dev/sdb rw
23 21 0:41 / /tank/x rw - zfs tank/x rw
24 21 0:42 / /nas rw master:2 - nfs4 nas:/sectors rw
25 21`
	for id, want := range map[string]string{"21": "254:0", "22": "0:40", "23": "tank", "24": "nas:/sectors", "25": "", "2": ""} {
		pool, networked := poolOf(mountinfo, id)
		equal(t, want, pool)
		equal(t, id == "24", networked)
	}
}

func TestACacheIsHeldForTrimmingOnADiskWithoutAFreeInode(t *testing.T) {
	c := newCluster(t)
	disk := c.smallDisk("1m,nr_inodes=32", sealing("a"))
	h := c.host(sealing("a"))
	c.put("a", cache, "layers", true)
	var err error
	for err == nil {
		_, err = os.MkdirTemp(disk, "")
	}
	equal(t, true, sectorfile.IsFull(err))
	files := h.hold(t, Needs{Move: cache, Trim: cache})
	equal(t, true, files.TrimVersion() != 0)
	must(t, files.Commit(t.Context()))
}
