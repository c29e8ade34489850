package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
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

// Remove deletes every declared copy of a sector's files, except those on the
// paths to keep. A copy that cannot be deleted is named in the error and stops
// being primary, so that it cannot pass for a later one; the rest are still removed.
func (p Peers) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, keep ...storiface.PathID) error {
	if err := checkTypes(types); err != nil {
		return err
	}
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, p.remove(ctx, sectorFile{sector, fileType}, keep))
	}
	return joinErrors(errs...)
}

// RemoveCopies deletes the copies that are not primary, of those files that have a primary one.
func (p Peers) RemoveCopies(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType) error {
	errs := []error{checkTypes(types)}
	for _, fileType := range types.Each() {
		file := sectorFile{sector, fileType}
		copies, err := p.copies(ctx, file)
		if primaries := current(copies); len(primaries) < len(copies) {
			err = p.removeListed(ctx, file, copies, pathIDs(primaries))
		}
		errs = append(errs, err)
	}
	return joinErrors(errs...)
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

func (p Peers) remove(ctx context.Context, file sectorFile, keep []storiface.PathID) error {
	copies, err := p.copies(ctx, file)
	if err != nil {
		return err
	}
	return p.removeListed(ctx, file, copies, keep)
}

func (p Peers) removeListed(ctx context.Context, file sectorFile, copies []storiface.SectorStorageInfo, keep []storiface.PathID) error {
	// One request clears all of a host's paths, and a stock host fails a second.
	answers, query := map[string]error{}, strings.TrimSuffix("?"+keepQuery(keep).Encode(), "?")
	askOnce := func(url string) error {
		if _, asked := answers[url]; !asked {
			answers[url] = p.delete(ctx, url+query)
		}
		return answers[url]
	}
	var errs []error
	for _, c := range copies {
		if slices.Contains(keep, c.ID) {
			continue
		}
		if err := tryEach(ctx, c.URLs, askOnce); err != nil {
			errs = append(errs, fmt.Errorf("%s stays on path %s: %w", file, c.ID, err), p.demote(ctx, file, c.ID))
		} else {
			// The host has done this itself, unless it no longer has the path.
			errs = append(errs, p.Index.StorageDropSector(ctx, c.ID, file.sector, file.fileType))
		}
	}
	return joinErrors(errs...)
}

// RemoveAt deletes a sector's files from one path, whether or not they are declared.
func (p Peers) RemoveAt(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType) error {
	path, err := p.Index.StorageInfo(ctx, id)
	if err != nil {
		return err
	}
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, p.removeFrom(ctx, path, sectorFile{sector, fileType}))
	}
	return joinErrors(errs...)
}

// removeFrom may reach any host that mounts the path, whatever else that has. Ours
// go by the path's name. A stock one deletes all that the index lists, unless it is kept.
func (p Peers) removeFrom(ctx context.Context, path storiface.StorageInfo, file sectorFile) error {
	copies, err := p.copies(ctx, file)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(pathIDs(copies), func(id storiface.PathID) bool { return id == path.ID })
	return tryEach(ctx, sourcesOn(path, file), func(s source) error { return p.delete(ctx, s.url(keepQuery(others))) })
}

// demote takes two calls, since a declaration can only raise a copy to primary.
func (p Peers) demote(ctx context.Context, file sectorFile, id storiface.PathID) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	copies, err := p.copies(ctx, file)
	if !slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == id && c.Primary }) {
		return err
	}
	if err := p.Index.StorageDropSector(ctx, id, file.sector, file.fileType); err != nil {
		return err
	}
	return p.Index.StorageDeclareSector(ctx, id, file.sector, file.fileType, false)
}

func keepQuery(keep []storiface.PathID) url.Values {
	ids := make([]string, len(keep))
	for i, id := range keep {
		ids[i] = string(id)
	}
	query := url.Values{}
	if len(ids) > 0 {
		query.Set("keep", strings.Join(ids, "."))
	}
	return query
}

func (p Peers) delete(ctx context.Context, url string) error {
	reply, err := p.request(ctx, http.MethodDelete, url, "")
	if err != nil {
		return err
	}
	return reply.Close()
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
