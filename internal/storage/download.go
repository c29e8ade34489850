package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	fileMediaType    = "application/octet-stream"
	archiveMediaType = "application/x-tar"
	copyBufferSize   = 1 << 20
	// downloadSlack covers the files whose size does not follow a small sector's.
	downloadSlack = 64 << 20
)

// downloadLimit is far above any real file, and keeps a faulty peer from filling the disk.
func downloadLimit(fileType storiface.SectorFileType, size abi.SectorSize) int64 {
	return 2*fileType.Space(size, storiface.PathSealing) + downloadSlack
}

// download writes a peer's file to target, which is whole only if it succeeds.
func (p Peers) download(ctx context.Context, url string, file sectorFile, size abi.SectorSize, target string) error {
	body, err := p.request(ctx, http.MethodGet, url, "")
	if err != nil {
		return err
	}
	defer body.Close()
	if err := save(body, file, downloadLimit(file.fileType, size), target); err != nil {
		return fmt.Errorf("from %s: %w", url, err)
	}
	return nil
}

func save(body *reply, file sectorFile, limit int64, target string) error {
	response := body.response
	if response.ContentLength < 0 && !slices.Contains(response.TransferEncoding, "chunked") {
		return errors.New("the reply has no length, so a cut could not be told from its end")
	}
	want := fileMediaType
	if file.isDir() {
		want = archiveMediaType
	}
	if got, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); got != want {
		return fmt.Errorf("the reply is of type %q, not %s", got, want)
	}

	limited := &io.LimitedReader{R: body, N: limit + 1}
	var err error
	if file.isDir() {
		err = extractArchive(limited, target, limit)
	} else {
		err = writeFile(target, limited)
	}
	if limited.N == 0 {
		return tooLarge(limit)
	}
	return err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is above the limit of %s", units.Bytes(limit))
}

// writeFile refuses a name that exists.
func writeFile(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = copyInBulk(file, content)
	return joinErrors(err, file.Close())
}

// copyInBulk hides the shortcuts by which io.CopyBuffer would fall back to 32 KiB at a time.
func copyInBulk(to io.Writer, from io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBufferSize))
}
