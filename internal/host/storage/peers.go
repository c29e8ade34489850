package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// Peers reaches sector files on any host, through the index and /remote.
type Peers struct {
	Index *api.Index
	// Header is sent with every request, and carries the token.
	Header http.Header
	// HeaderFor, if set, replaces Header for a caller whose token depends on the peer's host:port.
	HeaderFor func(host string) http.Header

	// transport, unless nil, stands in for the network.
	transport http.RoundTripper
	// received, unless nil, counts the bytes of replies.
	received *atomic.Int64
}

// copies lists every copy of a file, in the order in which to try them: lowest
// weight first, as Lotus does.
func (p Peers) copies(ctx context.Context, file sectorFile) ([]storiface.SectorStorageInfo, error) {
	copies, err := p.Index.StorageFindSector(ctx, file.sector, file.fileType, 0, false)
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", file, err)
	}
	slices.SortStableFunc(copies, func(a, b storiface.SectorStorageInfo) int { return cmp.Compare(a.Weight, b.Weight) })
	return copies, nil
}

// current leaves out the copies that a primary one has made stale.
func current(copies []storiface.SectorStorageInfo) []storiface.SectorStorageInfo {
	primaries := slices.DeleteFunc(slices.Clone(copies), func(c storiface.SectorStorageInfo) bool { return !c.Primary })
	if len(primaries) > 0 {
		return primaries
	}
	return copies
}

func isListed(copies []storiface.SectorStorageInfo, id storiface.PathID) bool {
	return slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == id })
}

func pathIDs(copies []storiface.SectorStorageInfo) []storiface.PathID {
	ids := make([]storiface.PathID, len(copies))
	for i, c := range copies {
		ids[i] = c.ID
	}
	return ids
}

// Has reports whether any path is declared to hold any of the files.
func (p Peers) Has(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType) (bool, error) {
	copies, err := p.copies(ctx, sectorFile{sector, types})
	return len(copies) > 0, err
}

// serves reports whether a host answers for a path just now.
func (p Peers) serves(ctx context.Context, host string, id storiface.PathID) bool {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	body, err := p.request(ctx, http.MethodGet, strings.TrimSuffix(host, "/")+"/stat/"+string(id), "")
	return err == nil && body.Close() == nil
}

// OpenRange streams bytes of a file as they are on disk. A range that is cut
// short or corrupted ends with an error in place of its last bytes.
func (p Peers) OpenRange(ctx context.Context, sector abi.SectorID, fileType storiface.SectorFileType, offset, length int64) (io.ReadCloser, error) {
	file := sectorFile{sector, fileType}
	if checkOneType(fileType) != nil || file.isDir() {
		return nil, fmt.Errorf("%s is not a single plain file", file)
	}
	if offset < 0 || length <= 0 || length > math.MaxInt64-offset {
		return nil, fmt.Errorf("%d bytes at offset %d are not a range", length, offset)
	}
	copies, err := p.copies(ctx, file)
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, c := range current(copies) {
		urls = append(urls, c.URLs...)
	}
	if len(urls) == 0 {
		return nil, fmt.Errorf("no attached path holds %s", file)
	}
	var opened *reply
	err = tryEach(ctx, urls, func(url string) (err error) {
		opened, err = p.request(ctx, http.MethodGet, url, fmt.Sprintf("%d-%d", offset, offset+length-1))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return &rangeReader{ReadCloser: opened, left: length}, nil
}

// A rangeReader holds back its last bytes until the stream has ended well, so
// that a caller who reads exactly the range still hears of a failure.
type rangeReader struct {
	io.ReadCloser
	left int64
}

func (r *rangeReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	r.left -= int64(n)
	if r.left == 0 && err == nil {
		var extra int64
		extra, err = io.CopyN(io.Discard, r.ReadCloser, 1)
		r.left -= extra
	}
	switch {
	case r.left < 0:
		return 0, errors.New("the peer sent more than the range")
	case errors.Is(err, io.EOF) && r.left > 0:
		return 0, io.ErrUnexpectedEOF
	case err != nil && !errors.Is(err, io.EOF):
		return 0, err
	}
	return n, err
}
