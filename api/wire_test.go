package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/rpc"
)

type capturedCall struct {
	Params []json.RawMessage
	Result json.RawMessage
}

func post(t *testing.T, e Endpoint, name string, params any) (status int, reply map[string]any) {
	t.Helper()
	body, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "Filecoin." + name, "params": params})
	if err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, e.URL(rpc.Route), bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = e.Header()
	response, err := Transport().RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, reply
}

func generic(t *testing.T, value any) (decoded any) {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

// replay sends each captured call to a handler that answers with the captured
// result. Both must pass through our types without a field lost or added.
func replay[Table Miner | Worker](t *testing.T, captured map[string]capturedCall) {
	for title, call := range captured {
		t.Run(title, func(t *testing.T) {
			name, _, _ := strings.Cut(title, " ")
			table := new(Table)
			fn := reflect.ValueOf(table).Elem().FieldByName(name)
			received := make(chan []any, 1)
			fn.Set(reflect.MakeFunc(fn.Type(), func(args []reflect.Value) (results []reflect.Value) {
				params := []any{}
				for _, arg := range args[1:] {
					params = append(params, arg.Interface())
				}
				received <- params
				if fn.Type().NumOut() == 2 {
					result := reflect.New(fn.Type().Out(0))
					if err := json.Unmarshal(call.Result, result.Interface()); err != nil {
						t.Error(err)
					}
					results = append(results, result.Elem())
				}
				return append(results, reflect.Zero(reflect.TypeFor[error]()))
			}))

			_, reply := post(t, serve(t, table, "admin"), name, call.Params)
			result, ok := reply["result"]
			if !ok {
				t.Fatalf("got %v", reply)
			}
			if diff := cmp.Diff(generic(t, call.Params), generic(t, <-received)); diff != "" {
				t.Errorf("parameters (-Lotus +ours):\n%s", diff)
			}
			if diff := cmp.Diff(generic(t, call.Result), result); diff != "" {
				t.Errorf("result (-Lotus +ours):\n%s", diff)
			}
		})
	}
}

func TestJSONIsThatOfLotus(t *testing.T) {
	text, err := os.ReadFile("testdata/lotus-calls.json")
	if err != nil {
		t.Fatal(err)
	}
	var captured struct{ Miner, Worker map[string]capturedCall }
	if err := json.Unmarshal(text, &captured); err != nil || len(captured.Miner) == 0 || len(captured.Worker) == 0 {
		t.Fatal("no calls read: ", err)
	}
	replay[Miner](t, captured.Miner)
	replay[Worker](t, captured.Worker)
}

func TestErrorCodesAreThoseOfLotus(t *testing.T) {
	e := serve(t, sessionWorker(), "admin")
	for _, c := range []struct {
		token, method string
		params        []any
		want          float64
	}{
		{e.Token, "NoSuchMethod", nil, -32601},
		{e.Token, "Session", []any{1}, -32602},
		{"", "Session", nil, 1},
	} {
		_, reply := post(t, Endpoint{Token: c.token, Address: e.Address}, c.method, c.params)
		if failure, _ := reply["error"].(map[string]any); failure["code"] != c.want {
			t.Errorf("%s%v: got %v, want code %v", c.method, c.params, reply, c.want)
		}
	}
	if status, _ := post(t, Endpoint{Token: "forged", Address: e.Address}, "Session", nil); status != http.StatusUnauthorized {
		t.Errorf("a forged token got status %d", status)
	}
}
