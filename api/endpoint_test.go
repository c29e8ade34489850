package api

import (
	"strings"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	const plain = "a.b.c:/ip4/192.0.2.1/tcp/2345/http"
	for info, want := range map[string][2]string{
		plain:                                   {"a.b.c", "http://192.0.2.1:2345"},
		" \"" + plain + "\"\r\n":                {"a.b.c", "http://192.0.2.1:2345"},
		"export MINER_API_INFO='" + plain + "'": {"a.b.c", "http://192.0.2.1:2345"},
		plain + ",x:/ip4/192.0.2.2/tcp/1":       {"a.b.c", "http://192.0.2.1:2345"},
		"/ip6/::1/tcp/2345/http":                {"", "http://[::1]:2345"},
		"a.b.c:/dns/miner/tcp/443/wss":          {"a.b.c", "https://miner:443"},
		"a.b.c:ws://miner:2345/":                {"a.b.c", "http://miner:2345"},
		"http://box:3456/rpc/v0":                {"", "http://box:3456"},
	} {
		e, err := ParseEndpoint(info)
		if got := [2]string{e.Token, e.URL("")}; err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", info, got, err, want)
		}
	}
}

func TestParseEndpointRefusesWithoutQuotingTheToken(t *testing.T) {
	for _, info := range []string{
		"", "s3cret", "s3cret:", "s3cret:192.0.2.1:2345", "s3cret:/ip4/box/tcp/1", "s3cret:/ip4/192.0.2.1/tcp/99999", "s3cret:ftp://box", "s3cret\nx:/ip4/192.0.2.1/tcp/1",
		"http://box/?token=s3cret", "http://me:s3cret@box", "a:http://box,s3cret", "s3cret:https://box,http://other", strings.Repeat("s3cret:http://box,", 17),
	} {
		if e, err := ParseEndpoint(info); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, %v", info, e, err)
		}
	}
}

func TestAnAddressWithoutATokenHasTheOneBefore(t *testing.T) {
	e, err := ParseEndpoint("a:http://one, /dns/two/tcp/2 ,b:http://three,http://four,\r\n")
	if want := "a:http://one,a:/dns/two/tcp/2,b:http://three,b:http://four"; err != nil || e.String() != want {
		t.Errorf("got %s, %v", e, err)
	}
}
