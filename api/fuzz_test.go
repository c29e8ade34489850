package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"reflect"
	"testing"

	"github.com/sealyard/sealyard/internal/proof/piece"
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
		if u, err := url.Parse(e.URL(rpcRoute)); err != nil || u.Host != e.Host() || u.RawQuery != "" {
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

// The streams are never read, so nothing is fetched.
func FuzzStreamParameter(f *testing.F) {
	for _, seed := range []string{`{"Type":"null","Info":"127"}`, `{"Type":"push","Info":"` + testSession.String() + `"}`, `{"Type":"http","Info":"x"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, param []byte) {
		reader, err := newStreams().open(param)
		if err != nil {
			return
		}
		if count, zeros := piece.ZeroCount(reader); count < 0 {
			t.Errorf("%d zeros", count)
		} else if !zeros && reader.(io.Closer).Close() != nil {
			t.Error("the stream does not close")
		}
	})
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte(callText(1, "Version", `{"id":2,"a":["\\\"}",[]]}`)))
	f.Add([]byte(`{"result":"\\", "id" : "a,b" }`))
	f.Fuzz(func(t *testing.T, message []byte) {
		o := outlineOf(message)
		if !json.Valid(refusalOf(o, io.EOF)) {
			t.Error("the refusal is not JSON")
		}
		var members map[string]json.RawMessage
		if json.Unmarshal(message, &members) != nil {
			return
		}
		// A key may be spelled with escapes, which no peer does.
		if !bytes.Contains(message, []byte(`\u`)) && (!bytes.Equal(o.id, members["id"]) || !bytes.Equal(o.method, members["method"])) {
			t.Errorf("got the ID %s and the method %s", o.id, o.method)
		}
		decoder, depth, deepest := json.NewDecoder(bytes.NewReader(message)), 0, 0
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if o.depth != deepest {
			t.Errorf("got the depth %d, want %d", o.depth, deepest)
		}
	})
}

func FuzzParameters(f *testing.F) {
	f.Add([]byte(` [ "aGk=", "a\/8=", {"a":[1,"],"]}, null, "" ] `))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := elementsOf(text)
		var want []json.RawMessage
		if json.Unmarshal(text, &want) != nil {
			return
		}
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %q, %v", got, err)
		}
		for i := range want {
			var ours, theirs []byte
			ourErr, theirErr := decodeValue(got[i], &ours), json.Unmarshal(want[i], &theirs)
			if !bytes.Equal(got[i], want[i]) || (ourErr == nil) != (theirErr == nil) || !bytes.Equal(ours, theirs) {
				t.Errorf("%s came out as %s and %q, %v", want[i], got[i], ours, ourErr)
			}
		}
	})
}
