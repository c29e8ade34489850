package hardware

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/storiface"
)

const printReportsVariable = "HARDWARE_TEST_PRINT_REPORTS"

// TestMain lets this binary act as a monitor, because a process can load only
// one NVML in its life.
func TestMain(m *testing.M) {
	if os.Getenv(printReportsVariable) == "" {
		os.Exit(m.Run())
	}
	show := func(report GPUReport) {
		if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
			panic(err)
		}
	}
	monitor := NewGPUMonitor(GPUOptions{Poll: 10 * time.Millisecond})
	show(monitor.Report())
	monitor.Run(context.Background(), show)
}

// startMonitor returns a function that waits for the next report.
func startMonitor(t *testing.T, driver *nvmltest.Driver) (next func() GPUReport) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Env, cmd.Stderr = slices.Concat(os.Environ(), driver.Env(), []string{printReportsVariable + "=1"}), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
	reports := json.NewDecoder(stdout)
	return func() (report GPUReport) {
		t.Helper()
		if err := reports.Decode(&report); err != nil {
			t.Fatalf("waiting for a report: %v", err)
		}
		return report
	}
}

func TestLoadedDriver(t *testing.T) {
	driver := nvmltest.Build(t, 2, "nvmlDeviceGetBAR1MemoryInfo")
	driver.FailInit(int(nvml.ERROR_LIB_RM_VERSION_MISMATCH))
	next := startMonitor(t, driver)
	wantReport(t, next(), "", "nvmlInit: Driver/library version mismatch")

	driver.FailInit(0)
	want := GPUReport{Problems: []string{"nvmlDeviceGetBAR1MemoryInfo: this NVIDIA driver lacks the function"}}
	for i, busID := range []string{"5ea1:01:00.0", "5ea1:02:00.0"} {
		want.GPUs = append(want.GPUs, storiface.GPU{
			UUID: driver.UUIDs[i], Model: nvmltest.Model, Memory: new(uint64(nvmltest.Memory)),
			API: storiface.GPUAPINVML, DriverVersion: "550.54.15", PCIBusID: busID, PCIeBandwidth: new(uint64(31_504e6)),
			PowerLimitMilliwatts: new(uint32(350_000)), CoreClockMHz: new(uint32(2100)), MemoryClockMHz: new(uint32(9750)),
			DisplayActive: new(false), PersistenceMode: new(true),
			Live: storiface.GPUReadings{
				UtilizationPercent: new(uint32(7)), MemoryUsed: new(uint64(1 << 20)),
				TemperatureCelsius: new(uint32(41)), PowerMilliwatts: new(uint32(30_000)),
			},
		})
	}
	if diff := cmp.Diff(want, next()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}

	driver.Lose(driver.UUIDs[0])
	if gpus := next().GPUs; gpus[0].Fault == "" || gpus[0].Model != nvmltest.Model || !cmp.Equal(gpus[1], want.GPUs[1]) {
		t.Errorf("after losing the first card: %+v", gpus)
	}

	driver.Restore(driver.UUIDs[0])
	driver.RaiseXid(driver.UUIDs[1], 48)
	for report := next(); report.GPUs[0].Fault != "" || report.GPUs[1].Fault != "Xid 48: double-bit ECC error"; {
		report = next()
	}
}

func TestDriverWithoutInit(t *testing.T) {
	report := startMonitor(t, nvmltest.Build(t, 1, "nvmlInit_v2"))()
	if diff := cmp.Diff(GPUReport{Problems: []string{missingFunction("nvmlInit")}}, report); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
