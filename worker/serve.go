package worker

import (
	"context"
	"reflect"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// requestFields says where in a child's request each of the task table's Params goes.
func requestFields(r *child.Request) map[string]any {
	return map[string]any{
		"sector": &r.Sector, "ticket": &r.Ticket, "seed": &r.Seed, "pieces": &r.Pieces,
		"existing": &r.Existing, "pieceSize": &r.PieceSize, "data": &r.Data,
		"cids": &r.Cids, "commR": &r.Cids.Sealed, "commD": &r.Cids.Unsealed, "sectorKey": &r.SectorKey,
		"input": &r.Input, "proofs": &r.Proofs,
		"keep": &r.Keep, "rangeOffset": &r.Range.Offset, "rangeSize": &r.Range.Size,
	}
}

// serveTasks gives each task that has Params a handler, which turns the call into a request and passes it to start.
func serveTasks(handlers *api.Worker, start func(context.Context, child.Request) (storiface.CallID, error)) {
	for _, task := range storiface.Tasks() {
		if task.Params == nil {
			continue
		}
		handler := reflect.ValueOf(handlers).Elem().FieldByName(task.Method)
		handler.Set(reflect.MakeFunc(handler.Type(), func(args []reflect.Value) []reflect.Value {
			call, err := start(args[0].Interface().(context.Context), requestOf(task, args[1:]))
			return []reflect.Value{reflect.ValueOf(call), reflect.ValueOf(&err).Elem()}
		}))
	}
}

func requestOf(task storiface.TaskTraits, args []reflect.Value) child.Request {
	request := child.Request{Task: task.Type}
	fields := requestFields(&request)
	for i, name := range task.Params {
		field := reflect.ValueOf(fields[name]).Elem()
		field.Set(args[i].Convert(field.Type()))
	}
	return request
}

// startTask starts a call as the table describes its task. The cases are the tasks that depend on more than the table.
func (w *worker) startTask(ctx context.Context, request child.Request) (storiface.CallID, error) {
	c := computationOf(request)
	switch request.Task {
	case storiface.TTAddPiece:
		c.fitToPiece()
	case storiface.TTPreCommit2:
		c.request.ExternalPC2 = w.config.ExternalPC2
	case storiface.TTUnseal:
		c.findNeeds, c.dropsCopies = w.unsealNeeds, replicaFiles|updateFiles
	case storiface.TTFinalizeUnsealed:
		if len(request.Keep) == 0 {
			return w.deleteUnsealed(ctx, request.Sector)
		}
	}
	return w.start(ctx, c)
}

func computationOf(request child.Request) computation {
	files := request.Task.Files()
	needs := paths.Needs{Copy: files.Borrows, Create: files.Writes, Change: files.Changes, Grow: files.Grows, Trim: files.Trims, Scratch: files.Scratch}
	if reads := files.Reads &^ files.StockOnly; files.CopiesReads {
		needs.Copy |= reads
	} else {
		needs.Move = reads
	}
	return computation{
		request: request, needs: needs,
		supersedes: files.Supersedes, checksums: files.Completes, freesSpace: files.Trims != storiface.FTNone,
	}
}
