// Package metrics serves both daemons' figures to Prometheus. What a daemon
// knows anyway is read when it is scraped, so only events are counted here.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/storiface"
)

// Route is where both daemons serve their metrics.
const Route = "GET /debug/metrics"

const (
	prefix        = "sealyard_"
	scrapeTimeout = 10 * time.Second
	maxScrapes    = 4
)

// Tasks take from milliseconds at 2KiB to many hours at 64GiB.
var taskBuckets = prometheus.ExponentialBuckets(0.25, 2, 20)

func histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: taskBuckets}, labels)
}

// A reading is a metric whose values are looked up at each scrape.
type reading struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) reading {
	return reading{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) reading {
	return reading{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.CounterValue}
}

var (
	buildInfo     = gauge("build_info", "Always 1.", "version")
	transferBytes = counter("transfer_bytes_total", "Bytes of sector files that crossed the network.", "direction")
	gpuHealthy    = gauge("gpu_healthy", "1 unless the GPU is out of service.", "worker", "gpu", "model")
	gpuBusy       = gauge("gpu_utilization_ratio", "How busy the GPU says it is.", "worker", "gpu")
	gpuMemory     = gauge("gpu_memory_used_bytes", "GPU memory that any program uses.", "worker", "gpu")
	cpuFallbacks  = counter("cpu_fallbacks_total", "Tasks that were meant for a GPU and fell back to the CPU.", "worker")
	gpuHeat       = gauge("gpu_temperature_celsius", "The GPU's temperature.", "worker", "gpu")
)

// Traffic returns the bytes that a daemon has fetched and served.
type Traffic func() (fetched, served int64)

func (s *scrape) addTraffic(traffic Traffic) {
	fetched, served := traffic()
	s.add(transferBytes, float64(fetched), "in")
	s.add(transferBytes, float64(served), "out")
}

func (s *scrape) addGPUs(worker string, report storiface.WorkerReport) {
	s.add(cpuFallbacks, float64(report.CPUFallbacks), worker)
	for _, gpu := range report.GPUs {
		s.max(gpuHealthy, oneIf(gpu.Fault == ""), worker, gpu.UUID, gpu.Model)
		if percent := gpu.Live.UtilizationPercent; percent != nil {
			s.max(gpuBusy, float64(*percent)/100, worker, gpu.UUID)
		}
		if used := gpu.Live.MemoryUsed; used != nil {
			s.max(gpuMemory, float64(*used), worker, gpu.UUID)
		}
		if degrees := gpu.Live.TemperatureCelsius; degrees != nil {
			s.max(gpuHeat, float64(*degrees), worker, gpu.UUID)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// serve gives each handler a registry of its own, since one process may hold several daemons.
func serve(read func(context.Context, *scrape) error, events ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(events, reader(read), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// A reader is a collector that describes nothing beforehand.
type reader func(context.Context, *scrape) error

func (reader) Describe(chan<- *prometheus.Desc) {}

func (read reader) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	s := &scrape{values: map[series]float64{}}
	s.add(buildInfo, 1, build.UserVersion())
	if err := read(ctx, s); err != nil {
		out <- prometheus.NewInvalidMetric(buildInfo.desc, err)
	}
	s.send(out)
}
