package hardware

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/sealyard/sealyard/storiface"
)

// describeBoard reads what a card has in common with its MIG slices.
func describeBoard(c *nvmlCaller, device nvml.Device) storiface.GPU {
	clock := func(kind nvml.ClockType) *uint32 {
		return ask(c, "nvmlDeviceGetMaxClockInfo", func() (uint32, nvml.Return) { return device.GetMaxClockInfo(kind) })
	}
	eccErrors := func(kind nvml.MemoryErrorType) *uint64 {
		return ask(c, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) {
			return device.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
		})
	}

	gpu := storiface.GPU{
		API:               storiface.GPUAPINVML,
		DriverVersion:     askText(c, "nvmlSystemGetDriverVersion", c.library.SystemGetDriverVersion),
		ComputeCapability: computeCapability(c, device),
		PCIeBandwidth: pcieBandwidth(
			ask(c, "nvmlDeviceGetMaxPcieLinkGeneration", device.GetMaxPcieLinkGeneration),
			ask(c, "nvmlDeviceGetMaxPcieLinkWidth", device.GetMaxPcieLinkWidth)),
		PowerLimitMilliwatts: ask(c, "nvmlDeviceGetPowerManagementLimit", device.GetPowerManagementLimit),
		CoreClockMHz:         clock(nvml.CLOCK_SM),
		MemoryClockMHz:       clock(nvml.CLOCK_MEM),
		DisplayActive:        enabled(ask(c, "nvmlDeviceGetDisplayActive", device.GetDisplayActive)),
		PersistenceMode:      enabled(ask(c, "nvmlDeviceGetPersistenceMode", device.GetPersistenceMode)),
		Live: storiface.GPUReadings{
			TemperatureCelsius: ask(c, "nvmlDeviceGetTemperature", func() (uint32, nvml.Return) {
				return device.GetTemperature(nvml.TEMPERATURE_GPU)
			}),
			PowerMilliwatts: ask(c, "nvmlDeviceGetPowerUsage", device.GetPowerUsage),
			ECCCorrected:    eccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED),
			ECCUncorrected:  eccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED),
		},
	}
	if pci := ask(c, "nvmlDeviceGetPciInfo", device.GetPciInfo); pci != nil {
		gpu.PCIBusID = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
	}
	if rates := ask(c, "nvmlDeviceGetUtilizationRates", device.GetUtilizationRates); rates != nil {
		gpu.Live.UtilizationPercent = &rates.Gpu
	}
	return gpu
}

func computeCapability(c *nvmlCaller, device nvml.Device) string {
	const function = "nvmlDeviceGetCudaComputeCapability"
	if !exported(c.library.Extensions().LookupSymbol, function) {
		return "" // It only serves to leave out old cards, which `worker doctor` finds too.
	}
	return askText(c, function, func() (string, nvml.Return) {
		major, minor, status := device.GetCudaComputeCapability()
		return fmt.Sprintf("%d.%d", major, minor), status
	})
}

// describeDevice completes a board's description for a whole card or one slice.
func describeDevice(c *nvmlCaller, device nvml.Device, uuid string, board storiface.GPU) storiface.GPU {
	gpu := board
	gpu.UUID = uuid
	gpu.Model = askText(c, "nvmlDeviceGetName", device.GetName)
	if memory := ask(c, "nvmlDeviceGetMemoryInfo", device.GetMemoryInfo); memory != nil {
		gpu.Memory, gpu.Live.MemoryUsed = &memory.Total, &memory.Used
	}
	if bar1 := ask(c, "nvmlDeviceGetBAR1MemoryInfo", device.GetBAR1MemoryInfo); bar1 != nil {
		gpu.BAR1 = &bar1.Bar1Total
	}
	return gpu
}

// migEnabled returns the current mode; a pending one takes effect only on reset.
func migEnabled(c *nvmlCaller, device nvml.Device) *bool {
	return ask(c, "nvmlDeviceGetMigMode", func() (bool, nvml.Return) {
		current, _, status := device.GetMigMode()
		return current == nvml.DEVICE_MIG_ENABLE, status
	})
}

func describeSlices(c *nvmlCaller, parent nvml.Device, board storiface.GPU) []storiface.GPU {
	places := ask(c, "nvmlDeviceGetMaxMigDeviceCount", parent.GetMaxMigDeviceCount)
	if places == nil {
		return nil
	}
	var gpus []storiface.GPU
	for place := range *places {
		slice := ask(c, "nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			slice, status := parent.GetMigDeviceHandleByIndex(place)
			if status == nvml.ERROR_NOT_FOUND {
				status = nvml.ERROR_NOT_SUPPORTED // An empty place is no problem.
			}
			return slice, status
		})
		if slice == nil {
			continue
		}
		if uuid := askText(c, "nvmlDeviceGetUUID", (*slice).GetUUID); uuid != "" {
			gpus = append(gpus, describeDevice(c, *slice, uuid, board))
		}
	}
	if len(gpus) == 0 && c.fault == "" {
		c.complain("nvmlDeviceGetMigDeviceHandleByIndex: MIG is on, but the card has no slices")
	}
	return gpus
}

func enabled(state *nvml.EnableState) *bool {
	if state == nil {
		return nil
	}
	return new(*state == nvml.FEATURE_ENABLED)
}
