// Package nvmltest builds a stand-in for NVIDIA's management library, so that a
// test can run a real program on a machine with imaginary GPUs. The cards can be
// listed, read and broken, but they compute nothing.
package nvmltest

import (
	_ "embed" // For the library's source.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/renameio/v2"
)

// What every card reports. Memory is in bytes.
const (
	Model  = "NVIDIA Stand-in 24GB"
	Memory = 24 << 30
)

const uuidFormat = "GPU-%08x-5ea1-4000-8000-000000000000"

//go:embed testdata/nvml.c
var source string

// A Driver is a compiled libnvidia-ml.so.1. Its methods act at once on every
// program that has loaded it.
type Driver struct {
	// UUIDs are those of the cards, in NVML's order.
	UUIDs []string

	t   testing.TB
	dir string
}

// Build compiles a driver with some cards, which lasts until the test ends. It
// lacks the named functions, as an old driver would.
func Build(t testing.TB, cards int, lacking ...string) *Driver {
	t.Helper()
	d := &Driver{t: t, dir: t.TempDir()}
	for card := range cards {
		d.UUIDs = append(d.UUIDs, fmt.Sprintf(uuidFormat, card))
	}

	cc := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", filepath.Join(d.dir, "libnvidia-ml.so.1"),
		fmt.Sprintf("-DCARDS=%d", cards), fmt.Sprintf("-DMODEL=%q", Model), fmt.Sprintf("-DMEMORY=%dULL", Memory),
		fmt.Sprintf("-DUUID_FORMAT=%q", uuidFormat), fmt.Sprintf("-DSTATE_DIR=%q", d.dir))
	for _, function := range lacking {
		cc.Args = append(cc.Args, fmt.Sprintf("-D%[1]s=lacking_%[1]s", function))
	}
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("compiling the stand-in NVML: %v\n%s", err, output)
	}
	return d
}

// Env returns the variables to append to a program's environment, so that it
// finds these cards, and none that the machine really has.
func (d *Driver) Env() []string {
	libraryPath := d.dir
	if inherited := os.Getenv("LD_LIBRARY_PATH"); inherited != "" {
		libraryPath += ":" + inherited
	}
	return []string{
		"LD_LIBRARY_PATH=" + libraryPath,
		"CUDA_VISIBLE_DEVICES=" + strings.Join(d.UUIDs, ","),
		"OCL_ICD_VENDORS=" + d.dir, // It holds no OpenCL driver.
	}
}

// Lose makes every call about a card fail, as if it had fallen off the bus.
func (d *Driver) Lose(uuid string) {
	d.t.Helper()
	d.write(uuid+".lost", "")
}

// Restore undoes Lose.
func (d *Driver) Restore(uuid string) {
	d.t.Helper()
	if err := os.Remove(filepath.Join(d.dir, uuid+".lost")); err != nil {
		d.t.Fatal(err)
	}
}

// RaiseXid queues an Xid for a card, in place of any that is still unread. One
// program receives it.
func (d *Driver) RaiseXid(uuid string, xid int) {
	d.t.Helper()
	d.write(uuid+".xid", strconv.Itoa(xid))
}

// FailInit makes nvmlInit return an NVML status code. Zero lets it succeed again.
func (d *Driver) FailInit(status int) {
	d.t.Helper()
	d.write("init", strconv.Itoa(status))
}

// write never lets the library see half a file.
func (d *Driver) write(name, content string) {
	d.t.Helper()
	if err := renameio.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o644); err != nil {
		d.t.Fatal(err)
	}
}
