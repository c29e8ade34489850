package pipeline

import (
	"context"
	"fmt"
	"io"
	"slices"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// InReach reports whether a path's files can be read.
func (p *Pipeline) InReach(id storiface.PathID) bool { return p.views.inReach(id) }

// Record returns a sector's, also if it was removed. It is nil for a number that the miner does not know.
func (p *Pipeline) Record(number abi.SectorNumber) *sector.Record {
	if slot := p.views.slot(number); slot != nil {
		return slot.Load().Record
	}
	return nil
}

// Import stores a sealed sector whose files have been checked.
func (p *Pipeline) Import(ctx context.Context, record sector.Record) error {
	if p.Record(record.Number) != nil {
		return p.command(ctx, p.id(record.Number), sector.Import{Record: &record}).Err
	}
	numbers, err := p.reserve(sector.Reserve{Count: 1, First: &record.Number, Importing: true})
	if err != nil {
		return err
	}
	return p.storeAndStart(ctx, []sector.Record{record}, numbers, "")
}

// Identify has those copies of a sector's files count that were moved by hand, and match their checksums.
func (p *Pipeline) Identify(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), sector.Identify{}).Err
}

// Relocate ends a move of stored files.
func (p *Pipeline) Relocate(ctx context.Context, number abi.SectorNumber, move sector.Relocate) error {
	return p.command(ctx, p.id(number), move).Err
}

func (p *Pipeline) publish(ctx context.Context, id abi.SectorID, r sector.Publish) error {
	ctx, cancel := context.WithTimeout(ctx, transfer.StallLimit)
	defer cancel()
	host, err := p.HostOf(r.Path)
	if err != nil {
		return err
	}
	return host.StoredPublish(ctx, r.Path, id, r.Files)
}

// Rebuild begins to make a sector's replica again. It returns once the data, if there is any, is on the miner's disk.
func (p *Pipeline) Rebuild(ctx context.Context, number abi.SectorNumber, request api.RebuildRequest, data io.Reader) error {
	if err := p.command(ctx, p.id(number), sector.CheckRebuild{}).Err; err != nil {
		return err
	}
	proofs, err := p.Store.Proofs(ctx, number, number)
	if err != nil {
		return err
	}
	order := &sector.Rebuild{Proof: proofs[number], Force: request.Force}
	if len(request.Files) == 0 {
		return p.command(ctx, p.id(number), order).Err
	}
	order.Upload, err = p.uploadAgain(p.Record(number), request.Files, data)
	defer p.staging.discard(order.Upload)
	if err != nil {
		return err
	}
	// The upload must stay until the machine has taken it or refused it.
	if err := p.command(p.lifetime, p.id(number), order).Err; err != nil {
		return err
	}
	p.staging.acknowledge(number)
	return nil
}

// uploadAgain takes a sector's pieces in any order, and knows each by its CID.
func (p *Pipeline) uploadAgain(record *sector.Record, files []api.File, data io.Reader) (dir string, err error) {
	wanted := record.DataPieces()
	if len(files) != len(wanted) {
		return "", fmt.Errorf("the pieces of sector %d are %d, and the files %d: `miner sectors status %[1]d` lists them", record.Number, len(wanted), len(files))
	}
	// Until their CIDs are known, the files are kept under offsets beyond the sector's end.
	sent := make([]sector.Piece, len(files))
	for i, file := range files {
		sent[i] = sector.Piece{Name: file.Name, Length: file.Size, Size: piece.SizeFor(file.Size), Offset: abi.PaddedPieceSize(p.SectorSize) + abi.PaddedPieceSize(i)}
		if file.Size <= 0 || sent[i].Size > abi.PaddedPieceSize(p.SectorSize) {
			return "", fmt.Errorf("%q has %d bytes, and cannot be a piece of sector %d", file.Name, file.Size, record.Number)
		}
	}
	if dir, err = p.staging.upload(sent, files, data); err != nil {
		return dir, err
	}
	for _, got := range sent {
		at := slices.IndexFunc(wanted, func(want sector.Piece) bool {
			padded, err := commp.ZeroPadPieceCommitment(got.CID, got.Size.Unpadded(), want.Size.Unpadded())
			return err == nil && padded == want.CID
		})
		if at < 0 {
			return dir, fmt.Errorf("%q has the piece CID %s, which sector %d does not need: `miner sectors status %[3]d` lists its pieces", got.Name, got.CID, record.Number)
		}
		if err := p.staging.place(dir, got, wanted[at]); err != nil {
			return dir, err
		}
		wanted = slices.Delete(wanted, at, at+1)
	}
	return dir, nil
}
