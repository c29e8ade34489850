// Package opencl lists the machine's OpenCL devices.
//
// It loads OpenCL in a short-lived copy of the running program, never in the
// caller. OpenCL lists its devices only once per process, so it would miss
// cards that come and go. Its drivers also crash, hang, and install signal
// handlers under which a Go program cannot live.
package opencl

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// A Device is an OpenCL device of any kind. A zero attribute is unknown.
type Device struct {
	// PlatformVendor made the driver, and VendorID is the PCI ID of the device's maker.
	PlatformVendor string
	VendorID       uint32
	// GPUIndex counts the GPUs that the platform lists before this device.
	GPUIndex int

	Name          string
	DriverVersion string
	UUID          string
	PCIBusID      string
	// Memory is in bytes.
	Memory   uint64
	ClockMHz uint32

	IsGPU bool
	// Integrated is whether the device shares the CPU's memory.
	Integrated bool
	// Unavailable is whether the driver says that the device cannot run anything.
	Unavailable bool
}

// A Listing is what OpenCL knows. It is empty on a machine without OpenCL.
type Listing struct {
	Devices []Device
	// Problems name the calls that failed.
	Problems []string
}

// probeName is the argv[0] that turns any program that imports this package
// into the probe. Unlike a variable, no other child can inherit it.
const probeName = "sealyard-opencl-probe"

func init() {
	if len(os.Args) == 0 || os.Args[0] != probeName {
		return
	}
	if err := probe(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// probe prints a Listing on standard output.
func probe() error {
	// Drivers print too, so they get standard error in its place.
	answer, err := syscall.Dup(syscall.Stdout)
	if err != nil {
		return err
	}
	if err := syscall.Dup3(syscall.Stderr, syscall.Stdout, 0); err != nil {
		return err
	}
	return json.NewEncoder(os.NewFile(uintptr(answer), "answer")).Encode(listInProcess())
}

// List asks OpenCL for its devices, with env added to the environment. An
// error means that it crashed, or had not answered when ctx ended.
func List(ctx context.Context, env ...string) (Listing, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{probeName}
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // A driver's helper process may keep the pipes open.
	runErr := cmd.Run()

	var listing Listing
	decodeErr := json.Unmarshal(stdout.Bytes(), &listing)
	switch {
	case decodeErr == nil:
		return listing, nil
	case ctx.Err() != nil:
		return Listing{}, fmt.Errorf("listing OpenCL devices: %w", context.Cause(ctx))
	case runErr != nil:
		firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return Listing{}, fmt.Errorf("listing OpenCL devices: %w: %q", runErr, firstLine)
	default:
		return Listing{}, fmt.Errorf("listing OpenCL devices: reading the answer: %w", decodeErr)
	}
}
