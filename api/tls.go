package api

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/rpc"
)

// TrustCA has this process accept only daemons whose certificates come from the
// authorities in a PEM file. Without it, the system's authorities are trusted.
func TrustCA(file string) error {
	text, err := readPEM(file)
	if err != nil {
		return err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return fmt.Errorf("%s holds no certificate in PEM form", file)
	}
	rpc.Trust(pool)
	return nil
}

func readPEM(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return []byte(strings.TrimPrefix(string(text), "\ufeff")), err
}

// Transport reaches other daemons, with TLS where the URL says so. It uses no
// proxy, whatever the environment says: tokens and sectors stay on the LAN.
func Transport() http.RoundTripper { return rpc.Transport() }

// A Certificate is what a daemon serves TLS with. A nil one stands for plain text.
type Certificate struct {
	pair tls.Certificate
}

// LoadCertificate reads a certificate chain and its key, in PEM form.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	chain, chainErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", certFile, keyFile, err)
	}
	c := &Certificate{pair}
	if len(c.hosts()) == 0 {
		return nil, fmt.Errorf("%s names no address: give it this box's address or name as a subjectAltName, without a wildcard", certFile)
	}
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return nil, fmt.Errorf("%s expired on %s: renew it", certFile, end.Format(time.DateOnly))
	}
	return c, nil
}

// hosts lists what the certificate is good for, with loopback last.
func (c *Certificate) hosts() []string {
	names := slices.Clone(c.pair.Leaf.DNSNames)
	for _, ip := range c.pair.Leaf.IPAddresses {
		names = append(names, ip.String())
	}
	var public, local []string
	for _, name := range names {
		if name == "localhost" || net.ParseIP(name).IsLoopback() {
			local = append(local, name)
		} else if !strings.Contains(name, "*") {
			public = append(public, name)
		}
	}
	return append(public, local...)
}

// Secure returns a listener that serves TLS only.
func (c *Certificate) Secure(listener net.Listener) net.Listener {
	if c == nil {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{c.pair}})
}

// EndpointAt returns the endpoint of a daemon that serves with c on host:port.
// A host that c does not cover gives way to the first that it names.
func (c *Certificate) EndpointAt(hostPort, token string) Endpoint {
	if c == nil {
		return EndpointAt(hostPort, token)
	}
	if host, port, err := net.SplitHostPort(hostPort); err == nil && c.pair.Leaf.VerifyHostname(host) != nil {
		hostPort = net.JoinHostPort(c.hosts()[0], port)
	}
	return EndpointAt(hostPort, token).WithTLS()
}
