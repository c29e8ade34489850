package transfer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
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
	Transport http.RoundTripper
	// received, unless nil, counts the bytes of replies.
	Received *atomic.Int64
}

// Copies lists every copy of a file, in the order in which to try them: lowest
// weight first, as Lotus does.
func (p Peers) Copies(ctx context.Context, file sectorfile.ID) ([]storiface.SectorStorageInfo, error) {
	copies, err := p.Index.StorageFindSector(ctx, file.Sector, file.Type, 0, false)
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", file, err)
	}
	slices.SortStableFunc(copies, func(a, b storiface.SectorStorageInfo) int { return cmp.Compare(a.Weight, b.Weight) })
	return copies, nil
}

// CurrentCopies leaves out the copies that a primary one has made stale.
func CurrentCopies(copies []storiface.SectorStorageInfo) []storiface.SectorStorageInfo {
	primaries := slices.DeleteFunc(slices.Clone(copies), func(c storiface.SectorStorageInfo) bool { return !c.Primary })
	if len(primaries) > 0 {
		return primaries
	}
	return copies
}

// IsListed reports whether one of the copies is on a path.
func IsListed(copies []storiface.SectorStorageInfo, id storiface.PathID) bool {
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
	copies, err := p.Copies(ctx, sectorfile.ID{Sector: sector, Type: types})
	return len(copies) > 0, err
}
