package hardware

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	"github.com/sealyard/sealyard/internal/host/hardware/opencl"
)

// A mockMachine serves go-nvml's mocks and an OpenCL listing. Its driver lacks
// every function that it does not mock.
type mockMachine struct {
	cards     []*mock.Device
	initError nvml.Return
	xids      []nvml.EventData
	listing   opencl.Listing
	listError error
	listings  int
}

func mockCard(uuid string) *mock.Device {
	return &mock.Device{
		GetUUIDFunc:        func() (string, nvml.Return) { return uuid, nvml.SUCCESS },
		GetNameFunc:        func() (string, nvml.Return) { return "A100", nvml.SUCCESS },
		GetMigModeFunc:     func() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED },
		RegisterEventsFunc: func(uint64, nvml.EventSet) nvml.Return { return nvml.SUCCESS },
		GetPowerUsageFunc:  func() (uint32, nvml.Return) { return uint32(time.Now().Unix()), nvml.SUCCESS },
	}
}

// mockMIGCard has its slices in every other place.
func mockMIGCard(uuid string, sliceUUIDs ...string) *mock.Device {
	parent := mockCard(uuid)
	parent.GetMigModeFunc = func() (int, int, nvml.Return) { return nvml.DEVICE_MIG_ENABLE, 0, nvml.SUCCESS }
	parent.GetMaxMigDeviceCountFunc = func() (int, nvml.Return) { return 2 * len(sliceUUIDs), nvml.SUCCESS }
	parent.GetMigDeviceHandleByIndexFunc = func(place int) (nvml.Device, nvml.Return) {
		if place%2 == 1 {
			return nil, nvml.ERROR_NOT_FOUND
		}
		return mockCard(sliceUUIDs[place/2]), nvml.SUCCESS
	}
	return parent
}

func (m *mockMachine) library() nvml.Interface {
	const mocked = `nvmlDeviceGetCount nvmlDeviceGetHandleByIndex nvmlDeviceGetUUID nvmlDeviceGetName
		nvmlDeviceGetPowerUsage nvmlDeviceGetMigMode nvmlDeviceGetMaxMigDeviceCount
		nvmlDeviceGetMigDeviceHandleByIndex nvmlEventSetCreate nvmlDeviceRegisterEvents nvmlEventSetWait`
	extensions := &mock.ExtendedInterface{LookupSymbolFunc: func(symbol string) error {
		if !slices.Contains(strings.Fields(mocked), symbol) {
			return errors.ErrUnsupported
		}
		return nil
	}}
	events := &mock.EventSet{WaitFunc: func(uint32) (event nvml.EventData, status nvml.Return) {
		if len(m.xids) == 0 {
			return event, nvml.ERROR_TIMEOUT
		}
		event, m.xids = m.xids[0], m.xids[1:]
		return event, nvml.SUCCESS
	}}
	return &mock.Interface{
		InitFunc:                   func() nvml.Return { return m.initError },
		ShutdownFunc:               func() nvml.Return { return nvml.SUCCESS },
		ExtensionsFunc:             func() nvml.ExtendedInterface { return extensions },
		EventSetCreateFunc:         func() (nvml.EventSet, nvml.Return) { return events, nvml.SUCCESS },
		DeviceGetCountFunc:         func() (int, nvml.Return) { return len(m.cards), nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) { return m.cards[i], nvml.SUCCESS },
	}
}

func (m *mockMachine) raiseXid(card int, xid uint64) {
	m.xids = append(m.xids, nvml.EventData{Device: m.cards[card], EventType: nvml.EventTypeXidCriticalError, EventData: xid})
}

const unrestricted = "unset"

