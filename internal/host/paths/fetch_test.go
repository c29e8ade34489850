package paths

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func (h host) move(t *testing.T, types storiface.SectorFileType) error {
	return h.Fetch(t.Context(), uuid.New(), ref, types, storiface.PathSealing, storiface.AcquireMove)
}

func (h host) store(t *testing.T, types storiface.SectorFileType) error {
	return h.Fetch(t.Context(), uuid.New(), ref, types, storiface.PathStorage, storiface.AcquireMove)
}

func TestMoveDeclaresBeforeItDeletes(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(capped(sealing("b"), 40_000))
	c.put("a", sealed|cache, "data", true)
	c.seen = nil
	must(t, b.move(t, sealed|cache))
	c.wantDisk("b/sealed/s-t01000-1=data", "b/cache/s-t01000-1/p_aux=data")
	c.wantCopies(sealed, "b*")
	equal(t, recorder{"changed b", "map[sealed:[a b] cache:[a]]", "map[sealed:[a b] cache:[a b]]", "map[sealed:[b] cache:[a b]]"}, c.seen[:4])
	equal(t, 40_000-8, c.stat("b").Available)
}

func TestACopyWhoseDeclarationWasCutOffIsDeclaredLater(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	c.put("a", sealed, "data", true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	declare := c.api.StorageDeclareSector
	c.api.StorageDeclareSectors = nil
	c.api.StorageDeclareSector = func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, bool) error {
		cancel()
		return ctx.Err()
	}
	wantError(t, b.Fetch(ctx, uuid.New(), ref, sealed, storiface.PathSealing, storiface.AcquireMove), "declaring")
	c.wantCopies(sealed, "a*")

	c.api.StorageDeclareSector = declare
	must(t, b.ReportHealth(t.Context()))
	c.wantCopies(sealed, "a* b")
}

func TestCopyLeavesItsSource(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	c.put("a", sealed, "data", true)
	must(t, b.Fetch(t.Context(), uuid.New(), ref, sealed, storiface.PathSealing, storiface.AcquireCopy))
	c.wantDisk("a/sealed/s-t01000-1=data", "b/sealed/s-t01000-1=data")
	c.wantCopies(sealed, "a* b")
}

func TestStaleCopyIsReplaced(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"), sealing("z"))
	b := c.host(sealing("b"))
	c.put("a", cache, "stale", false)
	c.put("b", cache, "stale", false)
	write(t, filepath.Join(c.dirs["b"], "cache/s-t01000-1/leftover"), "stale")
	c.put("z", cache, "fresh", true)
	must(t, b.move(t, cache))
	c.wantDisk("b/cache/s-t01000-1/p_aux=fresh")
	c.wantCopies(cache, "b*")
}

func TestMoveOfAFileThatIsHere(t *testing.T) {
	c := newCluster(t)
	a := c.host(sealing("a"))
	c.host(sealing("b"), storing("backup"))
	c.put("a", sealed, "x", false)
	c.put("b", sealed, "x", false)
	must(t, a.move(t, sealed))
	c.wantCopies(sealed, "a b")

	c.put("a", sealed, "x", true)
	c.put("backup", sealed, "x", true)
	must(t, a.move(t, sealed))
	c.wantDisk("a/sealed/s-t01000-1=x", "backup/sealed/s-t01000-1=x")
}

func TestSharedMountNeedsNoTransfer(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("shared"))
	b := c.host(sealing("shared"), sealing("b"))
	c.put("shared", sealed, "x", true)
	must(t, b.move(t, sealed))
	c.wantDisk("shared/sealed/s-t01000-1=x")
}

func TestMoveToStorageWithinAHost(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"), storing("store"))
	c.put("a", sealed|cache, "x", true)
	must(t, h.store(t, sealed|cache))
	must(t, h.store(t, sealed|cache))
	c.wantDisk("store/sealed/s-t01000-1=x", "store/cache/s-t01000-1/p_aux=x")
	c.wantCopies(cache, "store*")

	c.put("a", unsealed, "x", true)
	must(t, h.Fetch(t.Context(), uuid.New(), ref, unsealed, storiface.PathStorage, storiface.AcquireCopy))
	c.put("a", unsealed, "changed", true)
	copied, err := os.ReadFile(sectorfile.ID{Sector: sector, Type: unsealed}.In(c.dirs["store"]))
	must(t, err)
	equal(t, "x", string(copied))
}

