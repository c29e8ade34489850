package rpc

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/sealyard/sealyard/internal/proof/piece"
)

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
		if o.depth != min(deepest, maxDepth+1) {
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
			ourErr, theirErr := DecodeValue(got[i], &ours), json.Unmarshal(want[i], &theirs)
			if !bytes.Equal(got[i], want[i]) || (ourErr == nil) != (theirErr == nil) || !bytes.Equal(ours, theirs) {
				t.Errorf("%s came out as %s and %q, %v", want[i], got[i], ours, ourErr)
			}
		}
	})
}

func FuzzAppendValue(f *testing.F) {
	f.Add([]byte(`{"a":[1,"b"]}`))
	f.Add([]byte(`1],[2`))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, value := range []any{data, []byte(nil), []json.RawMessage{data, nil}, []json.RawMessage(nil)} {
			got, err := AppendValue(nil, value)
			want, wantErr := json.Marshal(value)
			if err == nil { // Marshal drops spaces and adds escapes
				got, err = json.Marshal(json.RawMessage(got))
			}
			if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
				t.Errorf("got %s and %v, want %s and %v", got, err, want, wantErr)
			}
		}
	})
}

func TestACutIDIsNoID(t *testing.T) {
	if id := outlineOf([]byte(`{"id":12`)).id; id != nil {
		t.Errorf("got %s", id)
	}
}