func (m *mockMachine) monitor(t *testing.T, visible string, ignore ...string) *GPUMonitor {
	t.Setenv("CUDA_VISIBLE_DEVICES", visible)
	if visible == unrestricted {
		_ = os.Unsetenv("CUDA_VISIBLE_DEVICES")
	}
	root := files{}.fs()
	monitor := newGPUMonitor(GPUOptions{Ignore: ignore},
		&nvmlScanner{root: root, load: func() (nvml.Interface, error) { return initNVML(m.library()) }},
		&openclScanner{root: root, amdOrdinals: "2,3", list: func(context.Context, ...string) (opencl.Listing, error) {
			m.listings++
			return m.listing, m.listError
		}})
	t.Cleanup(monitor.Close)
	return monitor
}

// runOnePoll runs the monitor in virtual time, and counts its changes.
func runOnePoll(t *testing.T, monitor *GPUMonitor) (changes int) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), defaultGPUPoll+xidPoll/2)
		defer cancel()
		monitor.Run(ctx, func(GPUReport) { changes++ })
	})
	return changes
}

// wantReport compares devices, written "UUID" or "UUID(fault)", and looks for a
// problem other than a missing function, or for none.
func wantReport(t *testing.T, report GPUReport, devices, problem string) {
	t.Helper()
	var got []string
	for _, gpu := range report.GPUs {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s(%s)", gpu.UUID, gpu.Fault), "()"))
	}
	problems := strings.Join(slices.DeleteFunc(report.Problems, func(p string) bool { return strings.Contains(p, "lacks") }), "\n")
	if strings.Join(got, " ") != devices || !strings.Contains(problems, problem) || (problem == "" && problems != "") {
		t.Errorf("got %q with problems %q; want %q with %q", got, problems, devices, problem)
	}
}

func TestChoiceOfGPUs(t *testing.T) {
	for _, test := range []struct{ visible, ignore, want, problem string }{
		{unrestricted, "", "GPU-a1 GPU-a2 MIG-x MIG-y", ""},
		{"", "", "", ""},
		{"1, 2", "", "GPU-a2 MIG-x MIG-y", ""},
		{"0,-1,1", "", "GPU-a1", ""},
		{"GPU-a2,MIG-y", "", "GPU-a2 MIG-y", ""},
		{"GPU-c", "", "MIG-x MIG-y", ""},
		{"GPU-a", "", "", `"GPU-a" matches 2 GPUs`},
		{"9,0", "", "GPU-a1", `"9" matches 0 GPUs`},
		{"0,all,1", "", "GPU-a1", `"all" is neither`},
		{unrestricted, "gpu-A1 MIG-x", "GPU-a2 MIG-y", ""},
		{"0,2", "GPU-c3", "GPU-a1", ""},
		{"0", "GPU-typo", "GPU-a1", `no GPU has the UUID "GPU-typo"`},
	} {
		t.Run(test.visible+" ignoring "+test.ignore, func(t *testing.T) {
			machine := mockMachine{cards: []*mock.Device{mockCard("GPU-a1"), mockCard("GPU-a2"), mockMIGCard("GPU-c3", "MIG-x", "MIG-y")}}
			wantReport(t, machine.monitor(t, test.visible, strings.Fields(test.ignore)...).Report(), test.want, test.problem)
		})
	}
}

func TestCardsComeAndGo(t *testing.T) {
	a, b, c := mockCard("GPU-a"), mockCard("GPU-b"), mockCard("GPU-c")
	machine := mockMachine{initError: nvml.ERROR_DRIVER_NOT_LOADED, cards: []*mock.Device{a, b, c}}
	monitor := machine.monitor(t, "0,1,GPU-d")
	wantReport(t, monitor.Report(), "", "")

	machine.initError = nvml.ERROR_NO_PERMISSION
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), "", "nvmlInit: ERROR_NO_PERMISSION")

	machine.initError = nvml.SUCCESS
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), "GPU-a GPU-b", "GPU-d")

	// GPU-c moves up to index 1, but the operator never chose it.
	machine.cards = []*mock.Device{b, c, mockCard("GPU-d")}
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), "GPU-a(NVML no longer reaches the card) GPU-b GPU-d", "")

	b.GetPowerUsageFunc = func() (uint32, nvml.Return) { return 0, nvml.ERROR_UNKNOWN }
	machine.cards = append(machine.cards, a)
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), "GPU-a GPU-b GPU-d", "GPU-b: nvmlDeviceGetPowerUsage: ERROR_UNKNOWN")

	if machine.listings != 1 {
		t.Errorf("an empty OpenCL was listed %d times", machine.listings)
	}
}

