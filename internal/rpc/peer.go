package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// dialTimeout bounds a connection's set-up, TLS included.
const dialTimeout = 10 * time.Second

// A Peer is one address of a daemon, and the token to show there.
type Peer struct {
	// URL is http://Host or https://Host, with any path that comes before the routes.
	URL   string
	Host  string
	Token string
}

func (p Peer) url(route string) string { return p.URL + route }

func (p Peer) usesTLS() bool { return strings.HasPrefix(p.URL, "https:") }

func (p Peer) header() http.Header { return Header(p.Token) }

// Header returns the headers that present a token, which may be empty.
func Header(token string) http.Header {
	if token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + token}}
}

// clusterCA is nil while the system's authorities are trusted.
var clusterCA atomic.Pointer[x509.CertPool]

// Trust has this process accept only certificates from these authorities, or from the system's if nil.
func Trust(authorities *x509.CertPool) { clusterCA.Store(authorities) }

// Transport reaches other daemons, and never through a proxy.
func Transport() http.RoundTripper { return direct.Transport }

var direct = &http.Client{
	Transport:     &http.Transport{DialContext: dialPlain, DialTLSContext: dialTLS, DisableCompression: true, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// dialTCP is a variable so that tests can run on a network in memory.
var dialTCP = (&net.Dialer{Timeout: dialTimeout}).DialContext

func dialPlain(ctx context.Context, network, address string) (net.Conn, error) {
	return dialTCP(ctx, network, address)
}

func dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{RootCAs: clusterCA.Load()}}
	conn, err := dialer.DialContext(ctx, network, address)
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, errors.New("it does not use TLS: run it with --tls-cert and --tls-key, or take tls out of its address")
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, errors.New("its certificate comes from an unknown authority: name the cluster's CA file in SEALYARD_TLS_CA")
	}
	return conn, err
}
