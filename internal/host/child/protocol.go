package child

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// These tasks are never scheduled: a daemon runs them for its own needs.
const (
	// TaskVerify checks the seal proof in Input.
	TaskVerify storiface.TaskType = "sealyard/v0/verify"
	// TaskVerifyUpdate checks the update proof in Input.
	TaskVerifyUpdate storiface.TaskType = "sealyard/v0/verify/update"
	// TaskVerifyPoSt merges the partitions' Proofs, and checks the outcome.
	TaskVerifyPoSt storiface.TaskType = "sealyard/v0/verify/post"
	// TaskChallenge draws the challenges of a PoSt and, for a Winning one, its sector.
	TaskChallenge storiface.TaskType = "sealyard/v0/post/challenge"
	// TaskVanilla answers the Replicas' challenges from their files. Run it with ReadChallenges.
	TaskVanilla storiface.TaskType = "sealyard/v0/post/vanilla"
)

var ownTaskNames = map[storiface.TaskType]string{
	TaskVerify: "VERIFY", TaskVerifyUpdate: "VERIFY", TaskVerifyPoSt: "VERIFY",
	TaskChallenge: "CHALLENGE", TaskVanilla: "VANILLA",
}

// ErrBadProof means that a proof was checked and found invalid.
var ErrBadProof = ffi.ErrBadProof

const (
	protocolVersion = 1
	// maxMessageSize bounds a request line and a result. The largest in use is
	// C1's output for a 32 GiB sector: 50 MB, and a third more in base64.
	maxMessageSize = 256 << 20
)

// A Replica is a sector as a PoSt sees it.
type Replica = ffi.Replica

// A Request is one task. Its entry in storiface's table says which files and parameters it is given.
type Request struct {
	Task storiface.TaskType
	// A PoSt reads only the miner's ID and the proof type from Sector.
	Sector storiface.SectorRef

	// These are the paths of the task's files.
	Unsealed    string `json:",omitzero"`
	Sealed      string `json:",omitzero"`
	Cache       string `json:",omitzero"`
	Update      string `json:",omitzero"`
	UpdateCache string `json:",omitzero"`
	// Scratch is a directory with room for a cache. The default is TMPDIR.
	Scratch string `json:",omitzero"`
	// EmptyTree, if set, names the tree-d that empty sectors share on the path of Cache. It need not exist.
	EmptyTree string `json:",omitzero"`
	// TrimVersion, unless zero, is the only version of its cache that FIN or FRU may trim.
	TrimVersion sectorfile.Version `json:",omitzero"`

	Existing  []abi.UnpaddedPieceSize       `json:",omitzero"` // the pieces before the one to add
	PieceSize abi.UnpaddedPieceSize         `json:",omitzero"`
	Range     storiface.Range               `json:",omitzero"` // what to unseal
	Ticket    abi.SealRandomness            `json:",omitzero"`
	Seed      abi.InteractiveSealRandomness `json:",omitzero"`
	Pieces    []abi.PieceInfo               `json:",omitzero"`
	Cids      storiface.SectorCids          `json:",omitzero"` // CommR and CommD
	SectorKey cid.Cid                       `json:",omitzero"` // CommR before an update
	Input     []byte                        `json:",omitzero"` // the output of the task before
	Proofs    [][]byte                      `json:",omitzero"` // vanilla proofs, or the partitions of a PoSt to verify
	Keep      []storiface.Range             `json:",omitzero"` // what stays of the unsealed file
	ParamsDir string                        `json:",omitzero"` // for a task that makes or verifies a SNARK
	Cores     Cores                         `json:",omitzero"` // for a task that runs SDR
	// Passes, unless zero, has the native engine do the labelling of a PC1 or an UNS.
	Passes int `json:",omitzero"`
	// KeepReceipts has its PC1 leave the layers' receipts in the cache, for the worker to drop.
	KeepReceipts bool `json:",omitzero"`
	// ExternalPC2 is a command that stands in for the library's PC2, as under Lotus's --external-pc2.
	ExternalPC2 string `json:",omitzero"`

	PoStProof     abi.RegisteredPoStProof `json:",omitzero"` // WDP, WNP, challenge, vanilla, verify
	Randomness    abi.PoStRandomness      `json:",omitzero"` // WDP, WNP, challenge, verify
	Partition     int                     `json:",omitzero"` // WDP
	Replicas      []Replica               `json:",omitzero"` // WDP, WNP, challenge, vanilla, verify
	ParallelReads int                     `json:",omitzero"` // vanilla: zero is no limit
	ReadTimeout   time.Duration           `json:",omitzero"` // vanilla: for each replica; zero is no limit

	// Data is the piece, for AP and DC. No more than PieceSize bytes are read.
	Data io.Reader `json:"-"`
}

// A Result is what a task produced.
type Result struct {
	// A scheduled task fills in at most one of these: see storiface.TaskOutput.
	Piece  abi.PieceInfo        `json:",omitzero"`
	Cids   storiface.SectorCids `json:",omitzero"`
	Output []byte               `json:",omitzero"` // also the merged proof of TaskVerifyPoSt
	Proofs [][]byte             `json:",omitzero"`

	Replicas []Replica `json:",omitzero"` // challenge: those to prove, by number
	Readings []Reading `json:",omitzero"` // vanilla: one for each replica

	// Warnings are for the operator, one line each, although the task succeeded.
	Warnings []string `json:",omitzero"`
}

// A Reading is one replica's vanilla proof, or why there is none.
type Reading struct {
	Proof []byte `json:",omitzero"`
	Error string `json:",omitzero"`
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
	Error    string                   `json:",omitzero"`
	BadProof bool                     `json:",omitzero"`
	NoSpace  bool                     `json:",omitzero"`
	Damaged  storiface.SectorFileType `json:",omitzero"`
}

func taskName(task storiface.TaskType) string {
	return cmp.Or(ownTaskNames[task], task.Short())
}

func takesData(task storiface.TaskType) bool { return slices.Contains(task.Traits().Params, "data") }

// answers reports whether the result has what the task is meant to produce.
func (r Result) answers(req Request) bool {
	switch output := req.Task.Traits().Output; {
	case output == storiface.OutputPiece:
		return r.Piece.PieceCID.Defined() && r.Piece.Size == req.PieceSize.Padded()
	case output == storiface.OutputCids:
		return r.Cids.Sealed.Defined() && r.Cids.Unsealed.Defined()
	case output == storiface.OutputBytes, req.Task == TaskVerifyPoSt:
		return len(r.Output) > 0
	case output == storiface.OutputProofs:
		return len(r.Proofs) > 0
	case req.Task == TaskChallenge:
		return len(r.Replicas) > 0
	case req.Task == TaskVanilla:
		return len(r.Readings) == len(req.Replicas)
	default:
		return true
	}
}

func writeOutcome(path string, result Result, taskErr error) error {
	report := outcome{Result: result}
	if taskErr != nil {
		report = failedOutcome(taskErr)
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
