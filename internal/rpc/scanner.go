package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A scanner walks JSON text with jsontext, and returns parts of that text without copying them.
// After the first error it reads nothing more, and returns nil for any value that is not whole.
type scanner struct {
	text    []byte
	source  bytes.Buffer // jsontext reads one of these in place
	decoder jsontext.Decoder
	err     error
	// depth is the deepest nesting so far, up to maxDepth+1. values counts the
	// elements and members, and one for each empty list or object.
	depth, values int
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// These make jsontext accept what encoding/json does, which decodes the text afterwards.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func newScanner(text []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(text)
	return s
}

func (s *scanner) reset(text []byte) {
	s.text, s.source, s.err, s.depth, s.values = text, *bytes.NewBuffer(text), nil, 0, 0
	s.decoder.Reset(&s.source, lenient...)
}

func (s *scanner) release() {
	s.reset(nil) // the pool must not keep a large message alive
	scanners.Put(s)
}

func (s *scanner) stop() { s.err = io.EOF }

func (s *scanner) offset() int { return int(s.decoder.InputOffset()) }

func (s *scanner) atList() bool { return s.decoder.PeekKind() == '[' }

// skip returns the next value.
func (s *scanner) skip() []byte { return s.read(func([]byte) { s.skip() }) }

// readList returns the next value, which is a list, and its elements up to the limit.
func (s *scanner) readList() (list []byte, elements []json.RawMessage) {
	list = s.read(func([]byte) {
		element := s.skip()
		if len(elements) <= maxValues {
			elements = append(elements, element)
		}
	})
	return list, elements
}

// read returns the next value. If that is a list or an object, it calls each to read
// every value in it. The name is a member's, in its quotes, and nil in a list.
func (s *scanner) read(each func(name []byte)) []byte {
	if s.err != nil {
		return nil
	}
	kind := s.decoder.PeekKind()
	if kind != '{' && kind != '[' {
		return s.readWhole()
	}
	s.depth = max(s.depth, s.decoder.StackDepth()+1)
	if s.decoder.StackDepth() == maxDepth { // the message will be refused, so the rest of its depth does not count
		return s.readWhole()
	}
	s.readBracket()
	start, count := s.offset()-1, 0
	for ; s.err == nil && !s.atEnd(); count++ {
		var name []byte
		if kind == '{' {
			name = s.readWhole()
		}
		each(name)
	}
	s.readBracket()
	s.values += max(count, 1)
	if s.err != nil {
		return nil
	}
	return s.text[start:s.offset()]
}

func (s *scanner) atEnd() bool {
	kind := s.decoder.PeekKind()
	return kind == '}' || kind == ']'
}

func (s *scanner) readBracket() {
	if s.err == nil {
		_, s.err = s.decoder.ReadToken()
	}
}

func (s *scanner) readWhole() []byte {
	value, err := s.decoder.ReadValue()
	if err == nil && s.offset() == len(s.text) && s.decoder.StackDepth() > 0 {
		err = io.ErrUnexpectedEOF // a number that was cut looks whole
	}
	s.err = err
	if err != nil {
		return nil
	}
	return s.text[s.offset()-len(value) : s.offset()]
}

// elementsOf splits a JSON list. Null, and no text at all, have no elements.
func elementsOf(text []byte) ([]json.RawMessage, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || string(text) == "null" {
		return nil, nil
	}
	s := newScanner(text)
	defer s.release()
	if !s.atList() {
		return nil, errors.New("not a list")
	}
	_, elements := s.readList()
	return elements, s.err
}
