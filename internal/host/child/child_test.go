package child

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

const (
	helloCID   = "baga6ea4seaqfj7zrbb6q2hxmujslf6yo7ticj5tvto2wa23rhmw27cllg57dcfq"
	runDefault = `"$SEALYARD_EXECUTOR_DEFAULT" execute`
	resultPath = `"$TMPDIR/../result.json"`
)

func dataCid(data io.Reader, size abi.UnpaddedPieceSize) Request {
	return Request{Task: storiface.TTDataCid, Data: data, PieceSize: size}
}

func hello() Request { return dataCid(strings.NewReader("hello"), 127) }

func run(t *testing.T, command string, req Request, env ...string) (Result, error) {
	t.Helper()
	return Child{Command: command, Dir: t.TempDir(), Env: env}.Run(t.Context(), req)
}

func TestExecutorsAgree(t *testing.T) {
	for _, command := range []string{
		"",
		`echo '{"noise":1}'; echo more >&2; cd /; exec 3>/dev/null; exec ` + runDefault,
		"cat | " + runDefault + " >/dev/null",
	} {
		result, err := run(t, command, hello())
		if err != nil || result.Piece.PieceCID.String() != helloCID {
			t.Errorf("%q: got %+v, %v", command, result, err)
		}
	}
}

func TestLargeDataIsStreamed(t *testing.T) {
	data := bytes.Repeat([]byte("\n\x00data"), 100_000)
	want, err := piece.Commit(bytes.NewReader(data), 127<<13)
	must(t, err)
	if got, err := run(t, "", dataCid(bytes.NewReader(data), 127<<13)); err != nil || got.Piece != want {
		t.Errorf("got %+v, %v; want %v", got, err, want)
	}
}

func TestZerosAreNotSent(t *testing.T) {
	const size = 127 << 15
	req := Request{
		Task: storiface.TTAddPiece, Unsealed: filepath.Join(t.TempDir(), "unsealed"), PieceSize: size, Data: piece.Zeros(size),
		Sector: storiface.SectorRef{ProofType: abi.RegisteredSealProof_StackedDrg8MiBV1_1},
	}
	_, err := run(t, "head -n 1 | "+runDefault, req)
	must(t, err)
	if _, unread := piece.ZeroCount(req.Data); !unread {
		t.Error("the zeros were read")
	}
	if held, err := piece.Holds(req.Unsealed, 8<<20, 0, size); !held {
		t.Errorf("the piece is not in the file (error %v)", err)
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("MINER_API_INFO", "secret")
	t.Setenv("FULLNODE_API_INFO", "secret")
	t.Setenv("CHOICE", "inherited")
	req := hello()
	req.Sector.ID.Number, req.ParamsDir = 42, "/some params"
	child := Child{Dir: t.TempDir(), Command: "env; exec " + runDefault, Env: []string{"CHOICE=given"}}
	_, err := child.Run(t.Context(), req)
	must(t, err)
	log, err := os.ReadFile(child.path(logFile))
	must(t, err)
	for name, want := range map[string]string{
		"SEALYARD_TASK": "DC", "SEALYARD_SECTOR": "42", "TMPDIR": child.path(tempDir), "CHOICE": "given",
		"FIL_PROOFS_PARAMETER_CACHE": "/some params", "MINER_API_INFO": "", "FULLNODE_API_INFO": "",
	} {
		if got := lookup(strings.Split(string(log), "\n"), name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for command, want := range map[string][]string{
		runDefault + "; echo too hot; exit 3":        {"DC: ", "exit status 3", "too hot"},
		"kill -KILL $$":                              {"signal: killed"},
		"no-such-executor":                           {"exit status 127", "no-such-executor"},
		"true":                                       {"wrote no result"},
		"echo junk >" + resultPath:                   {"malformed"},
		"echo null >" + resultPath:                   {"is null"},
		"echo {} >" + resultPath:                     {"lacks the task's output"},
		"mkfifo " + resultPath:                       {"not a file"},
		"truncate -s 1G " + resultPath:               {"limit of 256 MiB"},
		"cat >/dev/null; " + runDefault:              {"standard input is empty"},
		`seq 99999; printf '\033[1mend\a\n'; exit 1`: {"99999 | end"},
	} {
		_, err := run(t, command, hello())
		wantError(t, err, want...)
		if err != nil && (len(err.Error()) > 2*maxQuoteSize || strings.ContainsAny(err.Error(), "\n\a\033")) {
			t.Errorf("%q: the error is not one short, plain line: %q", command, err)
		}
	}
}

func TestAFailureKeepsTheEndOfItsLog(t *testing.T) {
	_, err := run(t, "seq 100; exit 1", hello())
	if tail := LogTail(err); len(tail) != maxTailLines || tail[0] != "61" || !strings.HasSuffix(err.Error(), "ends: 99 | 100") {
		t.Errorf("got %v, with %q", err, tail)
	}
}

func TestTaskErrorIsStatedOnce(t *testing.T) {
	const cause = "DC: 100 bytes is not a piece size: use 127 times a power of two"
	for command, want := range map[string]string{
		"":                      cause + " (exit status 1)",
		runDefault + " || true": cause,
	} {
		if _, err := run(t, command, dataCid(piece.Zeros(100), 100)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", command, err, want)
		}
	}
}

func TestBrokenDataIsNotTakenForShortData(t *testing.T) {
	data := io.MultiReader(strings.NewReader("hello"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := run(t, "", dataCid(data, 127)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestStalledDataDoesNotHoldRun(t *testing.T) {
	stalled, source := io.Pipe()
	defer source.Close()
	_, err := run(t, "read -r request; exit 4", dataCid(stalled, 127))
	wantError(t, err, "exit status 4")

	stalled, source = io.Pipe()
	defer source.Close()
	ctx, cancel := context.WithCancelCause(t.Context())
	aborted := errors.New("aborted")
	go func(source io.Writer) {
		_, _ = source.Write([]byte("some"))
		cancel(aborted)
	}(source)
	_, err = Child{Dir: t.TempDir()}.Run(ctx, dataCid(stalled, 127))
	if !errors.Is(err, aborted) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestStartErrorIsReported(t *testing.T) {
	refused := errors.New("refused")
	child := Child{Dir: t.TempDir(), Start: func(*exec.Cmd) error { return refused }}
	if _, err := child.Run(t.Context(), hello()); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
}

func TestAResultAbove256MiBIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "result")
	must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 256<<20+1)))
	_, err := readOutcome(path)
	wantError(t, err, "over the limit of 256 MiB")
}
