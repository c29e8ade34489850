package child

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
)

// input is a child's standard input: the request line, then any data.
type input struct {
	childEnd, ourEnd *os.File
	content          io.Reader
	failure          chan error // holds the error, if reading the data failed
}

func newInput(req Request, resultPath string) (*input, error) {
	line := requestLine{Protocol: protocolVersion, ResultPath: resultPath, Request: req}
	var data int64
	if takesData(req.Task) {
		if req.Data == nil {
			return nil, errors.New("the piece has no data")
		}
		if count, ok := piece.ZeroCount(req.Data); ok {
			line.Zeros = &count
		} else {
			data = int64(req.PieceSize)
		}
	}
	encoded, err := encodeRequest(line)
	if err != nil {
		return nil, err
	}
	in := &input{
		content: io.MultiReader(bytes.NewReader(encoded), io.LimitReader(req.Data, data)),
		failure: make(chan error, 1),
	}
	in.childEnd, in.ourEnd, err = os.Pipe()
	return in, err
}

func encodeRequest(line requestLine) ([]byte, error) {
	encoded, err := json.Marshal(line)
	if len(encoded) >= maxMessageSize {
		return nil, fmt.Errorf("the request is over the limit of %s", units.Bytes(maxMessageSize))
	}
	return append(encoded, '\n'), err
}

// feed writes the input. A failed write only means that the child stopped
// reading, and its exit will say why.
func (in *input) feed() {
	defer in.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := in.content.Read(buffer)
		if _, err := in.ourEnd.Write(buffer[:n]); err != nil {
			return
		}
		if err != nil {
			if err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken stream, not its end
				in.failure <- err
			}
			return
		}
	}
}

// dataError tells a broken stream from a short one, which the child cannot.
// It is set before the child sees its input end.
func (in *input) dataError() error {
	select {
	case err := <-in.failure:
		return err
	default:
		return nil
	}
}

func (in *input) close() { _ = in.ourEnd.Close() }
