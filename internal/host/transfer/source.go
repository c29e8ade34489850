package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// maxManifestSize has room for the most entries, with the longest names.
const maxManifestSize = 512 << 10

// A Source is one way to one copy of a file.
type Source struct {
	file sectorfile.ID
	path storiface.PathID
	// base is the /remote route of a host that has the path.
	base string
}

// SourcesOn gives the ways to the copy on a path: one for each host that serves the path.
func SourcesOn(path storiface.StorageInfo, file sectorfile.ID) []Source {
	sources := make([]Source, len(path.URLs))
	for i, base := range path.URLs {
		sources[i] = Source{file, path.ID, base}
	}
	return sources
}

func (s Source) url(query url.Values) string {
	query.Set("path", string(s.path))
	return s.file.URL(s.base) + "?" + query.Encode()
}

// requestManifest asks for a copy's manifest. A stock host answers with the whole file
// instead, and the caller must close that.
func (p Peers) requestManifest(ctx context.Context, s Source, limit int64) (m manifest, whole *reply, err error) {
	body, err := p.request(ctx, http.MethodGet, s.url(url.Values{"send": {SendManifest}}), "")
	if err != nil {
		return m, nil, err
	}
	if body.mediaType() != manifestMediaType {
		return m, body, nil
	}
	defer body.Close()
	m, err = readManifest(body, s.file, limit)
	return m, nil, err
}

func readManifest(from io.Reader, file sectorfile.ID, limit int64) (m manifest, err error) {
	text, err := ReadAtMost(from, maxManifestSize)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return m, fmt.Errorf("reading the manifest: %w", err)
	}
	return m, m.check(file, limit)
}

// stream asks for digests or blocks.
func (p Peers) stream(ctx context.Context, s Source, send string, m manifest, first, end int64) (*reply, error) {
	query := url.Values{"send": {send}, "version": {m.Version}, "first": {strconv.FormatInt(first, 10)}, "end": {strconv.FormatInt(end, 10)}}
	packed := send == SendBlocks && m.Packs
	if packed {
		query.Set("packed", "1")
	}
	stream, err := p.request(ctx, http.MethodGet, s.url(query), "")
	if err != nil {
		return nil, err
	}
	stream.packed = packed
	return stream, nil
}

// trySources stops at the first source that works. The file is missing if every
// path has said so.
func trySources(ctx context.Context, sources []Source, try func(Source) error) error {
	lacks := map[storiface.PathID]bool{}
	err := TryEach(ctx, sources, func(s Source) error {
		err := try(s)
		lacks[s.path] = lacks[s.path] || errors.Is(err, ErrAbsent)
		return err
	})
	for _, s := range sources {
		if err == nil || !lacks[s.path] {
			return err
		}
	}
	if err == nil {
		return errors.New("no daemon serves it")
	}
	return &MissingError{sources[0].file.Type, err}
}

// TryEach stops at the first choice that works, or when our own disk is full.
func TryEach[T any](ctx context.Context, choices []T, try func(T) error) error {
	errs := make([]error, len(choices))
	for i, choice := range choices {
		errs[i] = try(choice)
		if errs[i] == nil || sectorfile.IsFull(errs[i]) {
			return errs[i]
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return oneline.Join(errs...)
}
