package child

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

func TestAWatchReadsWhatBecameOfTheGPU(t *testing.T) {
	const noGPU = "no GPU found, falling back to CPU tree builder: none"
	for line, want := range map[string]Status{
		noGPU: {Fallback: noGPU},
		"GPU Multiexp failed! Falling back to CPU... Error: lost":                                 {Fallback: "GPU Multiexp failed! Falling back to CPU... Error: lost"},
		"Cannot instantiate GPU FFT kernel! Error: none":                                          {Fallback: "Cannot instantiate GPU FFT kernel! Error: none"},
		"GPU acquired by a high priority process! Freeing up":                                     {Yielded: true},
		"generating tree c using the GPU":                                                         {TriedGPU: true},
		"GPU is available for FFT!\nGPU FFT kernel instantiated!\nGPU is available for Multiexp!": {TriedGPU: true},
		"GPU is available for FFT!\nGPU is available for FFT!":                                    {Fallback: "the library could not set up a kernel on the GPU"},
		"generating tree c using the CPU":                                                         {},
	} {
		watch := Watch{Dir: t.TempDir()}
		// A look may fall in the middle of a line.
		whole := "WARN library > " + line + "\nthe end"
		for _, log := range []string{whole[:20], whole, whole + "\n"} {
			must(t, os.WriteFile(filepath.Join(watch.Dir, logFile), []byte(log), 0o600))
			watch.Look()
		}
		if got := watch.Look(); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
}

func TestNoInheritedSettingHidesAFallbackOrUnsharesALock(t *testing.T) {
	t.Setenv("RUST_LOG", "off/only these words")
	t.Setenv("BELLPERSON_GPUS_PER_LOCK", "1")
	env := Child{Env: []string{"CUDA_VISIBLE_DEVICES=GPU-1"}, Shared: map[string]*os.File{"lock": nil}}.environment(hello())
	if levels, perLock := lookup(env, "RUST_LOG"), lookup(env, "BELLPERSON_GPUS_PER_LOCK"); levels != gpuLogLevels+",off" || perLock != "" {
		t.Errorf("got %q and %q", levels, perLock)
	}
}

func TestAFailureQuotesTheFirstPanic(t *testing.T) {
	const script = `echo "thread 'a' panicked at proof.rs:1:"; echo "the launch failed"; seq 9999
		echo "thread 'b' (7) panicked at core.rs:2:"; echo "panic in a destructor during cleanup"; exit 134`
	_, err := run(t, script, hello())
	wantError(t, err, "its first panic: thread 'a' panicked at proof.rs:1: | the launch failed")
}

func TestATaskYieldsForAsLongAsAnotherProgramHoldsItsLock(t *testing.T) {
	theirs := flock.New(filepath.Join(t.TempDir(), "priority.lock"))
	must(t, theirs.Lock())
	defer func() { _ = theirs.Close() }()
	// Their lock ends with the file's name. Each step waits for the task's own lock to follow it.
	const script = `own=$TMPDIR/priority.lock
		while flock --shared --nonblock "$own" true; do :; done
		rm "$THEIRS"
		flock --shared "$own" true
		exec ` + runDefault
	_, err := Child{Dir: t.TempDir(), Command: script, YieldTo: theirs.Path(), Env: []string{"THEIRS=" + theirs.Path()}}.Run(t.Context(), hello())
	must(t, err)
}
