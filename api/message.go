package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	// maxMessage is Lotus's limit, and leaves room for C1's 50 MB in base64.
	maxMessage          = 100 << 20
	maxAnonymousMessage = 16 << 10
	maxDepth            = 64
	// maxValues bounds what a call can grow to in memory once it is decoded.
	maxValues = 1 << 20
	// maxName bounds a method's name and a call's ID, which replies repeat.
	maxName = 256
)

// cancelMethod is go-jsonrpc's notice that a caller has given up. Its parameter is the call's ID.
const cancelMethod = "xrpc.cancel"

// readMessage stops one byte past the limit, so that the caller can tell.
func readMessage(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %s", what, units.Bytes(limit))
}

// An outline is what routing and limits need of a JSON-RPC message. It comes from
// one quick pass that decodes nothing, and works on the start of a cut message too.
type outline struct {
	// id, method and params are JSON text, or nil.
	id, method, params []byte
	// paramsAt is where params begins in the message.
	paramsAt      int
	depth, values int
}

func outlineOf(message []byte) (o outline) {
	var key []byte
	depth, valueStart := 0, 0
	endMember := func(end int) {
		if depth != 1 || valueStart == 0 {
			return
		}
		switch value := bytes.TrimSpace(message[valueStart:end]); string(key) {
		case `"id"`:
			o.id = value
		case `"method"`:
			o.method = value
		case `"params"`:
			o.params, o.paramsAt = message[valueStart:end], valueStart
		}
		valueStart = 0
	}
	for i := 0; i < len(message); i++ {
		switch message[i] {
		case '"':
			end := endOfString(message, i)
			if depth == 1 && valueStart == 0 {
				key = message[i:end]
			}
			i = end - 1
		case ':':
			if depth == 1 {
				valueStart = i + 1
			}
		case ',':
			o.values++
			endMember(i)
		case '{', '[':
			depth++
			o.values++
			o.depth = max(o.depth, depth)
		case '}', ']':
			endMember(i)
			depth--
		}
	}
	return o
}

// elementsOf splits a JSON array without copying or checking its elements. Null has none.
func elementsOf(text []byte) (elements []json.RawMessage, err error) {
	if text = bytes.TrimSpace(text); len(text) == 0 || string(text) == "null" {
		return nil, nil
	}
	if text[0] != '[' || text[len(text)-1] != ']' {
		return nil, errors.New("not a list")
	}
	if text = bytes.TrimSpace(text[1 : len(text)-1]); len(text) == 0 {
		return nil, nil
	}
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',':
			if depth == 0 {
				elements, start = append(elements, bytes.TrimSpace(text[start:i])), i+1
			}
		}
	}
	return append(elements, bytes.TrimSpace(text[start:])), nil
}

// decodeValue is json.Unmarshal, with short cuts for what can be 50 MB.
func decodeValue(text []byte, target any) error {
	if data, ok := target.(*[]byte); ok && len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
		if decoded, err := base64.StdEncoding.AppendDecode(nil, text[1:len(text)-1]); err == nil {
			*data = decoded
			return nil
		}
	}
	if list, ok := target.(*[]json.RawMessage); ok { // whoever decodes an element checks it
		elements, err := elementsOf(text)
		*list = elements
		return err
	}
	return json.Unmarshal(text, target)
}

// endOfString returns the index after the string that opens at start.
func endOfString(text []byte, start int) int {
	for at := start + 1; ; at++ {
		distance := bytes.IndexByte(text[at:], '"')
		if distance < 0 {
			return len(text)
		}
		at += distance
		if backslashes := at - len(bytes.TrimRight(text[:at], `\`)); backslashes%2 == 0 {
			return at + 1
		}
	}
}

// check holds a call of the given size to the limits.
func (o outline) check(size, limit int) error {
	switch {
	case size > limit && limit == maxAnonymousMessage:
		return tooLarge("a call without a token", limit)
	case size > limit:
		return tooLarge("the call", limit)
	case o.depth > maxDepth:
		return fmt.Errorf("the call is nested deeper than the limit of %d levels", maxDepth)
	case o.values > maxValues:
		return fmt.Errorf("the call has more than the limit of %d values", maxValues)
	case len(o.id) > maxName || len(o.method) > maxName:
		return fmt.Errorf("the call's ID or method is longer than the limit of %d bytes", maxName)
	}
	return nil
}
