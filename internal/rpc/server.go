package rpc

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

// Route is where calls are served.
const Route = "/rpc/v0"

const (
	// stopGrace bounds the wait for handlers at the end. One that hangs on a dead mount must not keep its daemon from stopping.
	stopGrace = 2 * time.Second

	// MaxHeader bounds a request's headers.
	MaxHeader = 32 << 10
	// idleTimeout is longer than stock clients keep a connection, so that they close it first.
	idleTimeout = 2 * time.Minute
)

// A Server serves a table over websockets and POST, with its streams, health
// checks, profiles and any further routes, and checks every caller's token.
type Server struct {
	router *mux.Router
	calls  *dispatcher
	verify Verifier
	ready  func(context.Context) error
}

// NewServer serves the handlers in the struct that table points to. One that is nil
// does not exist. ready says why the daemon cannot do its job now, to anyone who asks.
func NewServer(table any, verify Verifier, ready func(context.Context) error) *Server {
	s := &Server{router: mux.NewRouter(), verify: verify, ready: ready}
	streams := newStreams()
	s.calls = newDispatcher(table, streams, verify)
	s.router.Handle(Route, s.admit([]Role{RoleAnyone}, s.calls))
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

// AllowOnlySmallCalls is for the roles whose methods take no large parameter. Call it before serving.
func (s *Server) AllowOnlySmallCalls(roles ...Role) {
	for _, role := range roles {
		s.calls.limits[role] = smallMessage
	}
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

// Redirect sends whoever asks for exactly one path to another.
func (s *Server) Redirect(from, to string) {
	s.router.Handle(from, http.RedirectHandler(to, http.StatusFound)).Methods(http.MethodGet, http.MethodHead)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fromAnotherOrigin(r) {
		WriteError(w, http.StatusForbidden, errors.New("a page from another origin may not use this API"))
		return
	}
	s.router.ServeHTTP(w, r)
}

// Serve answers until ctx ends, and then waits for the handlers, whose contexts end
// too. headerTimeout bounds the wait for a request's headers.
func (s *Server) Serve(ctx context.Context, listener net.Listener, headerTimeout time.Duration) error {
	var requests goroutines
	defer awaitHandlers(&requests)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	strangers := newStrangers(maxStrangers)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !requests.enter() {
				panic(http.ErrAbortHandler) // to return would answer 200
			}
			defer requests.leave()
			s.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    MaxHeader,
		ErrorLog:          stdlog.New(httpLog{}, "", 0),
		// Websockets are out of Close's reach, and end with this context.
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: strangers.add,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				strangers.remove(conn)
			}
		},
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func awaitHandlers(requests *goroutines) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		requests.closeAndWait()
	}()
	select {
	case <-ended:
	case <-time.After(stopGrace):
		log.Warnw("stopping without a request that does not end", "waited", stopGrace)
	}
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
	if err := s.ready(r.Context()); err != nil {
		WriteError(w, http.StatusServiceUnavailable, err)
		return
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
