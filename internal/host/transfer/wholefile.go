package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	fileMediaType    = "application/octet-stream"
	archiveMediaType = "application/x-tar"
	// downloadSlack covers the files whose size does not follow a small sector's.
	downloadSlack = 64 << 20
)

// downloadLimit is far above any real file, and keeps a faulty peer from filling the disk.
func downloadLimit(fileType storiface.SectorFileType, size abi.SectorSize) int64 {
	return 2*fileType.Space(size, storiface.PathSealing) + downloadSlack
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is above the limit of %s", units.Bytes(limit))
}

// save writes a whole file, as a stock host or a web server sends it, in place of target.
func (p Peers) save(ctx context.Context, body *reply, file sectorfile.ID, limit int64, target string, allowed func(entry string) bool) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if file.IsDir() {
		if err := os.Mkdir(target, 0o755); err != nil {
			return err
		}
	}
	return p.unpack(ctx, body, file, limit, func(name string, _ int64, content io.Reader) error {
		switch {
		case !file.IsDir() || allowed(name):
			return WriteNew(filepath.Join(target, name), content)
		case sectorfile.IsLitter(name):
			return nil
		}
		return fmt.Errorf("the archive's entry %.100q is not a file of a sector's cache", name)
	})
}

// unpack passes each entry of a whole file to use.
func (p Peers) unpack(ctx context.Context, body *reply, file sectorfile.ID, limit int64, use entryReader) error {
	response := body.response
	if response.ContentLength < 0 && !slices.Contains(response.TransferEncoding, "chunked") {
		return errors.New("the reply has no length, so a cut could not be told from its end")
	}
	want := fileMediaType
	if file.IsDir() {
		want = archiveMediaType
	}
	if got := body.mediaType(); got != want {
		return fmt.Errorf("the reply is of type %q, not %s", got, want)
	}
	if response.ContentLength > limit {
		return tooLarge(limit)
	}

	resuming := &resumingBody{peers: p, ctx: ctx, first: response, current: body}
	defer func() { _ = resuming.current.Close() }()
	limited := &io.LimitedReader{R: resuming, N: limit + 1}
	var err error
	if file.IsDir() {
		err = readArchive(limited, limit, use)
	} else {
		err = use("", response.ContentLength, limited)
	}
	if limited.N == 0 {
		return tooLarge(limit)
	}
	return err
}

// A resumingBody asks for the rest of a reply that is cut, provided that the
// server can vouch that the file is still the same.
type resumingBody struct {
	peers   Peers
	ctx     context.Context
	first   *http.Response
	current *reply
	offset  int64
	retry   retrier
}

func (b *resumingBody) Read(buffer []byte) (int, error) {
	n, err := b.current.Read(buffer)
	b.offset += int64(n)
	for isPeerFault(err) && b.offset < b.first.ContentLength && Validator(b.first) != "" && b.retry.shouldRetry(b.ctx, b.offset) {
		err = b.reopen()
	}
	return n, err
}

func (b *resumingBody) reopen() error {
	version, peers := Validator(b.first), b.peers
	peers.Header, peers.HeaderFor = b.first.Request.Header.Clone(), nil
	peers.Header.Set("If-Range", version)
	rest, err := peers.request(b.ctx, http.MethodGet, b.first.Request.URL.String(), fmt.Sprintf("%d-%d", b.offset, b.first.ContentLength-1))
	if errors.Is(err, errWrongRange) {
		return fmt.Errorf("%w, or cannot be resumed: %w", errChanged, err)
	} else if err != nil {
		return err
	}
	_ = b.current.Close() // it has failed already
	b.current = rest
	if Validator(rest.response) != version {
		return errChanged
	}
	return nil
}

// Validator returns the ETag or time of modification that tells this version of a file from any other, or nothing.
func Validator(response *http.Response) string {
	if tag := response.Header.Get("ETag"); strings.HasPrefix(tag, `"`) {
		return tag
	}
	// Times are in seconds, so a file that has just changed could do so again unseen.
	modified, modifiedErr := http.ParseTime(response.Header.Get("Last-Modified"))
	now, nowErr := http.ParseTime(response.Header.Get("Date"))
	if modifiedErr != nil || nowErr != nil || now.Sub(modified) <= time.Second {
		return ""
	}
	return response.Header.Get("Last-Modified")
}
