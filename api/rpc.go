package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/filecoin-project/go-jsonrpc"
	"github.com/gorilla/websocket"
)

// An rpc serves /rpc/v0. It holds each message to the limits, and hands it to go-jsonrpc.
type rpc struct {
	methods *jsonrpc.RPCServer
	verify  Verifier
	// anonymous counts the websockets without a token.
	anonymous atomic.Int32
}

func newRPC(table any, streams *streams, verify Verifier) *rpc {
	codes := jsonrpc.NewErrors()
	codes.Register(codeInvalidParams, new(paramsError))
	// Each method is a receiver of its own, registered under its full name.
	methods := jsonrpc.NewServer(jsonrpc.WithMaxRequestSize(maxMessage), jsonrpc.WithServerErrors(codes),
		jsonrpc.WithServerMethodNameFormatter(func(fullName, _ string) string { return fullName }))
	for _, m := range methodsOf(table) {
		if !m.fn.IsNil() {
			methods.Register(namespace+m.name, &handler{m, streams})
		}
	}
	return &rpc{methods: methods, verify: verify}
}

func (p *rpc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	limit := maxMessage
	if Caller(r.Context()) == RoleAnyone {
		limit = maxAnonymousMessage
	}
	if websocket.IsWebSocketUpgrade(r) {
		p.serveSocket(w, r, limit)
	} else {
		p.servePost(w, r, limit)
	}
}

func (p *rpc) servePost(w http.ResponseWriter, r *http.Request, limit int) {
	body := io.Reader(r.Body)
	if r.ContentLength > int64(limit) {
		body = io.LimitReader(body, 2*maxName) // enough to find the ID for the refusal
	}
	message, err := readMessage(body, limit)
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
	p.methods.HandleRequest(r.Context(), bytes.NewReader(message), w)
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
