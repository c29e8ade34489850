//go:build ffi

package scale

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

const (
	startTimeout = time.Minute
	// lifetime ends a benchmark whose miner is stuck, which go test's -timeout does not.
	lifetime = 4 * time.Minute
)

var profileDir = os.Getenv("SEALYARD_BENCH_PROFILES")

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// buildMiner takes its build tags from GOFLAGS, which make sets.
func buildMiner(b *testing.B) (program string) {
	program = filepath.Join(b.TempDir(), "miner")
	if output, err := exec.Command("go", "build", "-o", program, "../../cmd/miner").CombinedOutput(); err != nil {
		b.Fatalf("building the miner: %v\n%s", err, output)
	}
	return program
}

// A miner is a process on SQLite, which lasts as long as the benchmark.
type miner struct {
	*api.Miner
	b            *testing.B
	program, dir string
	pid          int
	endpoint     api.Endpoint
}

func startMiner(b *testing.B, program string, flags ...string) *miner {
	m := &miner{b: b, program: program, dir: b.TempDir()}
	logDir := m.dir
	if profileDir != "" {
		logDir = profileDir
	}
	log, err := os.Create(filepath.Join(logDir, "miner.log"))
	must(b, err)
	defer log.Close()
	daemon := m.command(append([]string{"run", "--listen", "127.0.0.1:0"}, flags...)...)
	daemon.Stderr, daemon.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(b, daemon.Start())
	m.pid = daemon.Process.Pid
	watchdog := time.AfterFunc(lifetime, func() { _ = daemon.Process.Signal(syscall.SIGQUIT) })
	b.Cleanup(func() {
		watchdog.Stop()
		_ = daemon.Process.Kill() // it may have crashed
		_ = daemon.Wait()
	})

	for deadline := time.Now().Add(startTimeout); ; time.Sleep(10 * time.Millisecond) {
		if m.endpoint, err = repo.Endpoint(m.dir); err == nil {
			break
		}
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			b.Fatalf("the miner did not start:\n%s", output)
		}
	}
	var hangUp func()
	m.Miner, hangUp = api.DialMiner(m.endpoint)
	b.Cleanup(hangUp)
	return m
}

func (m *miner) command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.program, args...)
	cmd.Env = []string{"HOME=" + m.dir, "SEALYARD_MINER_PATH=" + m.dir}
	return cmd
}

// run returns a command's output, and how long it took.
func (m *miner) run(line string) (string, time.Duration) {
	var problem strings.Builder
	cmd, began := m.command(strings.Fields(line)...), time.Now()
	cmd.Stderr = &problem
	output, err := cmd.Output()
	if err != nil {
		m.b.Fatalf("miner %s: %v\n%s", line, err, &problem)
	}
	return string(output), time.Since(began)
}

// pledge queues sectors that stop after PC2, since no light worker could prove them.
func (m *miner) pledge(count int) time.Duration {
	_, took := m.run(fmt.Sprintf("sectors pledge --seed later --count %d", count))
	return took
}

func (m *miner) cpuTime() time.Duration {
	times, err := (&process.Process{Pid: int32(m.pid)}).Times()
	must(m.b, err)
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// peakMiB is the most memory that the process has had resident.
func (m *miner) peakMiB() float64 {
	status, err := os.Open(fmt.Sprintf("/proc/%d/status", m.pid))
	must(m.b, err)
	defer status.Close()
	for lines := bufio.NewScanner(status); lines.Scan(); {
		var kib float64
		if _, err := fmt.Sscanf(lines.Text(), "VmHWM: %f kB", &kib); err == nil {
			return kib / 1024
		}
	}
	m.b.Fatal("the kernel reports no VmHWM")
	return 0
}

// get returns a page, and how long it took.
func (m *miner) get(route string) ([]byte, time.Duration) {
	request, err := http.NewRequestWithContext(m.b.Context(), http.MethodGet, m.endpoint.URL(route), http.NoBody)
	must(m.b, err)
	request.Header = m.endpoint.Header()
	began := time.Now()
	response, err := api.Transport().RoundTrip(request)
	must(m.b, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if must(m.b, err); response.StatusCode != http.StatusOK {
		m.b.Fatalf("%s: %s", route, response.Status)
	}
	return page, time.Since(began)
}

// saveProfile does nothing unless profiles were asked for.
func (m *miner) saveProfile(name, route string) {
	if profileDir != "" {
		profile, _ := m.get("/debug/pprof/" + route)
		must(m.b, os.WriteFile(filepath.Join(profileDir, name+".pprof"), profile, 0o644))
	}
}
