package paths

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

func TestSizeAndChecksum(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"), sealing("b"))
	content := strings.Repeat("x", blockSize+1)
	c.put("a", sealed|cache, content, true)
	c.put("b", sealed|cache, content[1:]+"y", false)
	write(t, filepath.Join(sectorfile.ID{Sector: sector, Type: cache}.In(c.dirs["a"]), "t_aux"), "")
	c.peer("stock", none, func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery, r.Header = "", nil
		h.Handler().ServeHTTP(w, r)
	})
	look := func(id storiface.PathID, fileType storiface.SectorFileType) (int64, string) {
		size, sizeErr := c.peers().Size(ctx, id, sector, fileType)
		sum, err := c.peers().Checksum(ctx, id, sector, fileType)
		must(t, oneline.Join(sizeErr, err))
		return size, sum
	}
	// The miner stores checksums, so these may never change.
	for fileType, want := range map[storiface.SectorFileType]string{sealed: "3f14f5e120945f06b0c803fdb30117f8", cache: "e4e8b428c8a19bb041b2585b0f2a1a05"} {
		size, sum := look("a", fileType)
		equal(t, blockSize+1, size)
		equal(t, want, sum)
		size, sum = look("stock", fileType)
		equal(t, map[bool]int64{false: blockSize + 1, true: unknownSize}[fileType == cache], size)
		equal(t, want, sum)
		_, sum = look("b", fileType)
		equal(t, false, sum == want)
	}
	_, err := c.peers().Size(ctx, "a", sector, unsealed)
	equal(t, unsealed, transfer.Missing(err))
}
