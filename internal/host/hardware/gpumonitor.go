package hardware

import (
	"context"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sealyard/sealyard/internal/host/hardware/opencl"
	"github.com/sealyard/sealyard/storiface"
)

const (
	defaultGPUPoll = 10 * time.Second
	// xidPoll is how often Xids are collected. The driver queues them meanwhile.
	xidPoll = time.Second
)

// GPUOptions configure a GPUMonitor, which also honours CUDA_VISIBLE_DEVICES.
type GPUOptions struct {
	// Ignore lists the UUIDs of devices to leave alone. That of a card covers its MIG slices.
	Ignore []string
	// Poll is the time between fingerprints: ten seconds, unless it is positive.
	Poll time.Duration
}

// A GPUReport is a fingerprint of the machine's GPUs.
type GPUReport struct {
	// GPUs holds the devices that we may use, in the order of their discovery.
	// One that is lost stays in the list, with a Fault.
	GPUs []storiface.GPU
	// Problems are for the operator. Each names the call or setting at fault.
	Problems []string
}

// A GPUMonitor keeps a GPUReport up to date.
type GPUMonitor struct {
	poll   time.Duration
	opencl *openclScanner

	// scanning guards the fields below it, and is held during calls to the driver.
	scanning    sync.Mutex
	nvml        *nvmlScanner
	filter      gpuFilter
	nvmlFound   findings
	openclFound findings

	// mu guards only report, so that a slow driver never delays a reader.
	mu     sync.Mutex
	report GPUReport
}

// findings are what one scanner knows, before the operator's choice is applied.
type findings struct {
	cards    []card
	problems []string
}

// A card is one physical GPU.
type card struct {
	uuid string
	// index is NVML's number for the card when it was first seen. It is kept, so
	// that CUDA_VISIBLE_DEVICES goes on meaning the same cards after one is lost.
	index int
	// devices holds the card itself, or else its MIG slices.
	devices  []storiface.GPU
	problems []string
}

// NewGPUMonitor takes the first fingerprint. It cannot fail: a machine without
// a driver has no GPUs, and any other trouble is in the report.
func NewGPUMonitor(opts GPUOptions) *GPUMonitor {
	root := rootFS()
	return newGPUMonitor(opts,
		&nvmlScanner{root: root, load: loadNVML},
		&openclScanner{root: root, list: opencl.List, amdOrdinals: os.Getenv("GPU_DEVICE_ORDINAL")})
}

func newGPUMonitor(opts GPUOptions, viaNVML *nvmlScanner, viaOpenCL *openclScanner) *GPUMonitor {
	m := &GPUMonitor{poll: opts.Poll, nvml: viaNVML, opencl: viaOpenCL, filter: newGPUFilter(opts.Ignore)}
	if m.poll <= 0 {
		m.poll = defaultGPUPoll
	}
	m.nvmlFound = m.nvml.scan()
	m.openclFound = m.opencl.scan(context.Background(), m.nvmlHasCards())
	m.report = m.filter.apply(m.nvmlFound, m.openclFound)
	return m
}

// Report returns the latest fingerprint. The values behind its pointers are
// shared, and must not be changed.
func (m *GPUMonitor) Report() GPUReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	return GPUReport{GPUs: slices.Clone(m.report.GPUs), Problems: slices.Clone(m.report.Problems)}
}

// Run polls the GPUs and watches for Xids until ctx ends. It calls changed, from
// its own goroutine, when anything but the live readings has changed. Only one
// Run may be active at a time.
func (m *GPUMonitor) Run(ctx context.Context, changed func(GPUReport)) {
	// OpenCL can take seconds, which must not delay the news of a lost card.
	openclScans := make(chan findings)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { m.pollOpenCL(ctx, openclScans) })

	polls, xids := time.Tick(m.poll), time.Tick(xidPoll)
	for {
		var different bool
		select {
		case <-ctx.Done():
			return
		case <-polls:
			different = m.update(func() { m.nvmlFound = m.nvml.scan() })
		case <-xids:
			different = m.update(func() { m.nvmlFound = m.nvml.checkXids() })
		case found := <-openclScans:
			different = m.update(func() { m.openclFound = found })
		}
		if different {
			changed(m.Report())
		}
	}
}

func (m *GPUMonitor) pollOpenCL(ctx context.Context, scans chan<- findings) {
	for polls := time.Tick(m.poll); ; {
		select {
		case <-ctx.Done():
			return
		case <-polls:
		}
		found := m.opencl.scan(ctx, m.nvmlHasCards())
		if ctx.Err() != nil {
			return // The scan was cut short, which is no fault of the driver.
		}
		select {
		case <-ctx.Done():
			return
		case scans <- found:
		}
	}
}

// Close lets go of the driver. The last report stays readable.
func (m *GPUMonitor) Close() {
	m.scanning.Lock()
	defer m.scanning.Unlock()
	m.nvml.close()
}

func (m *GPUMonitor) nvmlHasCards() bool {
	m.scanning.Lock()
	defer m.scanning.Unlock()
	return len(m.nvmlFound.cards) > 0
}

// update runs a scan, and publishes the report that results.
func (m *GPUMonitor) update(scan func()) (different bool) {
	m.scanning.Lock()
	defer m.scanning.Unlock()
	scan()
	report := m.filter.apply(m.nvmlFound, m.openclFound)

	m.mu.Lock()
	defer m.mu.Unlock()
	different = !slices.Equal(m.report.Problems, report.Problems) ||
		!slices.EqualFunc(m.report.GPUs, report.GPUs, sameButForReadings)
	m.report = report
	return different
}

func sameButForReadings(a, b storiface.GPU) bool {
	a.Live, b.Live = storiface.GPUReadings{}, storiface.GPUReadings{}
	return reflect.DeepEqual(a, b)
}

// outOfService returns the card with every device at fault, and without
// readings, which would only grow stale.
func (c card) outOfService(fault string) card {
	c.devices = slices.Clone(c.devices)
	for i := range c.devices {
		c.devices[i].Fault, c.devices[i].Live = fault, storiface.GPUReadings{}
	}
	return c
}
