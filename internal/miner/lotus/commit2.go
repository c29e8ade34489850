package lotus

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

// maxAroundOutput bounds the rest of a C2 callback, on either side of C1's output.
const maxAroundOutput = 4 << 10

var outputStart = regexp.MustCompile(`"Commit1Out"\s*:\s*"`)

// ReadCommit2Request decodes all but Commit1Out, whose bytes it streams to output. That is
// 50 MB at 32GiB, lotus-miner may send 256 at once, and a JSON decoder would hold each several times.
func ReadCommit2Request(body io.Reader, output io.Writer) (request Commit2Request, err error) {
	text := bufio.NewReaderSize(body, 8*maxAroundOutput)
	head, _ := text.Peek(maxAroundOutput) // a short one may be whole
	found := outputStart.FindIndex(head)
	if found == nil {
		return request, errors.New("it has no Commit1Out")
	}
	head = bytes.Clone(head[:found[1]])
	_, _ = text.Discard(len(head)) // they are in the buffer
	if _, err := io.Copy(output, base64.NewDecoder(base64.StdEncoding, untilQuote{text})); err != nil {
		return request, err
	}
	tail, err := io.ReadAll(io.LimitReader(text, maxAroundOutput))
	if err != nil {
		return request, err
	}
	return request, json.Unmarshal(append(head, tail...), &request)
}

// untilQuote ends before the next quotation mark.
type untilQuote struct{ text *bufio.Reader }

func (u untilQuote) Read(buffer []byte) (int, error) {
	ahead, err := u.text.Peek(min(len(buffer), u.text.Size()))
	if end := bytes.IndexByte(ahead, '"'); end >= 0 {
		ahead, err = ahead[:end], io.EOF
	}
	n, _ := u.text.Discard(copy(buffer, ahead)) // they are in the buffer
	return n, err
}