func TestMoveBetweenTwoNamesOfOneDirectory(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"), storing("store"))
	c.put("a", cache, "x", true)
	must(t, os.Symlink(filepath.Join(c.dirs["a"], "cache"), filepath.Join(c.dirs["store"], "cache")))
	must(t, h.store(t, cache))
	c.wantDisk("a/cache/s-t01000-1/p_aux=x")
	c.wantCopies(cache, "store*")
}

func TestFetchHeedsAllowTo(t *testing.T) {
	c := newCluster(t)
	c.host(storiface.PathConfig{ID: "a", CanSeal: true, AllowTo: []string{"rack"}})
	c.put("a", sealed, "x", true)
	refusal := c.host(sealing("outside"), storiface.PathConfig{ID: "picky", CanSeal: true, DenyTypes: []string{"sealed"}}).move(t, sealed)
	equal(t, true, errors.Is(refusal, sectorfile.ErrNoSpace))
	wantError(t, refusal, "path outside is in no group, and the file is on path a, which sends only to the groups in its --allow-to rack; path picky has --deny-types sealed")
	must(t, c.host(sealing("better"), storiface.PathConfig{ID: "inside", CanSeal: true, Groups: []string{"rack"}}).move(t, sealed))
	c.wantDisk("inside/sealed/s-t01000-1=x")
}

func TestNothingMovesUnlessAllArrives(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	c.put("a", sealed, "x", true)
	wantError(t, b.move(t, sealed|cache), "no attached path holds cache/s-t01000-1")
	c.peer("broken", cache, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad\ndisk", 500) })
	wantError(t, b.move(t, sealed|cache), `500 Internal Server Error: "bad\ndisk"`)
	c.wantDisk("a/sealed/s-t01000-1=x", "b/sealed/fetching/s-t01000-1.a."+b.owner+"=x")
	c.wantCopies(sealed, "a*")
	equal(t, 0, c.stat("b").Reserved)
}

func TestCopyOnADeadHostStopsCounting(t *testing.T) {
	c := newCluster(t)
	c.peer("a", sealed, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c.host(sealing("b"))
	h := c.host(sealing("c"))
	c.put("b", sealed, "x", true)
	must(t, h.move(t, sealed))
	c.wantCopies(sealed, "a c*")

	wantError(t, c.peers().Remove(t.Context(), sector, sealed, transfer.Removal{}), "stays on path a")
	c.wantCopies(sealed, "a")
	c.wantDisk()
}

func TestConcurrentFetchesOfOneFile(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	c.put("a", cache, "x", true)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { equal(t, nil, b.move(t, cache)) })
	}
	group.Wait()
	c.wantDisk("b/cache/s-t01000-1/p_aux=x")
}

// archiveOf makes an archive as a stock peer does, with no closing blocks. It
// ends early at an entry that claims a size.
func archiveOf(t *testing.T, headers ...tar.Header) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, header := range headers {
		must(t, archive.WriteHeader(&header))
	}
	return buffer.Bytes()
}

func TestMoveFromAStockPeer(t *testing.T) {
	c := newCluster(t)
	var requests []string
	c.peer("stock", cache, func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Authorization")))
		w.Header().Set("Content-Type", archiveMediaType)
		_, _ = w.Write(archiveOf(t, tar.Header{Name: "p_aux"}))
	})
	must(t, c.host(sealing("b")).move(t, cache))
	equal(t, []string{"GET /remote/cache/s-t01000-1?path=stock&send=manifest Bearer test", "DELETE /remote/cache/s-t01000-1?identity=&keep=b&reason=it+has+moved&survivor=cache+on+path+b Bearer test"}, requests)
	c.wantDisk("b/cache/s-t01000-1/p_aux=")
}

