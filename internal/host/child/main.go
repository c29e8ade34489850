package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
)

const usageHint = "execute is started by a worker or by its --executor script, not by hand"

// Main is the executor: it performs the task on standard input. The caller
// prints the error, if there is one, and exits non-zero.
func Main() error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("standard input is a terminal: " + usageHint)
	}
	line, err := readRequest(os.Stdin)
	if err != nil {
		return err
	}
	result, taskErr := perform(line.Request, filepath.Dir(line.ResultPath))
	if err := writeOutcome(line.ResultPath, result, taskErr); err != nil && taskErr == nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return taskErr
}

// readRequest reads the first line, and leaves the rest of input as its Data.
func readRequest(input io.Reader) (requestLine, error) {
	var line requestLine
	limited := &io.LimitedReader{R: input, N: maxMessageSize}
	decoder := json.NewDecoder(limited)
	err := decoder.Decode(&line)
	switch {
	case err != nil && limited.N == 0:
		return line, fmt.Errorf("the request is over the limit of %s", units.Bytes(maxMessageSize))
	case errors.Is(err, io.EOF):
		return line, errors.New("standard input is empty: " + usageHint + ", and a script must leave the input unread")
	case line.Protocol != 0 && line.Protocol != protocolVersion:
		return line, fmt.Errorf("the worker speaks executor protocol %d and this binary speaks %d: use one version for both",
			line.Protocol, protocolVersion)
	case err != nil || line.Protocol == 0 || line.ResultPath == "":
		return line, errors.New("standard input does not hold a task: " + usageHint)
	}
	line.Data = io.MultiReader(decoder.Buffered(), input)
	var newline [1]byte
	if _, err := io.ReadFull(line.Data, newline[:]); err != nil || newline[0] != '\n' {
		return line, errors.New("the request does not end with a newline")
	}
	if line.Zeros != nil {
		line.Data = piece.Zeros(*line.Zeros)
	}
	return line, nil
}
