package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// Until its sector is sealed, a piece's bytes are in one of three places: in staging if it came
// with `sectors seal` or `sectors update`, and else on the catalog's shelf or at a URL.

// OpenUpload opens the miner's own copy of a piece, if it has one.
func (p *Pipeline) OpenUpload(ctx context.Context, number abi.SectorNumber, placed sector.Piece) (file *os.File, err error) {
	if placed.Entry != 0 {
		file, err = p.Shelf.OpenUpload(ctx, placed.Entry)
	} else {
		file, err = p.staging.open(number, placed)
	}
	if err != nil {
		return nil, fmt.Errorf("the miner's copy of %q: %w", placed.Name, err)
	}
	return file, nil
}

// sourceOf has no URL unless the piece is fetched.
func (p *Pipeline) sourceOf(ctx context.Context, placed sector.Piece) (from storiface.PieceSource, err error) {
	if placed.Entry != 0 {
		from, err = p.Shelf.Source(ctx, placed.Entry)
	}
	return from, err
}

// openPadded streams a filler or an upload at its full size, with zeros after its file.
func (p *Pipeline) openPadded(ctx context.Context, number abi.SectorNumber, placed sector.Piece) (data io.Reader, closeData func(), err error) {
	zeros := piece.Zeros(int64(placed.Size.Unpadded()))
	if placed.Length == 0 {
		return zeros, func() {}, nil
	}
	file, err := p.OpenUpload(ctx, number, placed)
	if err != nil {
		return nil, nil, err
	}
	// A file that has shrunk then gives a wrong CID, which is held against the piece and not the worker.
	data = io.LimitReader(io.MultiReader(file, zeros), int64(placed.Size.Unpadded()))
	return data, func() { _ = file.Close() }, nil
}

// addPieceStarter has a worker of ours fetch a URL itself. Any other gets the bytes through the miner.
func (p *Pipeline) addPieceStarter(ctx context.Context, r sector.StartCall) (start starter, release func(), err error) {
	pieces := r.Record.PiecesToWrite()
	number, placed := r.Record.Number, pieces[r.Piece]
	from, err := p.sourceOf(ctx, placed)
	if err != nil {
		return nil, nil, err
	}
	if from.URL == "" {
		data, release, err := p.openPadded(ctx, number, placed)
		if err == nil {
			start, err = p.starterFor(r, data)
		}
		return start, release, err
	}
	relay, err := source.Open(from, placed.Size.Unpadded())
	if err != nil {
		return nil, nil, err
	}
	p.relays.Store(number, relay)
	release = func() {
		_ = relay.Close() // it never fails
		p.relays.CompareAndDelete(number, relay)
	}
	relayed, err := p.starterFor(r, relay)
	return func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
		id, err := w.AddPieceFrom(ctx, p.ref(r.Record), sizesOf(pieces[:r.Piece]), placed.Size.Unpadded(), from)
		if errors.Is(err, api.ErrUnsupported) {
			return relayed(ctx, w)
		}
		return id, err
	}, release, err
}

// blameRelay puts a source's failure in the place of a worker's, which has only seen its stream end.
func (p *Pipeline) blameRelay(number abi.SectorNumber, failure *storiface.CallError) *storiface.CallError {
	if relay, ok := p.relays.Load(number); ok && failure != nil {
		if cause, failed := errors.AsType[*storiface.CallError](relay.(*source.Reader).Failure()); failed {
			return cause
		}
	}
	return failure
}

func (p *Pipeline) checkUpload(ctx context.Context, r sector.CheckUpload) error {
	if r.Read {
		lane := p.lanes[sector.ForCleanUp]
		if err := lane.Acquire(ctx, 1); err != nil {
			return err
		}
		defer lane.Release(1)
	}
	for _, placed := range r.Record.PiecesToWrite() {
		if placed.Length == 0 {
			continue
		}
		from, err := p.sourceOf(ctx, placed)
		switch {
		case err != nil:
		case from.URL != "":
			err = checkSource(ctx, r, placed, from)
		default:
			err = p.checkCopy(ctx, r, placed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSource asks a URL only where a whole unsealed file may be at stake. It reads one byte, since the rest is not to pass through the miner.
func checkSource(ctx context.Context, r sector.CheckUpload, placed sector.Piece, from storiface.PieceSource) error {
	if r.Record.IsStored() && !r.Record.IsRebuilding() {
		return fmt.Errorf("the miner has no copy of %q", placed.Name)
	}
	if !r.Read || !r.Record.HasPassedAP() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	length, err := source.Length(ctx, from)
	if err == nil && length != placed.Length {
		err = fmt.Errorf("its URL now has %d bytes, not %d", length, placed.Length)
	}
	if err != nil {
		return sector.PieceError{Entry: placed.Entry, Err: err}
	}
	return nil
}

func (p *Pipeline) checkCopy(ctx context.Context, r sector.CheckUpload, placed sector.Piece) error {
	data, closeData, err := p.openPadded(ctx, r.Record.Number, placed)
	if err != nil {
		return err
	}
	defer closeData()
	if !r.Read {
		return nil
	}
	defer context.AfterFunc(ctx, closeData)() // which ends the reading
	info, err := piece.Commit(data, placed.Size.Unpadded())
	// An earlier release learned a piece's CID only from AP.
	if err != nil || !placed.CID.Defined() || info.PieceCID == placed.CID {
		return err
	}
	err = fmt.Errorf("the miner's copy of %q is damaged", placed.Name)
	if placed.Entry != 0 {
		return sector.PieceError{Entry: placed.Entry, Err: err}
	}
	return err
}
