package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A starter calls one of a worker's asynchronous methods.
type starter = func(context.Context, *api.Worker) (storiface.CallID, error)

// maxSNARKInputs is low because each takes 200 MB at 32GiB, and under a second to send.
const maxSNARKInputs = 2

func (p *Pipeline) startCall(ctx context.Context, r sector.StartCall) (a sector.Answer, release func()) {
	if r.Task.MakesSNARK() {
		if a.Err = p.snarkInputs.Acquire(ctx, 1); a.Err != nil {
			return a, nil
		}
		defer p.snarkInputs.Release(1)
	}
	var start starter
	if r.Task == storiface.TTAddPiece {
		start, release, a.Err = p.addPieceStarter(ctx, r)
	} else {
		start, a.Err = p.starterFor(r, nil)
	}
	if a.Err == nil {
		var id storiface.CallID
		id, a.MayHaveStarted, a.Err = p.Workers.Start(ctx, r.Session, r.Key, start)
		a.Call = id.ID
	}
	return a, release
}

// starterFor calls the method that the table of tasks names, with the parameters that it names.
func (p *Pipeline) starterFor(r sector.StartCall, data io.Reader) (starter, error) {
	traits := r.Task.Traits()
	if traits.Transfer {
		return p.transferFor(r), nil
	}
	values := make([]any, len(traits.Params))
	for i, name := range traits.Params {
		var err error
		values[i], err = p.argument(name, r, data)
		if err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
		method, arguments := reflect.ValueOf(w).Elem().FieldByName(traits.Method), []reflect.Value{reflect.ValueOf(ctx)}
		for i, value := range values {
			arguments = append(arguments, reflect.ValueOf(value).Convert(method.Type().In(i+1)))
		}
		results := method.Call(arguments)
		err, _ := results[1].Interface().(error)
		return results[0].Interface().(storiface.CallID), err
	}, nil
}

func (p *Pipeline) transferFor(r sector.StartCall) starter {
	ref := p.ref(r.Record)
	return func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
		switch {
		case r.Task == storiface.TTDownloadSector:
			return w.DownloadSectorData(ctx, ref, false, r.Record.Download)
		case r.Mode != "":
			return w.Fetch(ctx, ref, r.Files, r.Kind, r.Mode)
		}
		return w.MoveStorage(ctx, ref, r.Files)
	}
}

// argument gives a parameter of the table of tasks. The pieces and commitments are those of the sector's update, if it has one.
func (p *Pipeline) argument(name string, r sector.StartCall, data io.Reader) (any, error) {
	record := r.Record
	pieces, _ := record.Content()
	switch name {
	case "sector":
		return p.ref(record), nil
	case "ticket":
		return record.Ticket, nil
	case "seed":
		return record.Seed, nil
	case "pieces":
		return sector.PieceInfos(pieces), nil
	case "cids":
		return latestCids(record), nil
	case "commD":
		return latestCids(record).Unsealed, nil
	case "commR":
		return latestCids(record).Sealed, nil
	case "sectorKey":
		return cidsOf("", record.CommR).Sealed, nil

	case "existing":
		return sizesOf(pieces[:r.Piece]), nil
	case "pieceSize":
		return pieces[r.Piece].Size.Unpadded(), nil
	case "data":
		return data, nil

	// The pipeline unseals and releases whole files only.
	case "rangeOffset":
		return uint64(0), nil
	case "rangeSize":
		return abi.PaddedPieceSize(p.SectorSize).Unpadded(), nil
	case "keep":
		return []storiface.Range(nil), nil

	case "input":
		if r.Task.MakesSNARK() {
			return p.staging.readVanilla(record)
		}
		return record.PreCommit1, nil
	case "proofs":
		return p.readPartitions(record)
	}
	return nil, fmt.Errorf("%s has a parameter %q that the miner does not know", r.Task.Short(), name)
}

func (p *Pipeline) readPartitions(record *sector.Record) (proofs [][]byte, _ error) {
	encoded, err := p.staging.readVanilla(record)
	if err == nil && json.Unmarshal(encoded, &proofs) != nil {
		err = sector.ErrNoVanilla
	}
	return proofs, err
}

func sizesOf(pieces []sector.Piece) (sizes []abi.UnpaddedPieceSize) {
	for _, p := range pieces {
		sizes = append(sizes, p.Size.Unpadded())
	}
	return sizes
}
