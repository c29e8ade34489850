package pipeline

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// These are the methods that workers call, and the miner's own paths.

// maxWarningLength bounds what a worker can put into the database.
const maxWarningLength = 1 << 10

// Declare stands in front of the index's StorageDeclareSector.
func (p *Pipeline) Declare(ctx context.Context, path storiface.PathID, id abi.SectorID, files storiface.SectorFileType, primary bool) error {
	if err := cmp.Or(sectorfile.CheckTypes(files), p.Index.CheckRoom()); err != nil {
		return err
	}
	return p.command(ctx, id, sector.Declare{Path: path, Files: files, Primary: primary}).Err
}

// Drop stands in front of the index's StorageDropSector.
func (p *Pipeline) Drop(ctx context.Context, path storiface.PathID, id abi.SectorID, files storiface.SectorFileType) error {
	if err := sectorfile.CheckTypes(files); err != nil {
		return err
	}
	return p.command(ctx, id, sector.Drop{Path: path, Files: files}).Err
}

// CallState tells a host what a call may still do to files. It cannot speak for another miner's.
func (p *Pipeline) CallState(ctx context.Context, call storiface.CallID) (api.CallState, error) {
	reply := p.command(ctx, call.Sector, sector.AskCall{Call: call.ID})
	return api.CallState(reply.Call), reply.Err
}

// Wanted reports whether a call's result would count.
func (p *Pipeline) Wanted(ctx context.Context, call storiface.CallID) (bool, error) {
	if _, ok := p.dataCidTask(ctx, call); ok {
		return true, nil
	}
	state, err := p.CallState(ctx, call)
	return state == api.CallWanted, err
}

// dataCidTask finds the task of a call that has no sector.
func (p *Pipeline) dataCidTask(ctx context.Context, call storiface.CallID) (task uuid.UUID, ok bool) {
	if call.Sector == (abi.SectorID{}) {
		task = p.Workers.DataCidTask(ctx, call)
	}
	return task, task != uuid.Nil
}

// NoteWarning keeps a call's warning until its result comes.
func (p *Pipeline) NoteWarning(ctx context.Context, call storiface.CallID, warning string) error {
	return p.command(ctx, call.Sector, sector.Note{Call: call.ID, Warning: units.Clip(warning, maxWarningLength)}).Err
}

// NoteChecksums keeps a call's checksums until its result comes.
func (p *Pipeline) NoteChecksums(ctx context.Context, call storiface.CallID, sums map[storiface.SectorFileType]string) error {
	return p.command(ctx, call.Sector, sector.Note{Call: call.ID, Checksums: sums}).Err
}

// Returns gives the handlers by which workers hand back results.
func (p *Pipeline) Returns() api.Returns { return journal.Receive(p.deliver) }

func (p *Pipeline) deliver(ctx context.Context, call storiface.CallID, result journal.Result) (err error) {
	if call.Sector == (abi.SectorID{}) {
		return p.Workers.DeliverDataCid(ctx, call, result)
	}
	output := result.Output
	if len(result.Vanilla) > 0 {
		output, err = json.Marshal(result.Vanilla)
		if err != nil {
			return err
		}
	}
	order := sector.Deliver{Call: call.ID, Failure: p.blameRelay(call.Sector.Number, result.Failure), Piece: result.Piece, Cids: result.Cids, OutputSize: len(output)}
	if len(output) <= sector.MaxOutput {
		order.Output = output
	}
	// Checking a result goes on if its worker hangs up, or one that takes long would never be taken.
	return p.exchange(p.lifetime, output, func(id sector.CommandID) sector.Event {
		return sector.Command{ID: id, Sector: call.Sector, Order: order}
	}).Err
}
