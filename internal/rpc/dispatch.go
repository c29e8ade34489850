package rpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/filecoin-project/go-jsonrpc"
	"github.com/gorilla/websocket"
)

// A dispatcher serves Route. It holds each message to the limits, and hands it to go-jsonrpc.
type dispatcher struct {
	methods *jsonrpc.RPCServer
	verify  Verifier
	// limits has the largest call of each role that may not send maxMessage.
	limits map[Role]int
	intake intake
	// anonymous counts the websockets without a token.
	anonymous atomic.Int32
}

func newDispatcher(table any, streams *streams, verify Verifier) *dispatcher {
	codes := jsonrpc.NewErrors()
	codes.Register(codeInvalidParams, new(paramsError))
	// Each method is a receiver of its own, registered under its full name.
	methods := jsonrpc.NewServer(jsonrpc.WithMaxRequestSize(maxMessage), jsonrpc.WithServerErrors(codes),
		jsonrpc.WithServerMethodNameFormatter(func(fullName, _ string) string { return fullName }))
	for _, m := range MethodsOf(table) {
		if !m.Func.IsNil() {
			methods.Register(namespace+m.Name, &handler{m, streams})
		}
	}
	return &dispatcher{methods: methods, verify: verify, limits: map[Role]int{RoleAnyone: maxAnonymousMessage}, intake: newIntake()}
}

func (d *dispatcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	limit := cmp.Or(d.limits[Caller(r.Context())], maxMessage)
	if websocket.IsWebSocketUpgrade(r) {
		d.serveSocket(w, r, limit)
	} else {
		d.servePost(w, r, limit)
	}
}

func (d *dispatcher) servePost(w http.ResponseWriter, r *http.Request, limit int) {
	body := io.Reader(r.Body)
	if r.ContentLength > int64(limit) {
		body = io.LimitReader(body, 2*maxName) // enough to find the ID for the refusal
	}
	message, release, err := d.intake.read(r.Context(), body, limit, http.NewResponseController(w).SetReadDeadline)
	defer release()
	if err != nil {
		WriteError(w, http.StatusBadRequest, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	o := outlineOf(message)
	if err := o.check(max(len(message), int(r.ContentLength)), limit); err != nil {
		// Stock clients read the reason with this status, and not with 413.
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(refusalOf(o, err)) // the caller may have gone
		return
	}
	d.run(r.Context(), o, message, w)
}

type paramsKey struct{}

// run passes a call's parameters around go-jsonrpc, which would scan and copy them three times.
func (d *dispatcher) run(ctx context.Context, o outline, message []byte, reply io.Writer) {
	if o.paramsEnd > 0 {
		params := o.params
		message = slices.Concat(message[:o.paramsStart], []byte("null"), message[o.paramsEnd:])
		ctx = context.WithValue(ctx, paramsKey{}, &params)
	}
	d.methods.HandleRequest(ctx, bytes.NewReader(message), reply)
}

// refusalOf is the reply to a call that was not run.
func refusalOf(call outline, reason error) []byte {
	var id json.RawMessage
	if len(call.id) <= maxName && json.Valid(call.id) {
		id = call.id
	}
	reply, _ := json.Marshal(map[string]any{ // every part is valid
		"jsonrpc": "2.0", "id": id, "error": jsonrpc.JSONRPCError{Code: codeInvalidRequest, Message: reason.Error()},
	})
	return reply
}
