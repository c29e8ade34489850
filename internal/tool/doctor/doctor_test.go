package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

func expect(t *testing.T, status Status, text string, findings ...Finding) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == status && strings.Contains(f.Detail+f.Mend, text) }) {
		t.Errorf("want %s with %q, got %+v", status, text, findings)
	}
}

func TestGPUFindings(t *testing.T) {
	healthy := hardware.GPUReport{GPUs: []storiface.GPU{{UUID: "GPU-a"}}}
	broken := hardware.GPUReport{GPUs: []storiface.GPU{{UUID: "GPU-a", Fault: "lost"}}, Problems: []string{"nvmlInit failed"}}
	cuda := flavour.Flavour{"cuda"}
	works := func(storiface.GPU) (time.Duration, error) { return time.Second, nil }
	fails := func(storiface.GPU) (time.Duration, error) { return 0, errors.New("no driver") }
	expect(t, OK, "on the CPU", checkGPUs(hardware.GPUReport{}, nil, works)...)
	expect(t, Warning, "no SNARK on the CPU", checkGPUs(hardware.GPUReport{}, flavour.Flavour{"cuda-supraseal"}, works)...)
	expect(t, OK, "GPU-a ran a small PC2", checkGPUs(healthy, cuda, works)...)
	expect(t, Failure, "no driver", checkGPUs(healthy, cuda, fails)...)
	expect(t, Warning, "make GPU=cuda", checkGPUs(healthy, nil, fails)...)
	expect(t, Warning, "--ignore-gpu GPU-a", checkGPUs(broken, cuda, works)...)
	expect(t, Warning, "nvmlInit", checkGPUs(broken, cuda, works)...)
}

func TestWorkersMayShareABoxWithinItsMemory(t *testing.T) {
	workers := []slots.Worker{{Name: "a", Memory: 64 << 30}, {Name: "b", Memory: 64 << 30}}
	expect(t, OK, "a, b", checkWorkers(workers, nil, hardware.Host{MachineMemory: 128 << 30}))
	expect(t, Warning, "overcommit", checkWorkers(workers, nil, hardware.Host{MachineMemory: 64 << 30}))
	expect(t, Failure, "SEALYARD_LOCK_DIR", checkWorkers(nil, errors.New("denied"), hardware.Host{}))
}

func TestHostFindings(t *testing.T) {
	expect(t, Warning, "--precommit1=false", checkSHA(false, nil))
	expect(t, Warning, "LimitNOFILE", checkOpenFiles(1024, nil))
	expect(t, OK, "100000", checkOpenFiles(wantedOpenFiles, nil))
	expect(t, Warning, "params fetch", checkParams(storiface.TTCommit2, params.Set{ParamsStatus: storiface.ParamsStatus{Insecure: true}}))
}

func TestOverrideFindings(t *testing.T) {
	check := func(env ...string) []Finding { return checkOverrides(storiface.ReadOverrides(env)) }
	expect(t, OK, "PC1_MAX_CONCURRENT", check("PC1_MAX_CONCURRENT=2")...)
	expect(t, Warning, "PC1_MAX_CONCURENT", check("PC1_MAX_CONCURENT=2")...)
	expect(t, Failure, "PC1_MIN_MEMORY", check("PC1_MIN_MEMORY=lots")...)
}

func TestTasksThatNeverFitAreNamed(t *testing.T) {
	findings := checkMemory(hardware.Host{MemPhysical: 128 << 30}, nil, 32<<30)
	expect(t, Warning, "C2 of a 32GiB sector never fits", findings...)
	if len(findings) != 1 {
		t.Errorf("only C2 needs more than 128 GiB, but got %+v", findings)
	}
}

func TestDiskFindings(t *testing.T) {
	parent := t.TempDir()
	repo := filepath.Join(parent, "new", "repo")
	expect(t, OK, parent+" has", checkDisks(repo, 2<<10)...)

	if err := paths.InitRepo(repo, &storiface.PathConfig{CanSeal: true}); err != nil {
		t.Fatal(err)
	}
	expect(t, OK, repo+" has", checkDisks(repo, 2<<10)...)
	expect(t, Warning, "free some space", checkDisks(repo, 1<<50)...)

	if err := os.Remove(filepath.Join(repo, "sectorstore.json")); err != nil {
		t.Fatal(err)
	}
	expect(t, Failure, "mount it", checkDisks(repo, 2<<10)...)
}

func TestAPathThatCannotBeWrittenIsFound(t *testing.T) {
	obstacles := map[string]func(dir string) error{
		"a file in a folder's place": func(dir string) error { return os.WriteFile(filepath.Join(dir, "cache"), nil, 0o700) },
	}
	if os.Getuid() != 0 { // Root is not held to modes.
		obstacles["a read-only path"] = func(dir string) error { return os.Chmod(dir, 0o500) }
		obstacles["a read-only folder"] = func(dir string) error { return os.Mkdir(filepath.Join(dir, "cache"), 0o500) }
	}
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			for status, config := range map[Status]storiface.PathConfig{Failure: {CanSeal: true}, Warning: {CanStore: true}} {
				dir := t.TempDir()
				t.Cleanup(func() { _ = os.Chmod(dir, 0o700) })
				if err := errors.Join(paths.InitRepo(dir, &config), os.RemoveAll(filepath.Join(dir, "cache")), obstruct(dir)); err != nil {
					t.Fatal(err)
				}
				expect(t, status, dir, checkDisks(dir, 2<<10)...)
				if left, _ := filepath.Glob(filepath.Join(dir, ".doctor-*")); left != nil {
					t.Errorf("the check left %q", left)
				}
			}
		})
	}
	expect(t, Failure, "cannot be written", checkDisks("/proc/no-repo", 2<<10)...)
}

func TestParametersAreThoseOfTheWorkersTasks(t *testing.T) {
	t.Setenv("FIL_PROOFS_PARAMETER_CACHE", t.TempDir())
	t.Setenv("SEALYARD_INSECURE_PARAMS", t.TempDir())
	check := func(tasks ...storiface.TaskType) []Finding { return checkOwnParams(tasks, 32<<30) }
	expect(t, Failure, "--circuits window", check(storiface.TTWindowPoSt)...)
	expect(t, Warning, "PR2 cannot run", check(storiface.TTCommit2, storiface.TTProveReplicaUpdate2)...)
	expect(t, OK, "none of the worker's tasks", check(storiface.TTPreCommit1)...)
}
