//go:build ffi

package scale

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// A daemon is a process that lasts as long as the benchmark, unless it is stopped.
type daemon struct {
	b       *testing.B
	cmd     *exec.Cmd
	logName string
}

// startDaemon keeps the log in dir, or with the profiles.
func startDaemon(b *testing.B, cmd *exec.Cmd, dir string) daemon {
	log, err := os.Create(filepath.Join(cmp.Or(profileDir, dir), filepath.Base(cmd.Path)+".log"))
	must(b, err)
	defer log.Close()
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(b, cmd.Start())
	watchdog := time.AfterFunc(lifetime, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) })
	b.Cleanup(func() {
		watchdog.Stop()
		_ = cmd.Process.Kill() // it may have crashed
		_ = cmd.Wait()
	})
	return daemon{b, cmd, log.Name()}
}

func (d daemon) stop() {
	must(d.b, d.cmd.Process.Signal(syscall.SIGTERM))
	must(d.b, d.cmd.Wait())
}

// await polls for something that the daemon is to do, and shows its log if it never does.
func (d daemon) await(what string, done func() bool) {
	for deadline := time.Now().Add(lifetime); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(d.logName)
			d.b.Fatalf("%s did not %s:\n%s", filepath.Base(d.cmd.Path), what, output)
		}
	}
}

func (d daemon) awaitLog(text string) {
	d.await("log "+text, func() bool {
		output, err := os.ReadFile(d.logName)
		return err == nil && strings.Contains(string(output), text)
	})
}

func (d daemon) cpuTime() time.Duration {
	times, err := (&process.Process{Pid: int32(d.cmd.Process.Pid)}).Times()
	must(d.b, err)
	return time.Duration((times.User + times.System) * float64(time.Second))
}
