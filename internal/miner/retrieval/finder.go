// Package retrieval reads pieces back: from an upload that is still there, from an unsealed copy on any
// of the cluster's paths, or from one that lotus-miner stores. It has a sector unsealed where there is none.
//
// It takes no lock on a file, so that a slow reader cannot hold up a sector. A file that
// goes meanwhile cuts its readers off, who then ask for the rest.
package retrieval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// Sectors is the pipeline.
type Sectors interface {
	View(abi.SectorNumber) (*sector.View, error)
	Holding(cid.Cid) []*sector.View
	OpenUpload(context.Context, abi.SectorNumber, sector.Piece) (*os.File, error)
	Unseal(context.Context, abi.SectorNumber) (pending bool, err error)
	Watch(ctx context.Context, number abi.SectorNumber, revision uint64) (api.Sector, error)
	ExpectedFinish(context.Context, abi.SectorNumber) (time.Time, error)
}

// Catalog has the pieces that are in no sector yet.
type Catalog interface {
	// OpenWaiting gives neither a file nor an error for a piece that has yet to be fetched.
	OpenWaiting(context.Context, cid.Cid) (file *os.File, length int64, err error)
}

// Paths are the miner's own.
type Paths interface {
	OpenUnsealed(ctx context.Context, id abi.SectorID, sectorSize abi.SectorSize, offset, size abi.PaddedPieceSize) (*os.File, error)
}

// Hosts serve the files that an index lists.
type Hosts interface {
	FindUnsealed(ctx context.Context, sector storiface.SectorRef, offset, size abi.PaddedPieceSize) (url string, err error)
	OpenRange(ctx context.Context, url string, offset, length int64) (io.ReadCloser, error)
}

// Lotus is a lotus-miner, with its hosts.
type Lotus struct {
	Hosts
	Unseal func(ctx context.Context, sector storiface.SectorRef, ticket []byte, commD cid.Cid) error
}

// Config is what a Finder works with.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	Sectors    Sectors
	Catalog    Catalog
	Paths      Paths
	Cluster    Hosts
	// Lotus is nil for a miner that has no chain.
	Lotus *Lotus
}

// A Finder is safe for concurrent use.
type Finder struct {
	Config
	lifetime   context.Context
	goroutines sync.WaitGroup

	mu         sync.Mutex
	unsealings map[abi.SectorNumber]*unsealing
}

// New returns a finder that waits for unsealings until ctx ends.
func New(ctx context.Context, config Config) *Finder {
	return &Finder{Config: config, lifetime: ctx, unsealings: map[abi.SectorNumber]*unsealing{}}
}

// AwaitStop returns once the finder has stopped.
func (f *Finder) AwaitStop() { f.goroutines.Wait() }

// content is a piece's original bytes, wherever they are.
type content struct {
	length int64
	// open streams some of them, and reads no others.
	open  func(ctx context.Context, offset, length int64) (io.ReadCloser, error)
	close func()
}

// A notReadyError is about a piece that will be readable later.
type notReadyError struct {
	reason string
	// sealed, unless nil, is a sector whose unsealing would make it so.
	sealed *sector.View
}

func (e notReadyError) Error() string { return e.reason }

// open prefers any sector that has the piece at hand to one that would have to be unsealed.
func (f *Finder) open(ctx context.Context, wanted cid.Cid) (content, error) {
	var problem error
	for _, view := range f.Sectors.Holding(wanted) {
		for _, placed := range view.DataPieces() {
			if placed.CID != wanted {
				continue
			}
			found, err := f.openIn(ctx, view, placed)
			if err == nil {
				return found, nil
			}
			if notReady, ok := errors.AsType[notReadyError](problem); !ok || notReady.sealed == nil {
				problem = err
			}
		}
	}
	file, length, err := f.Catalog.OpenWaiting(ctx, wanted)
	if file != nil {
		return plainContent(file, length), nil
	}
	return content{}, cmp.Or(problem, err, error(notReadyError{reason: "it has not been fetched from its URL yet"}))
}

func (f *Finder) ref(view *sector.View) storiface.SectorRef {
	return storiface.SectorRef{ID: abi.SectorID{Miner: f.Actor, Number: view.Number}, ProofType: view.ProofType}
}

func (f *Finder) openIn(ctx context.Context, view *sector.View, placed sector.Piece) (content, error) {
	if !view.CanSpareUpload() {
		if file, err := f.Sectors.OpenUpload(ctx, view.Number, placed); err == nil {
			return plainContent(file, placed.Length), nil
		}
	}
	var places []Hosts
	if !view.IsWritingUnsealed() {
		if file, err := f.Paths.OpenUnsealed(ctx, f.ref(view).ID, f.SectorSize, placed.Offset, placed.Size); err == nil {
			return paddedContent(placed, plainContent(file, 0)), nil
		}
		places = append(places, f.Cluster)
	}
	atLotus := view.Chain != nil && view.Chain.Downloaded
	if atLotus && f.Lotus != nil {
		places = append(places, f.Lotus)
	}
	var outage error
	for _, hosts := range places {
		url, err := hosts.FindUnsealed(ctx, f.ref(view), placed.Offset, placed.Size)
		if err == nil {
			return paddedContent(placed, remoteContent(hosts, url)), nil
		}
		if !errors.Is(err, transfer.ErrAbsent) {
			outage = err
		}
	}
	switch {
	case outage != nil:
		return content{}, notReadyError{reason: fmt.Sprintf("the unsealed copy of sector %d cannot be read at present: %s", view.Number, outage)}
	case atLotus && f.Lotus == nil:
		return content{}, fmt.Errorf("lotus-miner stores sector %d, and %w", view.Number, sector.ErrNoChain)
	case !view.IsStored() || (view.Update != nil && !view.IsUpdated()):
		return content{}, notReadyError{reason: fmt.Sprintf("sector %d is in %s, and has no unsealed copy in reach yet", view.Number, view.State())}
	}
	return content{}, notReadyError{fmt.Sprintf("sector %d has no unsealed copy in reach: `miner sectors unseal %[1]d` makes one", view.Number), view}
}

func plainContent(file *os.File, length int64) content {
	return content{
		length: length,
		open: func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(file, offset, length)), nil
		},
		close: func() { _ = file.Close() }, // it was only read
	}
}

func remoteContent(hosts Hosts, url string) content {
	return content{
		open: func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
			return hosts.OpenRange(ctx, url, offset, length)
		},
		close: func() {},
	}
}

// paddedContent is one piece of an unsealed file.
func paddedContent(placed sector.Piece, unsealed content) content {
	return content{
		length: placed.Length,
		open: func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
			from, size := piece.PaddedRange(offset, length)
			blocks, err := unsealed.open(ctx, int64(placed.Offset)+from, size)
			if err != nil {
				return nil, err
			}
			return struct {
				io.Reader
				io.Closer
			}{piece.UnpadRange(blocks, offset, length), blocks}, nil
		},
		close: unsealed.close,
	}
}
