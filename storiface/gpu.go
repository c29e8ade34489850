package storiface

// A GPUAPI is the interface through which a GPU was found.
type GPUAPI string

// The interfaces that find GPUs. NVML takes precedence where both see a card.
const (
	GPUAPINVML   GPUAPI = "NVML"
	GPUAPIOpenCL GPUAPI = "OpenCL"
)

// A GPU is one device that tasks can be given: a card, or a MIG slice of one.
// A nil or empty attribute is unknown.
type GPU struct {
	// UUID is the device's identity across restarts and reboots.
	UUID  string
	Model string
	// Memory is in bytes.
	Memory *uint64
	// Fault says why the device is out of service. It is empty while the device is healthy.
	Fault string

	API           GPUAPI
	DriverVersion string
	// ComputeCapability is an NVIDIA card's, such as 8.6.
	ComputeCapability string `json:",omitempty"`
	// Ordinal is the number by which AMD's runtime selects the device, in
	// GPU_DEVICE_ORDINAL. It is nil for devices that are selected otherwise.
	Ordinal *int
	// PCIBusID is written as Linux writes it, such as 0000:3b:00.0.
	PCIBusID string
	NUMANode *int
	// PCIeBandwidth is the most that the link carries each way, in bytes per second.
	PCIeBandwidth *uint64
	// BAR1 is how many bytes of the device's memory the CPU can map.
	BAR1                 *uint64
	PowerLimitMilliwatts *uint32
	// CoreClockMHz and MemoryClockMHz are the highest clocks, not the current ones.
	CoreClockMHz   *uint32
	MemoryClockMHz *uint32
	// DisplayActive is whether the device drives a display.
	DisplayActive *bool
	// PersistenceMode is whether the driver stays loaded while the device is idle.
	PersistenceMode *bool

	Live GPUReadings
}

// GPUReadings are the measurements of a GPU that change from moment to moment.
// A nil reading is unknown.
type GPUReadings struct {
	UtilizationPercent *uint32
	// MemoryUsed is in bytes, and counts every program on the device.
	MemoryUsed         *uint64
	TemperatureCelsius *uint32
	PowerMilliwatts    *uint32
	// ECCCorrected and ECCUncorrected count memory errors since the driver was loaded.
	ECCCorrected   *uint64
	ECCUncorrected *uint64
}
