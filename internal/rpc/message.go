package rpc

import (
	"encoding/json"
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

// readMessage stops one byte past the limit, so that the caller can tell.
func readMessage(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %s", what, units.Bytes(limit))
}

// An outline is what routing and limits need of a JSON-RPC message. It comes from one
// pass that decodes and copies nothing, and tells what it can of a cut or malformed message.
type outline struct {
	// id and method are JSON text, or nil.
	id, method []byte
	// params are the elements of the list at message[paramsStart:paramsEnd]. paramsEnd
	// is zero if the message has no such list, or is not valid.
	params                 []json.RawMessage
	paramsStart, paramsEnd int
	depth, values          int
}

func outlineOf(message []byte) (o outline) {
	s := newScanner(message)
	defer s.release()
	s.read(func(name []byte) {
		switch {
		case string(name) == `"id"`:
			o.id = s.skip()
		case string(name) == `"method"`:
			o.method = s.skip()
		case string(name) == `"params"` && s.atList():
			var list []byte
			list, o.params = s.readList()
			o.paramsStart, o.paramsEnd = s.offset()-len(list), s.offset()
		default:
			s.skip()
		}
	})
	if s.err != nil { // go-jsonrpc gets the message as it is, and reports the error
		o.params, o.paramsStart, o.paramsEnd = nil, 0, 0
	}
	o.depth, o.values = s.depth, s.values
	return o
}

// idOf returns a reply's ID as JSON text, and reads no further than that.
func idOf(reply []byte) (id []byte) {
	s := newScanner(reply)
	defer s.release()
	s.read(func(name []byte) {
		value := s.skip()
		if string(name) == `"id"` {
			id = value
			s.stop()
		}
	})
	return id
}

// check holds a call of the given size to the limits.
func (o outline) check(size, limit int) error {
	switch {
	case size > limit && limit == maxAnonymousMessage:
		return tooLarge("a call without a token", limit)
	case size > limit:
		return tooLarge("the call", limit)
	case size-(o.paramsEnd-o.paramsStart) > mediumMessage: // go-jsonrpc would copy that part several times
		return tooLarge("a batch, a malformed call, or the part of a call outside its list of parameters,", mediumMessage)
	case o.depth > maxDepth:
		return fmt.Errorf("the call is nested deeper than the limit of %d levels", maxDepth)
	case o.values > maxValues:
		return fmt.Errorf("the call has more than the limit of %d values", maxValues)
	case len(o.id) > maxName || len(o.method) > maxName:
		return fmt.Errorf("the call's ID or method is longer than the limit of %d bytes", maxName)
	}
	return nil
}
