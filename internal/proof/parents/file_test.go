package parents

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"
)

const (
	plain     = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	synthetic = abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep
)

// use opens and closes a file, and reports whether that built it.
func use(t *testing.T, dir Dir, proof abi.RegisteredSealProof) (path string, built bool) {
	t.Helper()
	var reasons []string
	file, err := dir.Open(proof, func(reason string) { reasons = append(reasons, reason) })
	must(t, err)
	must(t, file.Close())
	if reasons[len(reasons)-1] != "" {
		t.Errorf("the last of the reasons %q stays on show", reasons)
	}
	return file.path, slices.Contains(reasons, whileBuilding)
}

func TestADamagedFileIsMadeAgain(t *testing.T) {
	for _, proof := range []abi.RegisteredSealProof{plain, synthetic} {
		dir := Dir(t.TempDir())
		path, _ := use(t, dir, proof)
		right, err := os.ReadFile(path)
		must(t, err)
		flipped := slices.Clone(right)
		flipped[1000] ^= 4
		for name, damaged := range map[string][]byte{
			"a flipped bit": flipped, "cut short": right[:100], "too long": append(slices.Clone(right), 0), "never filled": make([]byte, len(right)),
		} {
			must(t, os.WriteFile(path, damaged, 0o644))
			_ = os.Remove(path + digestSuffix) // as if Lotus had made the file
			use(t, dir, proof)
			if got, _ := os.ReadFile(path); !bytes.Equal(got, right) {
				t.Errorf("proof type %d, %s: the file is still wrong", proof, name)
			}
		}
		_ = os.Remove(path + digestSuffix)
		if _, built := use(t, dir, proof); built {
			t.Errorf("proof type %d: a good file was made again", proof)
		}
	}
}

func TestAFileThatDoesNotReadBackAsItWasWrittenIsRefused(t *testing.T) {
	for _, proof := range []abi.RegisteredSealProof{plain, synthetic} {
		g, err := GraphOf(proof)
		must(t, err)
		dir := Dir(t.TempDir())
		_, err = dir.Open(proof, func(reason string) {
			if reason == whileChecking {
				content, err := os.ReadFile(dir.PathOf(g))
				must(t, err)
				content[len(content)-1] ^= 1
				must(t, os.WriteFile(dir.PathOf(g), content, 0o644))
			}
		})
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("proof type %d: got %v", proof, err)
		}
	}
}

func TestDamageDuringARunIsNoticedAtItsEnd(t *testing.T) {
	for name, test := range map[string]struct {
		flip byte
		want error
	}{"a flipped bit": {1, ErrDamaged}, "the same bytes": {0, nil}} {
		file, err := Dir(t.TempDir()).Open(plain, func(string) {})
		must(t, err)
		content, err := os.ReadFile(file.path)
		must(t, err)
		content[7] ^= test.flip
		must(t, os.WriteFile(file.path, content, 0o644))
		must(t, os.Chtimes(file.path, time.Time{}, time.Now().Add(time.Hour))) // the clock may not have ticked
		if err := file.Close(); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestATaskSaysThatItWaitsForAnother(t *testing.T) {
	for name, lockOf := range map[string]func(Dir, string) string{
		"one of ours":   func(dir Dir, _ string) string { return dir.path(lockName) },
		"a stock Lotus": func(_ Dir, path string) string { return path },
	} {
		dir := Dir(t.TempDir())
		path, _ := use(t, dir, plain)
		right, err := os.ReadFile(path)
		must(t, err)
		must(t, os.Remove(path))
		other := flock.New(lockOf(dir, path))
		must(t, other.Lock())

		var reasons []string
		file, err := dir.Open(plain, func(reason string) {
			reasons = append(reasons, reason)
			if reason == whileAwaiting {
				must(t, errors.Join(os.WriteFile(path, right, 0o644), other.Close()))
			}
		})
		must(t, err)
		must(t, file.Close())
		if want := []string{whileAwaiting, whileChecking, ""}; !slices.Equal(reasons, want) {
			t.Errorf("%s: got %q, want %q", name, reasons, want)
		}
	}
}

func TestAKilledMakersFileIsClearedAway(t *testing.T) {
	dir := Dir(t.TempDir())
	left := dir.path(filePrefix + "other" + fileSuffix + partialSuffix)
	must(t, os.WriteFile(left, make([]byte, 584), 0o644))
	use(t, dir, plain)
	if _, err := os.Stat(left); err == nil {
		t.Error("the partial file is still there")
	}
}

func TestAFullDiskIsNamedAndLeftAsItWas(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skip("needs the right to mount:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, 0) })
	_, err := Dir(dir).Open(abi.RegisteredSealProof_StackedDrg8MiBV1_1, func(string) {})
	if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "the parent cache needs 14 MiB in "+dir) {
		t.Errorf("got %v", err)
	}
	if small, large := Dir(dir).Problem(2<<10), Dir(dir+"/not-yet").Problem(8<<20); small != "" || !strings.Contains(large, "which has 1 MiB free") {
		t.Errorf("got %q and %q", small, large)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != lockName {
		t.Errorf("it left %v", left)
	}
}

func TestADirectoryThatCannotBeWrittenServesOnlyTheFilesThatItHas(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		t.Skip("needs the right to mount:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, 0) })
	use(t, Dir(dir), plain)
	must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	use(t, Dir(dir), plain)
	if has, lacks := Dir(dir).ProblemFor(plain), Dir(dir).ProblemFor(synthetic); has != "" || !strings.Contains(lacks, "let this user write there") {
		t.Errorf("got %q and %q", has, lacks)
	}
}

// BenchmarkMake is all that a box's first PC1 does for the graph: it computes, writes and checks the file.
func BenchmarkMake(b *testing.B) {
	const proof, nodes = abi.RegisteredSealProof_StackedDrg8MiBV1_1, 8 << 20 / nodeSize
	began := cpuTime()
	for b.Loop() {
		file, err := Dir(b.TempDir()).Open(proof, func(string) {})
		must(b, err)
		must(b, errors.Join(file.Close(), os.Remove(file.path)))
	}
	b.ReportMetric(float64(cpuTime()-began)/float64(b.N*nodes), "cpu-ns/node")
}
