package rpc

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions here are encoding/json's, with short cuts for what can be 50 MB: C1's
// output, as a []byte or as one of the encoded parameters that CallStart passes on.

// cancelMethod is go-jsonrpc's notice that a caller has given up. Its parameter is the call's ID.
const cancelMethod = "xrpc.cancel"

func encodeCancel(id uint64) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":[%d]}`, cancelMethod, id)
}

const (
	// smallCall is room for most calls.
	smallCall = 256
	// closers is room for the quotes and brackets after a large value, so that adding them does not copy it.
	closers = 8
)

func encodeCall(id uint64, method string, params []any) ([]byte, error) {
	call := append(make([]byte, 0, smallCall), `{"jsonrpc":"2.0","id":`...)
	call = strconv.AppendUint(call, id, 10)
	call = append(call, `,"method":"`+namespace...)
	call = append(call, method...)
	call = append(call, `","params":`...)
	call, err := appendList(call, params)
	return append(call, '}'), err
}

func appendList[T any](text []byte, elements []T) (_ []byte, err error) {
	text = append(text, '[')
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		if text, err = AppendValue(text, element); err != nil {
			return nil, err
		}
	}
	return append(text, ']'), nil
}

// AppendValue appends a value's JSON to text.
func AppendValue(text []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case []byte:
		if value != nil {
			text = slices.Grow(text, base64.StdEncoding.EncodedLen(len(value))+closers)
			return append(base64.StdEncoding.AppendEncode(append(text, '"'), value), '"'), nil
		}
	case []json.RawMessage:
		if value != nil {
			return appendList(text, value)
		}
	case json.RawMessage:
		if jsontext.Value(value).IsValid(lenient...) {
			return append(slices.Grow(text, len(value)+closers), value...), nil
		}
	}
	encoded, err := json.Marshal(value)
	return append(text, encoded...), err
}

// DecodeValue is json.Unmarshal, but a []json.RawMessage shares the memory of text.
func DecodeValue(text []byte, target any) (err error) {
	switch target := target.(type) {
	case *[]byte:
		if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
			// This fails on an escape such as \/, which encoding/json then undoes.
			if decoded, err := base64.StdEncoding.AppendDecode(nil, text[1:len(text)-1]); err == nil {
				*target = decoded
				return nil
			}
		}
	case *[]json.RawMessage:
		*target, err = elementsOf(text)
		return err
	}
	return json.Unmarshal(text, target)
}
