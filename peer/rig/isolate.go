// Package rig runs our programs and Lotus's side by side, for tests and benchmarks.
//
// Lotus's programs download proof parameters when they think that they need
// them, and may delete the files that they find in their place. So a test binary
// calls Main, which leaves it no network but loopback, and a program of Lotus's
// is never shown more than a copy of the development parameters.
package rig

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// These pass from Main to the copy of the test binary that it starts.
const (
	isolationVariable = "SEALYARD_RIG_ISOLATION"
	paramsVariable    = "SEALYARD_INSECURE_PARAMS"
	parentsVariable   = "FIL_PROOFS_PARENT_CACHE"
	gatewayVariable   = "IPFS_GATEWAY"

	inNamespace = "namespace"
	onHost      = "host"
)

// Main calls run in a copy of this process that has a network of its own, where
// the host allows one, and exits with its status. Call it from TestMain.
func Main(run func() int) {
	var status int
	var err error
	if os.Getenv(isolationVariable) == "" {
		status, err = runCopy()
	} else {
		status, err = runIsolated(run)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(status)
}

// runCopy also gives the copy the settings that the proofs library reads only once.
func runCopy() (status int, err error) {
	params, err := paramsDir()
	if err != nil {
		return 0, err
	}
	parents, err := os.MkdirTemp("", "sealyard-parents-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(parents)

	start := func(isolation string, attributes *syscall.SysProcAttr) (*exec.Cmd, error) {
		cmd := exec.Command(os.Args[0], os.Args[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, attributes
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
		cmd.Env = append(os.Environ(), isolationVariable+"="+isolation, parentsVariable+"="+parents,
			paramsVariable+"="+params, "FIL_PROOFS_PARAMETER_CACHE="+params)
		return cmd, cmd.Start()
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	cmd, err := start(inNamespace, ownNetwork())
	if err != nil {
		fmt.Fprintf(os.Stderr, "Running on the host's loopback, as no network namespace is allowed: %v\n", err)
		if cmd, err = start(onHost, &syscall.SysProcAttr{}); err != nil {
			return 0, err
		}
	}
	_ = cmd.Wait() // ProcessState has the outcome
	return cmd.ProcessState.ExitCode(), nil
}

func paramsDir() (string, error) {
	if dir := os.Getenv(paramsVariable); dir != "" {
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "sealyard", "insecure-params"), err
}

func ownNetwork() *syscall.SysProcAttr {
	if os.Geteuid() == 0 {
		return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

func runIsolated(run func() int) (status int, err error) {
	if Isolated() {
		if err := raiseLoopback(); err != nil {
			return 0, fmt.Errorf("bringing up loopback in the new network namespace: %w", err)
		}
	}
	var downloads atomic.Int64
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		http.Error(w, "tests download nothing", http.StatusForbidden)
	}))
	defer gateway.Close()
	if err := os.Setenv(gatewayVariable, gateway.URL+"/ipfs/"); err != nil {
		return 0, err
	}
	status = run()
	if downloads.Load() > 0 {
		return 0, errors.New("a program tried to download parameters: start lotus-worker with C2, PR2 and PoSt off")
	}
	return status, nil
}

// Isolated reports whether this process has no network but its own loopback.
func Isolated() bool { return os.Getenv(isolationVariable) == inNamespace }

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
