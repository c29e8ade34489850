package worker

import (
	"context"
	"reflect"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

func TestEveryTaskHasAHandlerThatFitsItsParams(t *testing.T) {
	var handlers api.Worker
	serveTasks(&handlers, nil)
	new(worker).servePoSt(&handlers)
	new(journal.Runner).ServeTransfers(&handlers, nil, nil)
	fields := requestFields(new(child.Request))
	for _, task := range storiface.Tasks() {
		handler := reflect.ValueOf(handlers).FieldByName(task.Method)
		if !handler.IsValid() || handler.IsNil() {
			t.Errorf("%s: nothing serves the method %q", task.Type, task.Method)
			continue
		}
		if count := handler.Type().NumIn() - 1; task.Params != nil && count != len(task.Params) {
			t.Errorf("%s has %d parameters, and the table names %d", task.Method, count, len(task.Params))
			continue
		}
		for i, name := range task.Params {
			if field, ok := fields[name]; !ok || !handler.Type().In(i+1).ConvertibleTo(reflect.TypeOf(field).Elem()) {
				t.Errorf("%s: a request has no field for %q of type %s", task.Method, name, handler.Type().In(i+1))
			}
		}
	}
}

// These are the methods whose parameters could be swapped without a clash of types.
func TestArgumentsOfOneTypeKeepTheirPlaces(t *testing.T) {
	var handlers api.Worker
	var got child.Request
	serveTasks(&handlers, func(_ context.Context, request child.Request) (storiface.CallID, error) {
		got = request
		return storiface.CallID{}, nil
	})
	expect := func(want child.Request) func(storiface.CallID, error) {
		return func(_ storiface.CallID, err error) {
			t.Helper()
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v and %v, want %+v", got, err, want)
			}
		}
	}
	ctx, sector := t.Context(), storiface.SectorRef{ProofType: 5}
	key, commR, commD := cid.NewCidV1(1, []byte{0, 0}), cid.NewCidV1(2, []byte{0, 0}), cid.NewCidV1(3, []byte{0, 0})
	cids, ticket, seed := storiface.SectorCids{Sealed: commR, Unsealed: commD}, []byte("ticket"), []byte("seed")

	expect(child.Request{Task: storiface.TTCommit1, Sector: sector, Ticket: ticket, Seed: seed, Cids: cids})(
		handlers.SealCommit1(ctx, sector, ticket, seed, nil, cids))
	expect(child.Request{Task: storiface.TTProveReplicaUpdate1, Sector: sector, SectorKey: key, Cids: cids})(
		handlers.ProveReplicaUpdate1(ctx, sector, key, commR, commD))
	expect(child.Request{Task: storiface.TTProveReplicaUpdate2, Sector: sector, SectorKey: key, Cids: cids, Proofs: [][]byte{seed}})(
		handlers.ProveReplicaUpdate2(ctx, sector, key, commR, commD, [][]byte{seed}))
	expect(child.Request{
		Task: storiface.TTUnseal, Sector: sector, Range: storiface.Range{Offset: 127, Size: 254}, Ticket: ticket, Cids: storiface.SectorCids{Unsealed: commD},
	})(handlers.UnsealPiece(ctx, sector, 127, 254, ticket, commD))
}

// A file that is moved where it should be copied leaves long-term storage while its sector is being proven.
func TestTasksMoveOnlyFilesThatAreNotStored(t *testing.T) {
	const unsealed, cache = storiface.FTUnsealed, storiface.FTCache
	for task, want := range map[storiface.TaskType]paths.Needs{
		storiface.TTAddPiece:              {Create: unsealed},
		storiface.TTPreCommit1:            {Copy: unsealed, Create: replicaFiles},
		storiface.TTPreCommit2:            {Move: replicaFiles, Change: replicaFiles, Grow: cache},
		storiface.TTCommit1:               {Move: replicaFiles},
		storiface.TTCommit2:               {},
		storiface.TTFinalize:              {Move: cache, Trim: cache},
		storiface.TTReplicaUpdate:         {Copy: unsealed | replicaFiles, Create: updateFiles},
		storiface.TTProveReplicaUpdate1:   {Copy: replicaFiles | updateFiles},
		storiface.TTFinalizeReplicaUpdate: {Copy: cache, Move: storiface.FTUpdateCache, Trim: storiface.FTUpdateCache},
		storiface.TTRegenSectorKey:        {Copy: unsealed | storiface.FTUpdate | cache, Create: storiface.FTSealed, Scratch: true},
	} {
		if got := computationOf(child.Request{Task: task}).needs; got != want {
			t.Errorf("%s: got %+v, want %+v", task.Short(), got, want)
		}
	}
}
