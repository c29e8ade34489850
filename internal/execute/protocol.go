package execute

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proofs"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// TaskVerify checks the proof in Input. It is never scheduled.
const TaskVerify storiface.TaskType = "sealyard/v0/verify"

// ErrBadProof means that TaskVerify checked the proof and found it invalid.
var ErrBadProof = proofs.ErrBadProof

const (
	protocolVersion = 1
	// maxMessageSize bounds a request line and a result. The largest in use is
	// C1's output for a 32 GiB sector: 50 MB, and a third more in base64.
	maxMessageSize = 256 << 20
)

// A Request is one task. Each field names the tasks that read it.
type Request struct {
	Task   storiface.TaskType
	Sector storiface.SectorRef

	Unsealed string `json:",omitzero"` // AP, PC1, FUS
	Sealed   string `json:",omitzero"` // PC1, PC2, C1
	Cache    string `json:",omitzero"` // PC1, PC2, C1, FIN

	Existing  []abi.UnpaddedPieceSize       `json:",omitzero"` // AP
	PieceSize abi.UnpaddedPieceSize         `json:",omitzero"` // AP, DC
	Ticket    abi.SealRandomness            `json:",omitzero"` // PC1, C1, verify
	Seed      abi.InteractiveSealRandomness `json:",omitzero"` // C1, verify
	Pieces    []abi.PieceInfo               `json:",omitzero"` // PC1, C1
	Cids      storiface.SectorCids          `json:",omitzero"` // C1, verify
	Input     []byte                        `json:",omitzero"` // PC2, C2, verify: the output of the task before
	Keep      []storiface.Range             `json:",omitzero"` // FUS
	ParamsDir string                        `json:",omitzero"` // C2, verify

	// Data is the piece, for AP and DC. No more than PieceSize bytes are read.
	Data io.Reader `json:"-"`
}

// A Result is what a task produced.
type Result struct {
	Piece  abi.PieceInfo        `json:",omitzero"` // AP, DC
	Cids   storiface.SectorCids `json:",omitzero"` // PC2
	Output []byte               `json:",omitzero"` // PC1, C1, C2

	// Warnings are for the operator, one line each, although the task succeeded.
	Warnings []string `json:",omitzero"`
}

// requestLine is the first line of an executor's input.
type requestLine struct {
	Protocol   int
	ResultPath string
	Zeros      *int64 `json:",omitzero"` // a count of zero bytes, sent in place of the data
	Request
}

// outcome is the content of the result file.
type outcome struct {
	Result
	Error    string `json:",omitzero"`
	BadProof bool   `json:",omitzero"`
}

func taskName(task storiface.TaskType) string {
	if task == TaskVerify {
		return "VERIFY"
	}
	return task.Short()
}

func takesData(task storiface.TaskType) bool {
	return task == storiface.TTAddPiece || task == storiface.TTDataCid
}

// answers reports whether the result has what the task is meant to produce.
func (r Result) answers(req Request) bool {
	switch req.Task {
	case storiface.TTAddPiece, storiface.TTDataCid:
		return r.Piece.PieceCID.Defined() && r.Piece.Size == req.PieceSize.Padded()
	case storiface.TTPreCommit2:
		return r.Cids.Sealed.Defined() && r.Cids.Unsealed.Defined()
	case storiface.TTPreCommit1, storiface.TTCommit1, storiface.TTCommit2:
		return len(r.Output) > 0
	default:
		return true
	}
}

func writeOutcome(path string, result Result, taskErr error) error {
	report := outcome{Result: result}
	if taskErr != nil {
		report = outcome{Error: taskErr.Error(), BadProof: errors.Is(taskErr, ErrBadProof)}
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o600)
}

func readOutcome(path string) (outcome, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return outcome{}, errors.New("the executor wrote no result: a script should end with `exec worker execute`")
	case err != nil:
		return outcome{}, err
	case !info.Mode().IsRegular():
		return outcome{}, errors.New("the executor's result is not a file")
	case info.Size() > maxMessageSize:
		return outcome{}, fmt.Errorf("the executor's result is over the limit of %s", units.Bytes(maxMessageSize))
	}
	encoded, err := os.ReadFile(path)
	if err != nil {
		return outcome{}, err
	}
	var report *outcome
	if err := json.Unmarshal(encoded, &report); err != nil {
		return outcome{}, fmt.Errorf("the executor's result is malformed: %w", err)
	}
	if report == nil {
		return outcome{}, errors.New("the executor's result is null")
	}
	return *report, nil
}
