package opencl

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Parameters from the OpenCL specification, and from its KHR and AMD extensions.
const (
	paramPlatformVendor = 0x0903

	paramType          = 0x1000
	paramVendorID      = 0x1001
	paramMaxClock      = 0x100C
	paramGlobalMemory  = 0x101F
	paramAvailable     = 0x1027
	paramName          = 0x102B
	paramDriverVersion = 0x102D
	paramUnifiedMemory = 0x1035
	paramUUIDKHR       = 0x106A
	paramTopologyAMD   = 0x4037
	paramBoardNameAMD  = 0x4038
	paramPCIBusInfoKHR = 0x410F
)

// Bits of paramType.
const (
	typeCPU = 1 << 1
	typeGPU = 1 << 2
)

// listInProcess loads OpenCL into this process, for good.
func listInProcess() Listing {
	var listing Listing
	if err := load(); err != nil {
		if !errors.Is(err, errNotInstalled) {
			listing.note(err)
		}
		return listing
	}
	handles, err := platforms()
	listing.note(err)
	for _, platform := range handles {
		listing.addPlatform(platform)
	}
	return listing
}

func (l *Listing) note(err error) {
	if err != nil {
		l.Problems = append(l.Problems, err.Error())
	}
}

func (l *Listing) addPlatform(platform platformHandle) {
	vendor, err := platform.info(paramPlatformVendor)
	l.note(err)
	handles, err := platform.devices()
	l.note(err)

	gpus := 0
	for _, handle := range handles {
		device := l.describe(handle)
		device.PlatformVendor, device.GPUIndex = text(vendor), gpus
		if device.IsGPU {
			gpus++
		}
		l.Devices = append(l.Devices, device)
	}
}

func (l *Listing) describe(handle deviceHandle) Device {
	required := func(param uint32) []byte {
		value, err := handle.info(param)
		l.note(err)
		return value
	}
	optional := func(param uint32) []byte {
		value, _ := handle.info(param) // Drivers refuse the extensions that they lack.
		return value
	}

	kind := number[uint64](required(paramType))
	device := Device{
		VendorID: number[uint32](required(paramVendorID)),
		// AMD's plain name is only that of the chip, such as gfx1030.
		Name:          cmp.Or(text(optional(paramBoardNameAMD)), text(required(paramName))),
		DriverVersion: text(required(paramDriverVersion)),
		PCIBusID:      cmp.Or(busIDKHR(optional(paramPCIBusInfoKHR)), busIDAMD(optional(paramTopologyAMD))),
		Memory:        number[uint64](required(paramGlobalMemory)),
		ClockMHz:      number[uint32](required(paramMaxClock)),
		// Simulators claim to be every type at once.
		IsGPU:       kind&typeGPU != 0 && kind&typeCPU == 0,
		Integrated:  number[uint32](optional(paramUnifiedMemory)) != 0,
		Unavailable: number[uint32](required(paramAvailable)) == 0,
	}
	if id, err := uuid.FromBytes(optional(paramUUIDKHR)); err == nil && id != uuid.Nil {
		device.UUID = id.String()
	}
	return device
}

func text(value []byte) string {
	beforeNUL, _, _ := strings.Cut(string(value), "\x00")
	return strings.TrimSpace(beforeNUL)
}

// number returns zero for a value that is too short.
func number[T uint32 | uint64](value []byte) T {
	var n T
	if _, err := binary.Decode(value, binary.NativeEndian, &n); err != nil {
		return 0
	}
	return n
}

func busIDKHR(value []byte) string {
	var pci struct{ Domain, Bus, Device, Function uint32 }
	if _, err := binary.Decode(value, binary.NativeEndian, &pci); err != nil {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", pci.Domain, pci.Bus, pci.Device, pci.Function)
}

// busIDAMD assumes the first PCI domain, since the extension names none.
func busIDAMD(value []byte) string {
	const pcie = 1
	var topology struct {
		Kind                  uint32
		_                     [17]byte
		Bus, Device, Function uint8
	}
	if _, err := binary.Decode(value, binary.NativeEndian, &topology); err != nil || topology.Kind != pcie {
		return ""
	}
	return fmt.Sprintf("0000:%02x:%02x.%x", topology.Bus, topology.Device, topology.Function)
}
