//go:build ffi

package test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
)

// A link is a proxy that can be cut, websockets included.
type link struct {
	net.Listener

	mu          sync.Mutex
	cuts        int
	connections map[net.Conn]bool
}

// link forwards to host:port. Each request first passes through hold, unless that is nil.
func (c *cluster) link(to string, hold func(*http.Request)) *link {
	l := &link{Listener: c.listen(), connections: map[net.Conn]bool{}}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to})
	proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	// A network gives no answer for a daemon that is down.
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := &http.Server{ErrorLog: proxy.ErrorLog, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hold != nil {
			hold(r)
		}
		proxy.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(l) }() // until the listener is closed
	c.t.Cleanup(func() { l.cut() })
	return l
}

func (l *link) Accept() (net.Conn, error) {
	for {
		connection, err := l.Listener.Accept()
		if err != nil || l.admit(connection) {
			return connection, err
		}
		_ = connection.Close()
	}
}

func (l *link) admit(connection net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts == 0 {
		l.connections[connection] = true
	}
	return l.cuts == 0
}

// cut breaks every connection, and each new one until heal is called.
func (l *link) cut() (heal func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cuts++
	for connection := range l.connections {
		_ = connection.Close()
	}
	clear(l.connections)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cuts--
	}
}
