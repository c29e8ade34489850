// Package pgtest runs a private PostgreSQL server for tests, from the programs
// of Debian's postgresql package.
package pgtest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// demandVariable, if set, turns the skip for a missing server into a failure.
	demandVariable = "SEALYARD_TEST_POSTGRES"
	// Password is in every URL, so that a test can look for it in a log.
	Password = "correct-horse-battery"

	startTimeout = 2 * time.Minute
	startPoll    = 20 * time.Millisecond
)

// A Server listens only on a Unix socket in a directory of its own. Its zero
// value starts on first use, so that the tests of a package can share one.
type Server struct {
	once      sync.Once
	err       error
	bin, dir  string
	owner     *syscall.Credential
	process   *exec.Cmd
	ended     chan struct{}
	databases atomic.Int32
}

// New returns a server for one test, which may stop and start it.
func New(t testing.TB) *Server {
	s := new(Server)
	t.Cleanup(s.Close)
	return s
}

// Database returns the URL of a new, empty database. It skips the test if PostgreSQL is not installed.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	bin := findPrograms()
	if bin == "" && os.Getenv(demandVariable) == "" {
		t.Skip("PostgreSQL is not installed: apt-get install postgresql")
	} else if bin == "" {
		t.Fatalf("%s is set, but PostgreSQL is not installed: apt-get install postgresql", demandVariable)
	}
	s.once.Do(func() { s.err = s.create(bin) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	Exec(t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

// Exec runs a statement on a connection of its own.
func Exec(t testing.TB, database, statement string) {
	t.Helper()
	if err := run(t.Context(), database, statement); err != nil {
		t.Fatal(err)
	}
}

func run(ctx context.Context, database, statement string) error {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // the statement has had its effect
	_, err = conn.Exec(ctx, statement)
	return err
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://sealyard:%s@/%s?host=%s&port=5432", Password, database, url.QueryEscape(s.dir))
}

func findPrograms() (dir string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	if len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	return ""
}

func (s *Server) makeDir(bin string) (err error) {
	// Not under TMPDIR: the server's user must reach it, and a socket's name must be short.
	s.bin = bin
	if s.dir, err = os.MkdirTemp("/tmp", "sealyard-postgres-"); err != nil || os.Geteuid() != 0 {
		return err
	}
	return s.giveToNobody()
}

func (s *Server) create(bin string) error {
	if err := s.makeDir(bin); err != nil {
		return err
	}
	initdb := s.command("initdb", "--pgdata=data", "--username=sealyard", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return s.start()
}

// giveToNobody is needed because PostgreSQL refuses to run as root.
func (s *Server) giveToNobody() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // on Linux they are numbers
	gid, _ := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) start() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// No test cuts the power, so the kernel's cache is as good as the disk.
	process := s.command("postgres", "-D", "data", "-k", s.dir, "--listen_addresses=", "--fsync=off", "--shared_buffers=16MB")
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = process, ended
	go func() {
		_ = process.Wait() // its log says why
		close(ended)
	}()

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for run(ctx, s.url("postgres"), "SELECT 1") != nil {
		select {
		case <-time.After(startPoll):
			continue
		case <-ended:
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start:\n%s", output)
	}
	return nil
}

// Stop ends the server as a crash would, without a checkpoint.
func (s *Server) Stop() { s.stop(syscall.SIGQUIT) }

func (s *Server) stop(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal) // it may have ended
		<-s.ended
		s.process = nil
	}
}

// Close stops the server, if it was started, and deletes its files.
func (s *Server) Close() {
	s.Stop()
	_ = os.RemoveAll(s.dir) // they are temporary anyway
}
