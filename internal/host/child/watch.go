package child

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/sealyard/sealyard/internal/proof/sdr"
)

// waitingFile, in a Child's Dir, says what the task waits for. It is empty or absent while the task computes.
const waitingFile = "waiting"

// The library tells what it does with a GPU only in its log, and only at these levels.
const gpuLogLevels = "bellperson=info,storage_proofs_porep::stacked::vanilla::proof=info"

var (
	gpuUsed     = regexp.MustCompile(`generating tree .* using the GPU|GPU \S+ kernel instantiated|SupraSeal is being used`)
	gpuWanted   = regexp.MustCompile(`GPU is available for`)
	gpuYielded  = regexp.MustCompile(`GPU acquired by a high priority process`)
	gpuFallback = regexp.MustCompile(`(Cannot instantiate GPU|GPU \S+ failed! Falling back to CPU|no GPU found, falling back to CPU).*`)
)

// A Status is what a task has said of itself so far.
type Status struct {
	// Waiting is what it waits for at present, if anything.
	Waiting string
	// TriedGPU is set once the library has turned to a GPU, and Yielded once it has let go of it for a PoSt.
	TriedGPU, Yielded bool
	// Fallback quotes the library's first word that the CPU does a GPU's work.
	Fallback string
	// Labelling is zero unless the native engine has begun.
	Labelling sdr.Progress
}

// A Watch follows the task in a Child's Dir, whichever process started it.
type Watch struct {
	Dir string

	status Status
	// read is how much of the log has been looked at.
	read int64
	// settingUp is set between the library's turning to a GPU and its having a kernel there.
	settingUp bool
}

// Look returns the task's present status. It can be called after the task has ended.
func (w *Watch) Look() Status {
	waiting, _ := os.ReadFile(filepath.Join(w.Dir, waitingFile))
	w.status.Waiting = oneLine(string(waiting))
	w.status.Labelling = readLabelling(w.Dir)
	w.read = scanLog(filepath.Join(w.Dir, logFile), w.read, w.note)
	return w.status
}

func (w *Watch) note(line []byte) {
	fallback := string(gpuFallback.Find(line))
	switch {
	case gpuUsed.Match(line):
		w.status.TriedGPU, w.settingUp = true, false
	case gpuYielded.Match(line):
		w.status.Yielded = true
	case gpuWanted.Match(line) && bytes.HasSuffix(line, []byte("\n")):
		if w.settingUp { // This is the only sign that the FFT's kernel could not be had.
			fallback = "the library could not set up a kernel on the GPU"
		}
		w.settingUp = true
	}
	w.status.Fallback = cmp.Or(w.status.Fallback, oneLine(fallback))
}

// scanLog visits the lines after an offset, and returns the offset to go on from.
// A line that has no end yet is visited again the next time.
func scanLog(path string, offset int64, visit func(line []byte)) int64 {
	log, err := os.Open(path)
	if err != nil {
		return offset
	}
	defer func() { _ = log.Close() }()
	if _, err := log.Seek(offset, io.SeekStart); err != nil {
		return offset
	}
	lines := bufio.NewReaderSize(log, 16<<10) // longer lines come in parts
	for {
		line, err := lines.ReadSlice('\n')
		visit(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return offset
		}
		offset += int64(len(line))
	}
}

// sayWaiting is the task's side of Status.Waiting. It may fail: the task goes on all the same.
func sayWaiting(dir, reason string) {
	_ = os.WriteFile(filepath.Join(dir, waitingFile), []byte(reason), 0o600)
}