func TestBadTransferIsNeverUsed(t *testing.T) {
	whole := func(headers ...tar.Header) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archiveOf(t, headers...)) }
	}
	var many []tar.Header
	for i := range maxArchiveEntries + 1 {
		many = append(many, tar.Header{Name: fmt.Sprint(i)})
	}
	for name, test := range map[string]struct {
		file  storiface.SectorFileType
		serve http.HandlerFunc
		want  string
	}{
		"short file": {sealed, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "2048") }, "unexpected EOF"},
		"no length": {sealed, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Transfer-Encoding", "identity")
			w.(http.Flusher).Flush()
		}, "has no length"},
		"endless file": {sealed, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, 65*mib))
		}, "above the limit"},
		"web page": {sealed, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/html") }, `of type "text/html"`},
		"redirect": {sealed, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/other", http.StatusFound) }, "302"},
		"damaged": {cache, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", checksumField)
			whole(tar.Header{Name: "p_aux"})(w, r)
			w.Header().Set(checksumField, "wrong")
		}, "checksum"},
		"sender fails between entries": {cache, func(w http.ResponseWriter, r *http.Request) {
			whole(tar.Header{Name: "p_aux"})(w, r)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, "unexpected EOF"},
		"short entry":   {cache, whole(tar.Header{Name: "p_aux", Size: 64}), "unexpected EOF"},
		"huge entry":    {cache, whole(tar.Header{Name: "p_aux", Size: 1 << 32}), "above the limit"},
		"many entries":  {cache, whole(many...), "more than 256 entries"},
		"parent entry":  {cache, whole(tar.Header{Name: "../p_aux"}), "bare name"},
		"link entry":    {cache, whole(tar.Header{Name: "p_aux", Typeflag: tar.TypeSymlink, Linkname: ".."}), "bare name"},
		"doubled entry": {cache, whole(tar.Header{Name: "p_aux"}, tar.Header{Name: "p_aux"}), "file exists"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.peer("a", test.file, func(w http.ResponseWriter, r *http.Request) {
				equal(t, http.MethodGet, r.Method)
				w.Header().Set("Content-Type", map[storiface.SectorFileType]string{sealed: fileMediaType, cache: archiveMediaType}[test.file])
				test.serve(w, r)
			})
			wantError(t, c.host(sealing("b")).move(t, test.file), test.want)
			c.wantDisk()
			c.wantCopies(test.file, "a*")
		})
	}
}

func TestOpenRange(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.host(sealing("a"))
	c.host(sealing("b"))
	c.put("a", unsealed, "stale data", false)
	c.put("b", unsealed, "0123456789", true)
	url := c.urlOf(unsealed)
	reader, err := c.peers().OpenRange(ctx, url, 2, 5)
	must(t, err)
	defer reader.Close()
	got, err := io.ReadAll(reader)
	must(t, err)
	equal(t, "23456", string(got))

	_, err = c.peers().OpenRange(ctx, url, 8, 5)
	wantError(t, err, "instead of bytes 8-12")
	_, err = c.peers().OpenRange(ctx, url, -1, 5)
	wantError(t, err, "not a range")
}

// urlOf gives that of the sector's current copy of a file.
func (c *cluster) urlOf(fileType storiface.SectorFileType) string {
	copies, err := c.peers().Copies(c.Context(), sectorfile.ID{Sector: sector, Type: fileType})
	must(c.T, err)
	return transfer.CurrentCopies(copies)[0].URLs[0]
}

func TestDamagedRangeFailsAnExactRead(t *testing.T) {
	c := newCluster(t)
	c.peer("a", unsealed, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", checksumField)
		w.Header().Set("Content-Range", "bytes 0-3/4")
		w.WriteHeader(http.StatusPartialContent)
		_, _ = io.WriteString(w, "data")
		w.Header().Set(checksumField, "wrong")
	})
	reader, err := c.peers().OpenRange(t.Context(), c.urlOf(unsealed), 0, 4)
	must(t, err)
	defer reader.Close()
	_, err = io.ReadFull(reader, make([]byte, 4))
	wantError(t, err, "checksum")
}
