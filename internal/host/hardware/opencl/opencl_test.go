package opencl

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPoCLIsACPU(t *testing.T) {
	const driver = "/etc/OpenCL/vendors/pocl.icd"
	if _, err := os.Stat(driver); err != nil {
		t.Skip("PoCL is not installed: apt-get install pocl-opencl-icd")
	}
	listing, err := List(t.Context(), "OCL_ICD_VENDORS="+driver, "POCL_CACHE_DIR="+t.TempDir())
	if err != nil || len(listing.Problems) > 0 || len(listing.Devices) == 0 {
		t.Fatalf("got %+v, %v", listing, err)
	}
	if device := listing.Devices[0]; device.IsGPU || device.Unavailable || device.Name == "" || device.Memory == 0 {
		t.Errorf("got %+v, want a CPU with its name and memory", device)
	}
}

func TestNoDriverIsQuiet(t *testing.T) {
	listing, err := List(t.Context(), "OCL_ICD_VENDORS="+t.TempDir())
	if err != nil || !cmp.Equal(listing, Listing{}) {
		t.Errorf("got %+v, %v", listing, err)
	}
}

func TestAMDCard(t *testing.T) {
	dir := t.TempDir()
	cc := exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libOpenCL.so.1"), "testdata/opencl.c")
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("compiling the stand-in OpenCL: %v\n%s", err, output)
	}

	got, err := List(t.Context(), "LD_LIBRARY_PATH="+dir)
	if err != nil {
		t.Fatal(err)
	}
	want := Listing{
		Devices: []Device{{
			PlatformVendor: "Advanced Micro Devices, Inc.", VendorID: 0x1002, IsGPU: true,
			Name: "Radeon RX 6800", DriverVersion: "3614.0", PCIBusID: "0000:c3:00.0", Memory: 16 << 30,
		}},
		Problems: []string{"clGetDeviceInfo(0x100c): OpenCL error -30"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	if _, err := List(t.Context(), "LD_LIBRARY_PATH="+dir, "CRASH=1"); err == nil || !strings.Contains(err.Error(), "listing OpenCL devices") {
		t.Errorf("after a crash, got error %v", err)
	}
}
