//go:build ffi

package scale

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// A storagePath is one whose files a benchmark writes before its host starts.
type storagePath struct {
	id  storiface.PathID
	dir string
}

// newStoragePath makes a worker's repo that is a path too.
func newStoragePath(b *testing.B, config storiface.PathConfig) storagePath {
	config.ID, config.Weight = storiface.PathID(uuid.NewString()), paths.DefaultWeight
	p := storagePath{config.ID, b.TempDir()}
	must(b, paths.InitRepo(p.dir, &config))
	return p
}

// file names a sector's file, and makes the directory that it goes in.
func (p storagePath) file(b *testing.B, number abi.SectorNumber, fileType storiface.SectorFileType) string {
	dir := filepath.Join(p.dir, fileType.String())
	must(b, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, storiface.SectorName(abi.SectorID{Miner: 1000, Number: number}))
}

// downloads gives each request a new connection, as separate clients would have.
var downloads = &http.Transport{DisableKeepAlives: true}

// download copies a reply, which must have at least the given length.
func download(request *http.Request, to io.Writer, length int64) error {
	response, err := downloads.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status may have to do
		return fmt.Errorf("%s: %s: %s", request.URL, response.Status, reason)
	}
	// The struct hides io.Discard's ReadFrom, whose reads of 8 KiB would make the reader the bottleneck.
	copied, err := io.CopyBuffer(struct{ io.Writer }{to}, response.Body, make([]byte, 256<<10))
	if err == nil && copied < length {
		err = fmt.Errorf("%s gave %d bytes of %d", request.URL, copied, length)
	}
	return err
}

// atOnce runs some calls at the same time, and stops them all at the first error.
func atOnce(ctx context.Context, count int, call func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range count {
		group.Go(func() error { return call(ctx, i) })
	}
	return group.Wait()
}
