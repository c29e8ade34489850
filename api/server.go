package api

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/sealyard/sealyard/internal/rpc"
)

// A Server serves an API over websockets and POST, with its streams, health
// checks, profiles and any further routes, and checks every caller's token.
type Server struct {
	// Ready says why the daemon cannot do its job now. Anyone may read its error.
	// Nil means that it always can. Set it before serving.
	Ready func(context.Context) error

	inner *rpc.Server
}

// NewServer serves the handlers in table. One that is nil does not exist.
func NewServer[Table Miner | Worker](table *Table, verify Verifier) *Server {
	s := &Server{}
	s.inner = rpc.NewServer(table, verify.role, s.ready)
	s.inner.AllowOnlySmallCalls(rpc.Role(RoleRead), rpc.Role(RoleRetrieve))
	return s
}

func (s *Server) ready(ctx context.Context) error {
	if s.Ready == nil {
		return nil
	}
	return s.Ready(ctx)
}

// Handle serves every path that starts with a gorilla/mux pattern, to admins and
// the given roles. A method may come first, as in "DELETE /remote/". Of several
// patterns that match, the earliest wins.
func (s *Server) Handle(pattern string, handler http.Handler, roles ...Role) {
	admitted := make([]rpc.Role, len(roles))
	for i, role := range roles {
		admitted[i] = rpc.Role(role)
	}
	s.inner.Handle(pattern, handler, admitted...)
}

// Redirect sends whoever asks for exactly one path to another.
func (s *Server) Redirect(from, to string) { s.inner.Redirect(from, to) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.inner.ServeHTTP(w, r) }

// Serve answers until ctx ends, and then gives its handlers up to 2 s to return.
// headerTimeout bounds the wait for a request's headers.
func (s *Server) Serve(ctx context.Context, listener net.Listener, headerTimeout time.Duration) error {
	return s.inner.Serve(ctx, listener, headerTimeout)
}