func TestXids(t *testing.T) {
	machine := mockMachine{cards: []*mock.Device{mockCard("GPU-a"), mockMIGCard("GPU-b", "MIG-x")}}
	monitor := machine.monitor(t, unrestricted)
	before := *monitor.Report().GPUs[0].Live.PowerMilliwatts

	machine.raiseXid(0, 31)
	if changes := runOnePoll(t, monitor); changes != 0 || *monitor.Report().GPUs[0].Live.PowerMilliwatts == before {
		t.Errorf("got %d changes; want none, and a new reading", changes)
	}

	machine.raiseXid(0, 63)
	machine.raiseXid(1, 79)
	if changes := runOnePoll(t, monitor); changes != 1 {
		t.Errorf("got %d changes, want 1", changes)
	}
	wantReport(t, monitor.Report(), "GPU-a MIG-x(Xid 79: fallen off the bus)", "Xid 63")
}

func TestOpenCLCards(t *testing.T) {
	const amd = "Advanced Micro Devices, Inc."
	first := opencl.Device{IsGPU: true, PlatformVendor: amd, VendorID: 0x1002, PCIBusID: "0000:03:00.0"}
	second := opencl.Device{IsGPU: true, PlatformVendor: amd, VendorID: 0x1002, PCIBusID: "0000:04:00.0", GPUIndex: 1, Memory: 16 * gib}
	machine := mockMachine{cards: []*mock.Device{mockCard("GPU-a")}, listing: opencl.Listing{Devices: []opencl.Device{
		first, second, first,
		{IsGPU: true, PlatformVendor: "Mesa", VendorID: 0x1002},
		{IsGPU: true, PlatformVendor: "NVIDIA Corporation", VendorID: nvidiaVendorID, UUID: "a"},
		{IsGPU: true, PlatformVendor: "Intel", VendorID: 0x8086, Integrated: true},
		{PlatformVendor: amd, Name: "a CPU"},
	}}}
	monitor := machine.monitor(t, unrestricted)
	const all = "GPU-a AMD-0000:03:00.0 AMD-0000:04:00.0"
	wantReport(t, monitor.Report(), all, "")
	if gpus := monitor.Report().GPUs; gpus[1].Memory != nil || *gpus[2].Memory != 16*gib || *gpus[2].Ordinal != 3 {
		t.Errorf("wrong memory or ordinal in %+v", gpus)
	}

	machine.listError = errors.New("it crashed")
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), all, "it crashed")

	machine.listError = nil
	machine.listing.Devices = []opencl.Device{second, {IsGPU: true, Name: "Arc", PlatformVendor: "Intel", VendorID: 0x8086}}
	runOnePoll(t, monitor)
	wantReport(t, monitor.Report(), "GPU-a AMD-0000:03:00.0(clGetDeviceIDs no longer lists the card) AMD-0000:04:00.0", "Arc is not used")
}

func TestNVMLIsReloadedOnlyForANewCard(t *testing.T) {
	machine := mockMachine{cards: []*mock.Device{mockCard("GPU-a")}}
	loads := 0
	scanner := nvmlScanner{load: func() (nvml.Interface, error) {
		loads++
		return initNVML(machine.library())
	}}
	one := files{"proc/driver/nvidia/gpus/0000:01:00.0/information": ""}
	two := one.with(files{"proc/driver/nvidia/gpus/0000:02:00.0/information": ""})
	var got []int
	for _, kernel := range []files{one, one, two, one} {
		scanner.root = kernel.fs()
		scanner.scan()
		got = append(got, loads)
	}
	if want := []int{1, 1, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v loads after each scan, want %v", got, want)
	}
}
