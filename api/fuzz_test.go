package api

import (
	"net/url"
	"reflect"
	"testing"

	"github.com/sealyard/sealyard/internal/rpc"
)

func FuzzParseEndpoint(f *testing.F) {
	for _, seed := range []string{"a.b.c:/ip4/192.0.2.1/tcp/2345/http", "export MINER_API_INFO='t:wss://box:1/rpc/v0,/dns/b/tcp/2/tls'", "/ip6/::1/tcp/1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, info string) {
		e, err := ParseEndpoint(info)
		if err != nil {
			return
		}
		if again, err := ParseEndpoint(e.String()); err != nil || !reflect.DeepEqual(again, e) {
			t.Errorf("%#v came back as %#v, %v", e, again, err)
		}
		if u, err := url.Parse(e.URL(rpc.Route)); err != nil || u.Host != e.Host() || u.RawQuery != "" {
			t.Errorf("%#v has the URL %v, %v", e, u, err)
		}
	})
}

// No respelling of a token may get it another ID, by which it would escape its revocation.
func FuzzToken(f *testing.F) {
	token, _ := testSecret.SignTerms(Terms{Allow: []Permission{"read"}, Serial: "1", Audience: "box:1"})
	f.Add(token)
	f.Add(token + "\n")
	f.Add(token[:len(token)-1] + string(token[len(token)-1]+1))
	f.Fuzz(func(t *testing.T, text string) {
		claimed := UnverifiedTerms(text)
		if terms, err := testSecret.Open(text); err == nil && (TokenID(text) != TokenID(token) || !reflect.DeepEqual(terms, claimed)) {
			t.Errorf("accepted as %+v with the ID %s", terms, TokenID(text))
		}
	})
}
