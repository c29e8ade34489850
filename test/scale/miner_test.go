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
	"sync"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
)

const (
	pollInterval = 20 * time.Millisecond
	// lifetime ends a benchmark whose daemon is stuck, which go test's -timeout does not.
	lifetime = 8 * time.Minute
)

var profileDir = os.Getenv("SEALYARD_BENCH_PROFILES")

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// buildProgram takes its build tags from GOFLAGS, which make sets.
func buildProgram(b *testing.B, name string) (program string) {
	program = filepath.Join(b.TempDir(), name)
	if output, err := exec.Command("go", "build", "-o", program, "../../cmd/"+name).CombinedOutput(); err != nil {
		b.Fatalf("building the %s: %v\n%s", name, err, output)
	}
	return program
}

// A miner is a daemon on SQLite.
type miner struct {
	*api.Miner
	daemon
	program, dir string
	endpoint     api.Endpoint
	// env has further variables for the next start.
	env []string
}

func startMiner(b *testing.B, program string, flags ...string) *miner {
	m := &miner{program: program, dir: b.TempDir()}
	m.start(b, flags...)
	return m
}

func (m *miner) start(b *testing.B, flags ...string) {
	m.daemon = startDaemon(b, m.command(append([]string{"run", "--listen", "127.0.0.1:0"}, flags...)...), m.dir)
	m.awaitLog("listening")
	var err error
	m.endpoint, err = repo.Endpoint(m.dir)
	must(b, err)
	var hangUp func()
	m.Miner, hangUp = api.DialMiner(m.endpoint)
	b.Cleanup(hangUp)
}

func (m *miner) command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.program, args...)
	cmd.Env = append([]string{"HOME=" + m.dir, "SEALYARD_MINER_PATH=" + m.dir}, m.env...)
	return cmd
}

// run returns a command's output, and how long it took.
func (m *miner) run(line string) (string, time.Duration) {
	began := time.Now()
	output, _ := m.runForCPU(line)
	return output, time.Since(began)
}

// runForCPU returns a command's output, and the CPU time of the command itself.
func (m *miner) runForCPU(line string) (string, time.Duration) {
	var problem strings.Builder
	cmd := m.command(strings.Fields(line)...)
	cmd.Stderr = &problem
	output, err := cmd.Output()
	if err != nil {
		m.b.Fatalf("miner %s: %v\n%s", line, err, &problem)
	}
	return string(output), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// pledge queues sectors that stop after PC2, since no light worker could prove them.
func (m *miner) pledge(count int) time.Duration {
	_, took := m.run(fmt.Sprintf("sectors pledge --seed later --count %d", count))
	return took
}

// record adds sectors to the database of a miner that is not running.
func (m *miner) record(sectors []sector.Record) {
	database, err := db.Open(m.b.Context(), filepath.Join(m.dir, "miner.db"))
	must(m.b, err)
	must(m.b, database.AddSectors(m.b.Context(), sectors))
	must(m.b, database.Close())
}

// peakMiB is the most memory that the process has had resident.
func (m *miner) peakMiB() float64 {
	status, err := os.Open(fmt.Sprintf("/proc/%d/status", m.cmd.Process.Pid))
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

// saveProfileDuring repeats some work for as long as a CPU profile takes, if profiles were asked for.
func (m *miner) saveProfileDuring(name string, work func()) {
	if profileDir == "" {
		return
	}
	const seconds = 10
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { m.saveProfile(name, fmt.Sprint("profile?seconds=", seconds)) })
	for began := time.Now(); time.Since(began) < seconds*time.Second; {
		work()
	}
}
