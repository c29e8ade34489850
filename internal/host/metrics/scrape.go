package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// maxLabels is the most that any reading has.
const maxLabels = 3

type series struct {
	reading
	labels [maxLabels]string
	count  int
}

// A scrape merges values with equal labels. Workers choose their own names, and
// two of one name must not make Prometheus refuse everything.
type scrape struct {
	values map[series]float64
}

func seriesOf(r reading, labels []string) series {
	s := series{reading: r, count: len(labels)}
	for i, label := range labels {
		s.labels[i] = strings.ToValidUTF8(label, "?")
	}
	return s
}

func (s *scrape) add(r reading, value float64, labels ...string) {
	s.values[seriesOf(r, labels)] += value
}

func (s *scrape) max(r reading, value float64, labels ...string) {
	key := seriesOf(r, labels)
	s.values[key] = max(s.values[key], value)
}

func (s *scrape) send(out chan<- prometheus.Metric) {
	for key, value := range s.values {
		out <- prometheus.MustNewConstMetric(key.desc, key.kind, value, key.labels[:key.count]...)
	}
}
