package proofs_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// choose returns what options.sh makes of make's options: cargo's features, the CUDA architectures and rustc's features.
func (b box) choose(t *testing.T, options ...string) (chosen []string, err error) {
	t.Helper()
	script, err := filepath.Abs("options.sh")
	must(t, err)
	cmd := b.command(filepath.Join(b.tools, "bash"), "-euc", `
		die() { echo "$*" && exit 1; }
		need_tool() { :; }
		need_library() { :; }
		switched_on() { [[ ${!1:-} == 1 ]]; }
		. "$0"
		choose_features
		printf '%s\n' "${features[*]}" "${cuda_archs[*]}" "$target_features"`, script)
	cmd.Env = append(cmd.Env, options...)
	out, err := cmd.CombinedOutput()
	return strings.Split(string(out), "\n"), err
}

func TestTheCPUFeaturesAreUpstreamsButForAVX(t *testing.T) {
	b := newBox(t)
	dir, err := b.command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	must(t, err)
	listed, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "rust", "rustc-target-features-optimized.json"))
	must(t, err)
	var upstream []struct {
		Feature string `json:"rustc_target_feature"`
		Flag    string `json:"check_cpu_for_feature"`
	}
	must(t, json.Unmarshal(listed, &upstream))
	cpu, err := os.ReadFile("/proc/cpuinfo")
	must(t, err)
	var want []string
	for _, entry := range upstream {
		if slices.Contains(strings.Fields(string(cpu)), entry.Flag) && !strings.HasPrefix(entry.Flag, "avx") {
			want = append(want, entry.Feature)
		}
	}
	if got, err := b.choose(t); err != nil || got[2] != strings.Join(want, ",") {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	if got, err := b.choose(t, "PORTABLE=1"); err != nil || got[2] != "" {
		t.Errorf("a portable build got %q, %v", got, err)
	}
}

func TestMulticoreSDRComesWithHwloc(t *testing.T) {
	b := newBox(t)
	has := func(options ...string) bool {
		got, err := b.choose(t, options...)
		must(t, err)
		return got[0] == "multicore-sdr"
	}
	if !has() || has("MULTICORE=0") {
		t.Error("with hwloc it should be in, unless it is switched off")
	}
	must(t, os.Remove(filepath.Join(b.libraries, "hwloc.pc")))
	if has() {
		t.Error("without hwloc it should be left out")
	}
}

func TestCUDAArchitectures(t *testing.T) {
	b := newBox(t)
	const toolkit = "#!/bin/sh\nfor arch in 70 75 80 86 87 89 90 100; do echo sm_$arch; done\n"
	must(t, os.WriteFile(filepath.Join(b.tools, "nvcc"), []byte(toolkit), 0o700))
	for typed, want := range map[string]string{
		"": "75 80 86 89 90 100", "86": "86", "sm_100, SM_86": "86 100", "8.9;7.0;8.9\r": "70 89",
	} {
		if got, err := b.choose(t, "GPU=cuda", "CUDA_ARCHS="+typed); err != nil || got[1] != want {
			t.Errorf("%q: got %q, %v, want %q", typed, got, err, want)
		}
	}
	for _, typed := range []string{"120", "ampere", "8", "*", "sm"} {
		if got, err := b.choose(t, "GPU=cuda", "CUDA_ARCHS="+typed); err == nil || !strings.Contains(got[0], "this toolkit lacks: it has sm_70") {
			t.Errorf("%q: got %q, %v", typed, got, err)
		}
	}
}

func TestADriverIsLoadedAtRunTimeIfItIsThere(t *testing.T) {
	dir := t.TempDir()
	cc := func(source string, args ...string) {
		cmd := exec.Command("cc", append([]string{"-x", "c", "-"}, args...)...)
		cmd.Stdin = strings.NewReader(source)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	program := filepath.Join(dir, "program")
	// More arguments than there are registers for them.
	const function = "int cuSum(int a, int b, int c, int d, int e, int f, int g, int h, int i)"
	cc(function+"; int main(void) { return cuSum(1, 2, 3, 4, 5, 6, 7, 8, 9); }",
		"src/driver.c", `-DDRIVER="libdriver.so"`, "-DNO_DEVICE=100", "-DFUNCTIONS=EACH(cuSum) EACH(cuNewer)", "-o", program, "-ldl")
	status := func() int {
		cmd := exec.Command(program)
		cmd.Env = []string{"LD_LIBRARY_PATH=" + dir}
		_ = cmd.Run()
		return cmd.ProcessState.ExitCode()
	}
	if got := status(); got != 100 {
		t.Errorf("without the driver: got %d", got)
	}
	cc(function+" { return a + b + c + d + e + f + g + h + i; }", "-shared", "-fPIC", "-o", filepath.Join(dir, "libdriver.so"))
	if got := status(); got != 45 {
		t.Errorf("with the driver: got %d", got)
	}
}
