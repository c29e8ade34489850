package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/gorilla/mux"
)

const (
	maxHeader = 32 << 10
	// idleTimeout is longer than stock clients keep a connection, so that they close it first.
	idleTimeout = 2 * time.Minute
)

// A Server serves an API over websockets and POST, with its streams, health
// checks, profiles and any further routes, and checks every caller's token.
type Server struct {
	// Ready says why the daemon cannot do its job now. Anyone may read its error.
	// Nil means that it always can. Set it before serving.
	Ready func(context.Context) error

	router *mux.Router
	verify Verifier
}

// NewServer serves the handlers in table. One that is nil does not exist.
func NewServer[Table Miner | Worker](table *Table, verify Verifier) *Server {
	s := &Server{router: mux.NewRouter(), verify: verify}
	streams := newStreams()
	s.router.Handle(rpcRoute, s.admit([]Role{RoleAnyone}, newRPC(table, streams, verify)))
	// Stock senders attach no token. A stream's random ID, sent in a call that had one, stands in.
	s.router.Handle(pushRoute+"{id}", streams).Methods(http.MethodHead, http.MethodPost)

	s.router.HandleFunc("/health/livez", serveOK).Methods(http.MethodGet, http.MethodHead)
	s.router.HandleFunc("/health/readyz", s.serveReadiness).Methods(http.MethodGet, http.MethodHead)

	s.Handle("GET /debug/routes", http.HandlerFunc(s.serveRoutes))
	s.Handle("/debug/pprof/cmdline", http.HandlerFunc(pprof.Cmdline))
	s.Handle("/debug/pprof/profile", http.HandlerFunc(pprof.Profile))
	s.Handle("/debug/pprof/symbol", http.HandlerFunc(pprof.Symbol))
	s.Handle("/debug/pprof/trace", http.HandlerFunc(pprof.Trace))
	s.Handle("/debug/pprof/", http.HandlerFunc(pprof.Index))
	return s
}

// Handle serves every path that starts with a gorilla/mux pattern, to admins and
// the given roles. A method may come first, as in "DELETE /remote/". Of several
// patterns that match, the earliest wins.
func (s *Server) Handle(pattern string, handler http.Handler, roles ...Role) {
	route := s.router.NewRoute()
	if method, prefix, ok := strings.Cut(pattern, " "); ok {
		route, pattern = route.Methods(method), prefix
	}
	route.PathPrefix(pattern).Handler(s.admit(roles, handler))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fromAnotherOrigin(r) {
		WriteError(w, http.StatusForbidden, errors.New("a page from another origin may not use this API"))
		return
	}
	s.router.ServeHTTP(w, r)
}

// Serve answers until ctx ends. headerTimeout bounds the wait for a request's headers.
func (s *Server) Serve(ctx context.Context, listener net.Listener, headerTimeout time.Duration) error {
	strangers := newLobby(maxStrangers)
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          stdlog.New(httpLog{}, "", 0),
		// Websockets are out of Close's reach, and end with this context.
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: strangers.enter,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				strangers.leave(conn)
			}
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// httpLog takes net/http's complaints. A failed handshake is the client's to
// report, or any stranger could fill the log.
type httpLog struct{}

func (httpLog) Write(p []byte) (int, error) {
	if line := strings.TrimSpace(string(p)); strings.Contains(line, "TLS handshake error") {
		log.Debug(line)
	} else {
		log.Warn(line)
	}
	return len(p), nil
}

func serveOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if s.Ready != nil {
		if err := s.Ready(r.Context()); err != nil {
			WriteError(w, http.StatusServiceUnavailable, err)
			return
		}
	}
	serveOK(w, r)
}

// serveRoutes lists the patterns in the order in which they are tried, as Handle takes them.
func (s *Server) serveRoutes(w http.ResponseWriter, _ *http.Request) {
	var patterns []string
	_ = s.router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		path, _ := route.GetPathTemplate() // every route has one
		methods, err := route.GetMethods()
		if err != nil {
			patterns = append(patterns, path)
		}
		for _, method := range methods {
			patterns = append(patterns, method+" "+path)
		}
		return nil
	})
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(patterns) // the caller may have gone
}
