package params

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/filecoin-project/go-state-types/abi"
)

func wantFiles(t *testing.T, dir string, files ...string) {
	t.Helper()
	want := slices.Sorted(slices.Values(append(files, markerName, lockName)))
	if got := namesIn(dir); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestAProvingRunCompletesAVerifyingOne(t *testing.T) {
	f := newFixture(t)
	for _, use := range []Use{Verifying, Proving} {
		set, err := f.generateSet(t.Context(), Seal, small, use, io.Discard)
		must(t, err)
		wantSet(t, set, f.insecure, insecureSample)
		wantFiles(t, f.insecure, sealOf(t, small).files(use)...)
	}

	f.generate = func(string, abi.SectorSize, string, string) error { return errors.New("generated again") }
	_, err := f.generateSet(t.Context(), Seal, small, Proving, io.Discard)
	must(t, err)
}

func TestGenerateMendsWhatAKilledRunLeft(t *testing.T) {
	f := newFixture(t)
	put(t, f.insecure, small, sample{insecureSample.key, insecureSample.params[:2000]})
	staging, err := os.MkdirTemp(f.insecure, stagingPattern)
	must(t, err)
	put(t, staging, small, insecureSample)

	_, err = f.generateSet(t.Context(), Seal, small, Proving, io.Discard)
	must(t, err)
	wantSet(t, f.find(Seal, small, Proving), f.insecure, insecureSample)
	wantFiles(t, f.insecure, sealOf(t, small).files(Proving)...)
}

// pauseGenerator makes the generator wait, with its files written, until resume is called.
func (f *fixture) pauseGenerator() (runs *atomic.Int32, resume func()) {
	runs, resumed := new(atomic.Int32), make(chan struct{})
	f.generate = func(circuit string, size abi.SectorSize, keyPath, paramsPath string) error {
		runs.Add(1)
		defer func() { <-resumed }()
		return writeInsecureSample(circuit, size, keyPath, paramsPath)
	}
	return runs, func() { close(resumed) }
}

// startGenerating returns once the run is blocked.
func (f *fixture) startGenerating(ctx context.Context) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := f.generateSet(ctx, Seal, small, Proving, io.Discard)
		done <- err
	}()
	synctest.Wait()
	return done
}

func TestTwoRunsAtOnceGenerateOnce(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		runs, resume := f.pauseGenerator()
		first, second := f.startGenerating(t.Context()), f.startGenerating(t.Context())
		if set := f.find(Seal, small, Verifying); set.Problem == "" {
			t.Errorf("found %+v while it was being generated", set)
		}
		resume()
		must(t, errors.Join(<-first, <-second))
		if runs.Load() != 1 {
			t.Errorf("the generator ran %d times", runs.Load())
		}
	})
}

func TestInterruptedRunsLeaveNothing(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		_, resume := f.pauseGenerator()
		defer resume()
		ctx, cancel := context.WithCancel(t.Context())
		generating, waiting := f.startGenerating(ctx), f.startGenerating(ctx)
		cancel()
		wantError(t, <-generating, "canceled")
		wantError(t, <-waiting, "canceled")
		wantFiles(t, f.insecure)
	})
}

func TestAFailedRunLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.generate = func(circuit string, size abi.SectorSize, keyPath, _ string) error {
		return errors.Join(writeInsecureSample(circuit, size, keyPath, ""), errors.New("the disk is full"))
	}
	_, err := f.generateSet(t.Context(), Seal, small, Proving, io.Discard)
	wantError(t, err, "the disk is full")
	wantFiles(t, f.insecure)
}

func TestGenerateRefusesLargeSectors(t *testing.T) {
	f := newFixture(t)
	_, err := f.generateSet(t.Context(), Seal, 512<<20, Verifying, io.Discard)
	wantError(t, err, "above 8MiB: run `miner params fetch --sector-size 512MiB`")
	if names := namesIn(f.insecure); names != nil {
		t.Errorf("the refusal left %q", names)
	}
}

func TestGenerateStaysAwayFromOfficialParameters(t *testing.T) {
	for name, arrange := range map[string]func(*testing.T, *fixture){
		"same path": func(t *testing.T, f *fixture) { t.Setenv(officialDirEnv, f.insecure+"/") },
		"symbolic link": func(t *testing.T, f *fixture) {
			must(t, os.MkdirAll(f.insecure, 0o755))
			link := filepath.Join(t.TempDir(), "link")
			must(t, os.Symlink(f.insecure, link))
			t.Setenv(officialDirEnv, link)
		},
		"official key": func(t *testing.T, f *fixture) { put(t, f.insecure, small, sample{key: officialSample.key}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			arrange(t, f)
			before := namesIn(f.insecure)
			_, err := f.generateSet(t.Context(), Seal, small, Proving, io.Discard)
			wantError(t, err, "is for official parameters")
			if after := namesIn(f.insecure); !slices.Equal(before, after) {
				t.Errorf("the directory went from %q to %q", before, after)
			}
		})
	}
}
