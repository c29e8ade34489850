package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// FindUnsealed returns the URL of an unsealed file that has all of a range. Lotus may keep
// only a part of one. The error matches ErrAbsent if the index and every host say that there is none.
func (p Peers) FindUnsealed(ctx context.Context, sector storiface.SectorRef, offset, size abi.PaddedPieceSize) (string, error) {
	copies, err := p.Copies(ctx, sectorfile.ID{Sector: sector.ID, Type: storiface.FTUnsealed})
	if err != nil {
		return "", err
	}
	problem := ErrAbsent
	for _, c := range CurrentCopies(copies) {
		for _, url := range c.URLs {
			answer, err := p.request(ctx, http.MethodGet, fmt.Sprintf("%s/%d/allocated/%d/%d", url, sector.ProofType, offset.Unpadded(), size.Unpadded()), "")
			if err == nil {
				return url, answer.Close()
			}
			if !errors.Is(err, ErrAbsent) && !errors.Is(err, errNoSuchRange) {
				problem = err
			}
		}
	}
	return "", problem
}

// OpenRange streams bytes of the file at a URL from the index, as they are on disk.
// A range that is cut short or corrupted ends with an error in place of its last bytes.
func (p Peers) OpenRange(ctx context.Context, url string, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 || length <= 0 || length > math.MaxInt64-offset {
		return nil, fmt.Errorf("%d bytes at offset %d are not a range", length, offset)
	}
	opened, err := p.request(ctx, http.MethodGet, url, fmt.Sprintf("%d-%d", offset, offset+length-1))
	if err != nil {
		return nil, err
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
