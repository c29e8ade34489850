package api

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/internal/units"
)

// An Endpoint is where a daemon listens, and the token to show it.
type Endpoint struct {
	Token string
	// Address is a multiaddr such as /ip4/192.0.2.1/tcp/2345/http, or a base URL.
	Address string
}

var (
	assignment   = regexp.MustCompile(`^(export\s+)?[A-Z_]+_API_INFO=`)
	tokenPattern = regexp.MustCompile(`^[\w.=-]*$`)
)

// ParseEndpoint reads TOKEN:ADDRESS, as in MINER_API_INFO. Of several that are
// separated by commas it takes the first. Its errors never quote the token.
func ParseEndpoint(info string) (Endpoint, error) {
	info, _, _ = strings.Cut(assignment.ReplaceAllString(units.Trim(info), ""), ",")
	e := Endpoint{Address: units.Trim(info)}
	if token, address, ok := strings.Cut(e.Address, ":"); ok && !strings.HasPrefix(token, "/") && !strings.HasPrefix(address, "//") {
		e = Endpoint{Token: units.Trim(token), Address: units.Trim(address)}
	}
	if _, err := e.base(); err != nil {
		return Endpoint{}, err
	}
	if !tokenPattern.MatchString(e.Token) {
		return Endpoint{}, errors.New("the token has characters that no token has: copy it again, on one line")
	}
	return e, nil
}

// EndpointAt returns the endpoint of a daemon that listens on host:port.
func EndpointAt(hostPort, token string) Endpoint {
	host, port, _ := net.SplitHostPort(hostPort) // an empty host is refused on first use
	protocol := "dns"
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is4() {
		protocol = "ip4"
	} else if err == nil {
		protocol = "ip6"
	}
	return Endpoint{Token: token, Address: fmt.Sprintf("/%s/%s/tcp/%s/http", protocol, host, port)}
}

// String is the inverse of ParseEndpoint, and so shows the token.
func (e Endpoint) String() string {
	if e.Token == "" {
		return e.Address
	}
	return e.Token + ":" + e.Address
}

// URL returns the HTTP address of a route.
func (e Endpoint) URL(path string) string {
	base, _ := e.base()
	return base.String() + path
}

// Host returns host:port, or only the host if a URL leaves the port out.
func (e Endpoint) Host() string {
	base, _ := e.base()
	return base.Host
}

// Header returns the headers that present the token.
func (e Endpoint) Header() http.Header {
	if e.Token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + e.Token}}
}

var errAddress = errors.New("not of the form TOKEN:/ip4/ADDRESS/tcp/PORT/http, which `miner auth api-info` prints")

func (e Endpoint) base() (url.URL, error) {
	if !strings.HasPrefix(e.Address, "/") {
		base, err := url.Parse(strings.TrimSuffix(strings.TrimRight(e.Address, "/"), rpcRoute))
		if err != nil || base.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, base.Scheme) {
			return url.URL{}, errAddress
		}
		base.Scheme = strings.Replace(base.Scheme, "ws", "http", 1)
		return *base, nil
	}

	parts := strings.Split(strings.Trim(e.Address, "/"), "/")
	if len(parts) < 4 || parts[1] == "" || parts[2] != "tcp" {
		return url.URL{}, errAddress
	}
	_, ipErr := netip.ParseAddr(parts[1])
	_, portErr := strconv.ParseUint(parts[3], 10, 16)
	isIP := (parts[0] == "ip4" || parts[0] == "ip6") && ipErr == nil
	if portErr != nil || (!isIP && !slices.Contains([]string{"dns", "dns4", "dns6"}, parts[0])) {
		return url.URL{}, errAddress
	}
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(parts[1], parts[3])}
	if slices.ContainsFunc(parts[4:], func(p string) bool { return p == "tls" || p == "wss" || p == "https" }) {
		base.Scheme = "https"
	}
	return base, nil
}
