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

	"github.com/sealyard/sealyard/internal/rpc"
	"github.com/sealyard/sealyard/internal/units"
)

// maxAddresses bounds the addresses of one endpoint.
const maxAddresses = 16

// An Endpoint is where a daemon listens, and the token to show it.
type Endpoint struct {
	Token string
	// Address is a multiaddr such as /ip4/192.0.2.1/tcp/2345/http, or a base URL.
	Address string
	// Standbys are where the daemon may be instead. Clients use whichever answers.
	Standbys []Endpoint
}

var (
	assignment   = regexp.MustCompile(`^(export\s+)?[A-Z_]+_API_INFO=`)
	tokenPattern = regexp.MustCompile(`^[\w.=-]*$`)
	hostPattern  = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
)

// ParseEndpoint reads TOKEN:ADDRESS, or several with commas between them, as in
// MINER_API_INFO. An address without a token has that of the one before it. Its
// errors never quote a token.
func ParseEndpoint(info string) (Endpoint, error) {
	var all []Endpoint
	for entry := range strings.SplitSeq(assignment.ReplaceAllString(units.Trim(info), ""), ",") {
		entry = units.Trim(entry)
		if entry == "" {
			continue
		}
		e, err := parseEntry(entry)
		switch {
		case err != nil && len(all) == 0:
			return Endpoint{}, err
		case err != nil:
			return Endpoint{}, fmt.Errorf("address %d: %w", len(all)+1, err)
		case len(all) == maxAddresses:
			return Endpoint{}, fmt.Errorf("a list of more than %d addresses", maxAddresses)
		case len(all) > 0 && e.UsesTLS() != all[0].UsesTLS():
			return Endpoint{}, errors.New("a mix of addresses with and without TLS, so a fail-over could send the token in plain text: use TLS for all or none")
		case len(all) > 0 && e.Token == "":
			e.Token = all[len(all)-1].Token
		}
		all = append(all, e)
	}
	if len(all) == 0 {
		return Endpoint{}, errAddress
	}
	all[0].Standbys = append(all[0].Standbys, all[1:]...)
	return all[0], nil
}

func parseEntry(entry string) (Endpoint, error) {
	e := Endpoint{Address: entry}
	if token, address, ok := strings.Cut(entry, ":"); ok && !strings.HasPrefix(token, "/") && !strings.HasPrefix(address, "//") {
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

// WithTLS returns an endpoint that EndpointAt made, for a daemon that serves TLS.
func (e Endpoint) WithTLS() Endpoint {
	if !e.UsesTLS() {
		e.Address = strings.TrimSuffix(e.Address, "/http") + "/tls/http"
	}
	return e
}

// UsesTLS reports whether the address asks for TLS.
func (e Endpoint) UsesTLS() bool {
	base, _ := e.base()
	return base.Scheme == "https"
}

// String is the inverse of ParseEndpoint, and so shows the token. Each address
// has its own, as Lotus's clients need.
func (e Endpoint) String() string {
	text := e.Address
	if e.Token != "" {
		text = e.Token + ":" + text
	}
	for _, standby := range e.Standbys {
		text += "," + standby.String()
	}
	return text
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
func (e Endpoint) Header() http.Header { return rpc.Header(e.Token) }

var errAddress = errors.New("not of the form TOKEN:/ip4/ADDRESS/tcp/PORT/http, which `miner auth api-info` prints")

func (e Endpoint) base() (url.URL, error) {
	if !strings.HasPrefix(e.Address, "/") {
		base, err := url.Parse(strings.TrimSuffix(strings.TrimRight(e.Address, "/"), rpc.Route))
		if err != nil || base.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, base.Scheme) {
			return url.URL{}, errAddress
		}
		// A secret in these parts would reach logs and error texts.
		if base.User != nil || strings.ContainsAny(e.Address, "?#") {
			return url.URL{}, errAddress
		}
		base.Scheme = strings.Replace(base.Scheme, "ws", "http", 1)
		return *base, nil
	}

	parts := strings.Split(strings.Trim(e.Address, "/"), "/")
	if len(parts) < 4 || parts[1] == "" || parts[2] != "tcp" {
		return url.URL{}, errAddress
	}
	ip, ipErr := netip.ParseAddr(parts[1])
	_, portErr := strconv.ParseUint(parts[3], 10, 16)
	isIP := (parts[0] == "ip4" || parts[0] == "ip6") && ipErr == nil && ip.Zone() == ""
	isName := slices.Contains([]string{"dns", "dns4", "dns6"}, parts[0]) && hostPattern.MatchString(parts[1])
	if portErr != nil || (!isIP && !isName) {
		return url.URL{}, errAddress
	}
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(parts[1], parts[3])}
	if slices.ContainsFunc(parts[4:], func(p string) bool { return p == "tls" || p == "wss" || p == "https" }) {
		base.Scheme = "https"
	}
	return base, nil
}
