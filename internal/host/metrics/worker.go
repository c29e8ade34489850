package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

var liveCalls = gauge("calls", "Calls that the miner has no result of yet: queued for a GPU or cores, or else running.", "task", "state")

// Worker has a worker's metrics.
type Worker struct {
	took *prometheus.HistogramVec
}

// NewWorker returns metrics that have counted nothing yet.
func NewWorker() *Worker {
	return &Worker{took: histogram("call_duration_seconds", "Calls that have ended.", "task", "outcome")}
}

// CallEnded counts a call.
func (m *Worker) CallEnded(task storiface.TaskType, took time.Duration, failure *storiface.CallError) {
	outcome := api.OutcomeDone
	if failure != nil {
		outcome = api.OutcomeFailed
	}
	m.took.WithLabelValues(task.Short(), string(outcome)).Observe(took.Seconds())
}

// Handler serves Route.
func (m *Worker) Handler(name string, report func(context.Context) (storiface.WorkerReport, error), traffic Traffic) http.Handler {
	return serve(func(ctx context.Context, s *scrape) error {
		s.addTraffic(traffic)
		now, err := report(ctx)
		s.addGPUs(name, now)
		for _, call := range now.Calls {
			state := "running"
			if call.Waiting != "" {
				state = "queued"
			}
			s.add(liveCalls, 1, call.Task.Short(), state)
		}
		return err
	}, m.took)
}
