package child

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// endingRoom is set aside for the ending before the task can fill the disk.
const endingRoom = 8 << 10

// A Detached task runs under a supervisor, and outlives the process that started it.
type Detached struct {
	dir      string
	alive    *os.File
	done     chan struct{}
	follower sync.WaitGroup
}

// Detach starts a task that takes no data. All that Adopt needs is in Dir from
// before the supervisor exists, so the caller may be killed at any instant.
func (c Child) Detach(req Request) (*Detached, error) {
	j, err := c.prepare(req)
	if err == nil {
		j.start = c.Start
		err = j.startSupervisor(req)
	}
	if err != nil {
		return nil, inTask(req, err)
	}
	return Adopt(j.Dir), nil
}

func (j job) startSupervisor(req Request) error {
	if takesData(req.Task) {
		return errors.New("a task that reads a stream cannot be detached")
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := os.WriteFile(j.path(endingFile), bytes.Repeat([]byte(" "), endingRoom), 0o600); err != nil {
		return err
	}
	request, requestErr := requestInMemory(req, j.path(resultFile))
	log, logErr := j.createLog()
	alive, aliveErr := createFIFO(j.path(aliveFIFO))
	abort, abortErr := createFIFO(j.path(abortFIFO))
	defer func() {
		for _, file := range []*os.File{request, log, alive, abort} {
			_ = file.Close() // the supervisor has its own
		}
	}()
	if err := cmp.Or(requestErr, logErr, aliveErr, abortErr); err != nil {
		return err
	}

	cmd := exec.Command(ownBinary(), "supervise", string(encoded))
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = j.env, request, log, log
	cmd.ExtraFiles = append([]*os.File{alive, abort, j.claim}, j.shared...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := j.startCommand(cmd); err != nil {
		return fmt.Errorf("starting the supervisor: %w", err)
	}
	// This only reaps the supervisor, whose ending is on disk. Nobody waits for it, since the task may outlive this process.
	go func() { _ = cmd.Wait() }()
	return nil
}

// requestInMemory is whole before anyone reads it, unlike a pipe, and needs no disk.
func requestInMemory(req Request, resultPath string) (*os.File, error) {
	line, err := encodeRequest(requestLine{Protocol: protocolVersion, ResultPath: resultPath, Request: req})
	if err != nil {
		return nil, err
	}
	descriptor, err := unix.MemfdCreate("request", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(descriptor), "request")
	_, err = file.WriteAt(line, 0)
	return file, err
}

func createFIFO(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// Adopt follows the task that was detached in dir, by any process. One that has
// ended, or never began, is done at once.
func Adopt(dir string) *Detached {
	d := &Detached{dir: dir, done: make(chan struct{})}
	var err error
	if d.alive, err = os.OpenFile(filepath.Join(dir, aliveFIFO), os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		close(d.done)
		return d
	}
	d.follower.Go(func() {
		if _, err := io.Copy(io.Discard, d.alive); err == nil {
			close(d.done)
		}
	})
	return d
}

// Done is closed once the supervisor has gone.
func (d *Detached) Done() <-chan struct{} { return d.done }

// Running reports whether a supervisor is at work in dir.
func Running(dir string) bool {
	// An os.File would wait, where this read must not.
	alive, err := unix.Open(filepath.Join(dir, aliveFIFO), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(alive) }()
	_, err = unix.Read(alive, make([]byte, 1))
	return errors.Is(err, unix.EAGAIN)
}

// Abort ends the task, and returns once its whole process group is gone.
func (d *Detached) Abort() error {
	// Either step fails if the supervisor has gone already.
	if abort, err := os.OpenFile(filepath.Join(d.dir, abortFIFO), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = abort.Write([]byte{0})
		_ = abort.Close()
	}
	<-d.done
	return d.sweep()
}

// sweep ends what a supervisor left behind, if it was killed before it could.
func (d *Detached) sweep() error {
	if _, stored := d.ending(); stored {
		return nil
	}
	return KillLeftover(d.dir)
}

func (d *Detached) ending() (end ending, stored bool) {
	encoded, err := os.ReadFile(filepath.Join(d.dir, endingFile))
	return end, err == nil && json.Unmarshal(encoded, &end) == nil
}

// Result waits for the task, and returns what Run would have. Of req it needs
// only the task. Without a stored ending the error wraps ErrInterrupted.
func (d *Detached) Result(req Request) (Result, error) {
	<-d.done
	end, stored := d.ending()
	if stored {
		result, err := collect(d.dir, req, end)
		return result, inTask(req, err)
	}
	err := cmp.Or(d.sweep(), ErrInterrupted)
	return Result{}, inTask(req, withLog(err, filepath.Join(d.dir, logFile), ""))
}

// Group returns the executor's process group, or zero if it has not started.
func (d *Detached) Group() (pgid int) {
	record, _ := os.ReadFile(filepath.Join(d.dir, groupFile))
	_, _ = fmt.Sscan(string(record), &pgid)
	return pgid
}

// Close stops following the task, which goes on.
func (d *Detached) Close() {
	if d.alive != nil {
		_ = d.alive.Close()
	}
	d.follower.Wait()
}
