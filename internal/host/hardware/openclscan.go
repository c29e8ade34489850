package hardware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/host/hardware/opencl"
	"github.com/sealyard/sealyard/storiface"
)

// openclTimeout allows for a driver that starts slowly on a busy machine.
const openclTimeout = 30 * time.Second

const nvidiaVendorID = 0x10de

// An openclScanner follows the cards that NVML does not cover.
type openclScanner struct {
	root fs.FS
	list func(ctx context.Context, env ...string) (opencl.Listing, error)
	// amdOrdinals is our own GPU_DEVICE_ORDINAL.
	amdOrdinals string

	found findings
	// emptyWith is the installation with which OpenCL had nothing to say, if so.
	emptyWith *string
}

// scan lists the cards afresh. It leaves NVIDIA's to NVML if that has any.
func (s *openclScanner) scan(ctx context.Context, nvmlHasCards bool) findings {
	// Most machines have no such card, and should not start OpenCL at every poll.
	installation := s.installation()
	if s.emptyWith != nil && *s.emptyWith == installation {
		return s.found
	}

	var env []string
	if nvmlHasCards {
		env = []string{"CUDA_VISIBLE_DEVICES="} // Spares waking each of them.
	}
	ctx, cancel := context.WithTimeoutCause(ctx, openclTimeout, errors.New("no answer within "+openclTimeout.String()))
	defer cancel()
	listing, err := s.list(ctx, env...)
	if err != nil {
		// This says nothing of any one card, so they all keep their work.
		s.found.problems = []string{err.Error()}
		return s.found
	}

	gpus, unusable := s.usableGPUs(listing.Devices, nvmlHasCards)
	s.found = findings{cards: reconcile(s.found.cards, gpus), problems: slices.Concat(listing.Problems, unusable)}
	s.emptyWith = nil
	if len(s.found.cards) == 0 && len(listing.Problems) == 0 {
		s.emptyWith = &installation
	}
	return s.found
}

// installation changes when a graphics card or an OpenCL driver is added.
func (s *openclScanner) installation() string {
	return fmt.Sprint(entryNames(s.root, "sys/class/drm"), entryNames(s.root, "etc/OpenCL/vendors"))
}

// usableGPUs picks the GPUs that can be given to one task and hidden from the
// others. A card is listed once by every driver that supports it.
func (s *openclScanner) usableGPUs(devices []opencl.Device, nvmlHasCards bool) (gpus []storiface.GPU, problems []string) {
	coveredVendors := map[uint32]bool{nvidiaVendorID: nvmlHasCards}
	var others []opencl.Device
	for _, device := range devices {
		if !device.IsGPU || (device.VendorID == nvidiaVendorID && nvmlHasCards) {
			continue
		}
		gpu, ok := s.describe(device)
		if !ok {
			others = append(others, device)
			continue
		}
		coveredVendors[device.VendorID] = true
		if !slices.ContainsFunc(gpus, func(g storiface.GPU) bool { return g.UUID == gpu.UUID }) {
			gpus = append(gpus, gpu)
		}
	}
	for _, device := range others {
		if !coveredVendors[device.VendorID] && !device.Integrated {
			problems = append(problems, fmt.Sprintf(
				"clGetDeviceIDs: %s is not used, because the OpenCL driver from %q cannot confine a task to it",
				device.Name, device.PlatformVendor))
		}
	}
	return gpus, problems
}

// describe is not ok for a device that no environment variable selects.
func (s *openclScanner) describe(device opencl.Device) (gpu storiface.GPU, ok bool) {
	gpu = storiface.GPU{
		API:           storiface.GPUAPIOpenCL,
		Model:         device.Name,
		Memory:        nonZero(device.Memory),
		DriverVersion: device.DriverVersion,
		PCIBusID:      device.PCIBusID,
		NUMANode:      pciNUMANode(s.root, device.PCIBusID),
		CoreClockMHz:  nonZero(device.ClockMHz),
	}
	if device.Unavailable {
		gpu.Fault = "clGetDeviceInfo: the device is not available"
	}
	switch {
	case strings.HasPrefix(device.PlatformVendor, "NVIDIA") && device.UUID != "":
		gpu.UUID = nvidiaUUIDPrefix + device.UUID
	case strings.HasPrefix(device.PlatformVendor, "Advanced Micro Devices"):
		gpu.Ordinal = new(s.amdOrdinal(device.GPUIndex))
		// Many AMD cards have no UUID, but each has a slot.
		gpu.UUID = "AMD-" + cmp.Or(device.PCIBusID, strconv.Itoa(*gpu.Ordinal))
	default:
		return storiface.GPU{}, false
	}
	return gpu, true
}

// amdOrdinal undoes the renumbering by our own GPU_DEVICE_ORDINAL, because a
// child's value replaces ours instead of narrowing it.
func (s *openclScanner) amdOrdinal(index int) int {
	if entries := strings.Split(s.amdOrdinals, ","); index < len(entries) {
		if ordinal, err := strconv.Atoi(strings.TrimSpace(entries[index])); err == nil {
			return ordinal
		}
	}
	return index
}

// reconcile returns the known cards as they are now, followed by any new ones.
func reconcile(known []card, listed []storiface.GPU) []card {
	var cards []card
	for _, c := range known {
		cards = append(cards, c.outOfService("clGetDeviceIDs no longer lists the card"))
	}
	for _, gpu := range listed {
		current := card{uuid: gpu.UUID, devices: []storiface.GPU{gpu}}
		if i := slices.IndexFunc(cards, func(c card) bool { return c.uuid == gpu.UUID }); i >= 0 {
			cards[i] = current
		} else {
			cards = append(cards, current)
		}
	}
	return cards
}
