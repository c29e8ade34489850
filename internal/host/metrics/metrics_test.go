package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func fetch(read func(context.Context, *scrape) error) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	serve(read).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w
}

func TestWorkersOfOneOddNameAreAddedUp(t *testing.T) {
	worker := storiface.WorkerStats{Enabled: true, CpuUse: 3, Info: storiface.WorkerInfo{Hostname: "a\"\n\xff"}, Report: &storiface.WorkerReport{
		GPUs: []storiface.GPU{{UUID: "0", Model: "m", Live: storiface.GPUReadings{UtilizationPercent: new(uint32(40))}}, {UUID: "1", Fault: "lost"}},
	}}
	got := fetch(func(_ context.Context, s *scrape) error { s.addWorker(worker); s.addWorker(worker); return nil }).Body.String()
	for _, want := range []string{
		`sealyard_worker_reserved{resource="threads",worker="a\"\n?"} 6`,
		`sealyard_worker_enabled{worker="a\"\n?"} 1`,
		`sealyard_gpu_healthy{gpu="0",model="m",worker="a\"\n?"} 1`,
		`sealyard_gpu_healthy{gpu="1",model="",worker="a\"\n?"} 0`,
		`sealyard_gpu_utilization_ratio{gpu="0",worker="a\"\n?"} 0.4`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("want %s in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "gpu_temperature") {
		t.Error("a reading that is unknown was given a value")
	}
}

func TestAFailedReadingFailsTheScrape(t *testing.T) {
	if got := fetch(func(context.Context, *scrape) error { return errors.New("stopped") }); got.Code != http.StatusInternalServerError {
		t.Errorf("got %d", got.Code)
	}
}

func TestALostPathKeepsItsMetrics(t *testing.T) {
	got := fetch(func(_ context.Context, s *scrape) error {
		s.addPath("lost", nil)
		s.addPath("read only", &storiface.FsStat{Capacity: 9, Unwritable: "it is read-only"})
		return nil
	}).Body.String()
	for _, want := range []string{
		`sealyard_path_healthy{path="lost"} 0`, `sealyard_path_available_bytes{path="lost"} 0`,
		`sealyard_path_healthy{path="read only"} 1`, `sealyard_path_writable{path="read only"} 0`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("want %s in:\n%s", want, got)
		}
	}
}
