package paths

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

const (
	firstLayer   = "sc-02-data-layer-1.dat"
	firstReceipt = "sealyard-layer-1.json"
	spareDir     = "cache/fetching/s-t01000-1.layers/"
)

var goOn = Needs{Create: cache, SpareLayers: true}

// label stands for a PC1 that has made one layer, and half of the next.
func (h host) label(t *testing.T, layer string) *Files {
	t.Helper()
	files := h.hold(t, goOn)
	for name, content := range map[string]string{firstLayer: layer, firstReceipt: "receipt", "sc-02-data-layer-2..tmp": "half", sdr.TreeDName: "data"} {
		write(t, filepath.Join(files.Path(cache), name), content)
	}
	return files
}

func (c *cluster) wantLayerIn(dir string) {
	c.Helper()
	c.wantDisk(dir+firstLayer+"=layer", dir+firstReceipt+"=receipt")
}

func TestTheNextCallGetsTheWholeLayersHoweverTheLastHasEnded(t *testing.T) {
	for how, end := range map[string]func(old *Files, states *callStates, other host){
		"it was released": func(old *Files, _ *callStates, _ host) { old.Release() },
		"it is frozen":    func(*Files, *callStates, host) {},
		"it finished too late": func(old *Files, states *callStates, _ host) {
			states.Store(old.call, api.CallOver)
			equal(t, true, errors.Is(old.Commit(t.Context()), ErrGivenUp))
			old.Release()
		},
		"it was swept": func(old *Files, states *callStates, other host) {
			states.Store(old.call, api.CallOver)
			must(t, other.ReportHealth(t.Context()))
			equal(t, true, absent(old.Path(cache)))
		},
	} {
		t.Run(how, func(t *testing.T) {
			c := newCluster(t)
			states := c.judgeCalls()
			roomier := sealing("roomier")
			roomier.Weight = 1000
			a, b := c.host(sealing("mount")), c.host(sealing("mount"), roomier)
			old := a.label(t, "layer")
			oldName := old.Path(cache)
			end(old, states, b)

			next := b.hold(t, goOn)
			equal(t, true, os.Remove(filepath.Join(oldName, firstLayer)) != nil)
			old.Release()
			equal(t, []string{firstLayer, firstReceipt}, sdr.WholeLayerFiles(next.Path(cache)))
			must(t, next.Commit(t.Context()))
			next.Release()
			c.wantDisk("mount/cache/s-t01000-1/" + firstLayer + "=layer")
			equal(t, 0, c.stat("mount").Reserved)
		})
	}
}

func TestLayersOutlastACallThatAddsNoneOrComesLate(t *testing.T) {
	c := newCluster(t)
	states, late := c.judgeCalls(), uuid.New()
	h := c.host(sealing("a"))
	h.label(t, "layer").Release()
	h.hold(t, goOn).Release()
	states.Store(late, api.CallOver)
	_, err := h.Hold(t.Context(), late, ref, goOn)
	equal(t, true, errors.Is(err, ErrGivenUp))
	must(t, h.ReportHealth(t.Context()))
	c.wantLayerIn("a/" + spareDir)
	c.wantCopies(cache, "")
}

func TestOnlyATaskThatAsksGetsSpareLayers(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	h.label(t, "layer").Release()
	files := h.hold(t, Needs{Create: cache})
	equal(t, true, absent(files.Path(cache)))
	files.Release()

	// Another host may delete them at any time, so they are no place to download to.
	c.host(sealing("source"))
	c.put("source", cache, "finished", true)
	must(t, h.move(t, cache))
	equal(t, false, absent(filepath.Join(c.dirs["a"], spareDir, firstLayer)))
}

func TestNoLayerIsTakenFromACacheThatHasLotussName(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	c.put("a", cache, "finished", true)
	dir := sectorfile.ID{Sector: sector, Type: cache}.In(c.dirs["a"])
	write(t, filepath.Join(dir, firstLayer), "layer")
	write(t, filepath.Join(dir, firstReceipt), "receipt")
	h.hold(t, Needs{Move: cache, Change: cache}).Release()
	equal(t, 2, len(sdr.WholeLayerFiles(dir)))
}

func TestSpareLayersGoOnceTheyAreOfNoUse(t *testing.T) {
	for how, outdate := range map[string]func(*cluster, host){
		"they are old": func(c *cluster, _ host) {
			for _, name := range []string{firstLayer, firstReceipt, ""} {
				must(t, os.Chtimes(filepath.Join(c.dirs["mount"], spareDir, name), time.Time{}, time.Now().Add(-layersLifetime-time.Minute)))
			}
		},
		"PC1 was done elsewhere": func(c *cluster, _ host) { c.peer("elsewhere", cache, nil) },
		"the cache is removed":   func(_ *cluster, h host) { must(t, h.Remove(t.Context(), sector, cache, transfer.Removal{})) },
	} {
		t.Run(how, func(t *testing.T) {
			c := newCluster(t)
			maker, other := c.host(sealing("mount")), c.host(sealing("mount"))
			maker.label(t, "layer").Release()
			outdate(c, other)
			must(t, other.ReportHealth(t.Context()))
			c.wantDisk()
		})
	}
}

func TestALongOutageDoesNotAgeTheLayers(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	files := h.label(t, "layer")
	for _, name := range []string{firstLayer, firstReceipt, ""} {
		must(t, os.Chtimes(filepath.Join(files.Path(cache), name), time.Time{}, time.Now().Add(-2*layersLifetime)))
	}
	files.Release()
	must(t, h.ReportHealth(t.Context()))
	c.wantLayerIn("a/" + spareDir)
}

func TestOnAFullPathSpareLayersGiveWayOnlyToAnotherSector(t *testing.T) {
	size, err := ref.ProofType.SectorSize()
	must(t, err)
	room := cache.Space(size, storiface.PathSealing)
	c := newCluster(t)
	h := c.host(capped(sealing("a"), uint64(room)))
	h.label(t, strings.Repeat("x", int(size))).Release()

	next := h.hold(t, goOn)
	equal(t, []string{firstLayer, firstReceipt}, sdr.WholeLayerFiles(next.Path(cache)))
	stat, err := h.measure(h.path("a"))
	must(t, err)
	equal(t, room, stat.Used+stat.Reserved)
	next.Release()

	another := ref
	another.ID.Number++
	files, err := h.Hold(t.Context(), uuid.New(), another, goOn)
	must(t, err)
	defer files.Release()
	c.wantDisk()
}
