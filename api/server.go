package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/filecoin-project/go-jsonrpc"
	"github.com/gorilla/mux"
)

// A Verifier returns a token's permissions. If it cannot tell, its error wraps ErrUnreachable.
type Verifier func(ctx context.Context, token string) ([]Permission, error)

// A Server serves an API over websockets and POST, with its streams and any
// further routes, and checks every caller's token.
type Server struct {
	router *mux.Router
	verify Verifier
}

// NewServer serves the handlers in table. One that is nil does not exist.
func NewServer[Table Miner | Worker](table *Table, verify Verifier) *Server {
	s := &Server{router: mux.NewRouter(), verify: verify}
	streams := newStreams()
	known, anonymous := newRPC(table, streams, maxMessage), newRPC(table, streams, maxAnonymousMessage)
	s.router.Handle(rpcRoute, s.guard([]Role{RoleAnyone}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if callerOf(r.Context()) == RoleAnyone {
			anonymous.ServeHTTP(w, r)
			return
		}
		known.ServeHTTP(w, r)
	})))
	// Stock senders attach no token. A stream's random ID, sent in a call that had one, stands in.
	s.router.Handle(pushRoute+"{id}", streams).Methods(http.MethodHead, http.MethodPost)
	return s
}

func newRPC(table any, streams *streams, limit int64) *jsonrpc.RPCServer {
	codes := jsonrpc.NewErrors()
	codes.Register(codeInvalidParams, new(paramsError))
	// Each method is a receiver of its own, registered under its full name.
	rpc := jsonrpc.NewServer(jsonrpc.WithMaxRequestSize(limit), jsonrpc.WithServerErrors(codes),
		jsonrpc.WithServerMethodNameFormatter(func(fullName, _ string) string { return fullName }))
	for _, m := range methodsOf(table) {
		if !m.fn.IsNil() {
			rpc.Register(namespace+m.name, &handler{m, streams})
		}
	}
	return rpc
}

// Handle serves every path that starts with a gorilla/mux pattern, to admins and
// the given roles. A method may come first, as in "DELETE /remote/". Of several
// patterns that match, the earliest wins.
func (s *Server) Handle(pattern string, handler http.Handler, roles ...Role) {
	route := s.router.NewRoute()
	if method, prefix, ok := strings.Cut(pattern, " "); ok {
		route, pattern = route.Methods(method), prefix
	}
	route.PathPrefix(pattern).Handler(s.guard(roles, handler))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.router.ServeHTTP(w, r) }

// Serve answers until ctx ends. headerTimeout bounds the wait for a request's headers.
func (s *Server) Serve(ctx context.Context, listener net.Listener, headerTimeout time.Duration) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		// Websockets are out of Close's reach, and end with this context.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type callerKey struct{}

func callerOf(ctx context.Context) Role {
	if role, ok := ctx.Value(callerKey{}).(Role); ok {
		return role
	}
	return RoleAnyone
}

func (s *Server) guard(roles []Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.identify(r)
		if err == nil && !caller.mayActAs(roles) {
			err = errors.New("missing permission for this route")
		}
		switch {
		case errors.Is(err, ErrUnreachable):
			WriteError(w, http.StatusServiceUnavailable, fmt.Errorf("cannot check the token: %w", err))
		case err != nil:
			WriteError(w, http.StatusUnauthorized, err)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		}
	})
}

func (s *Server) identify(r *http.Request) (Role, error) {
	token := r.URL.Query().Get("token")
	if header := r.Header.Get("Authorization"); header != "" {
		var ok bool
		if token, ok = strings.CutPrefix(header, "Bearer "); !ok {
			return "", errors.New("the Authorization header is not of the form Bearer TOKEN")
		}
	}
	if token == "" {
		return RoleAnyone, nil
	}
	permissions, err := s.verify(r.Context(), token)
	return roleOf(permissions), err
}
