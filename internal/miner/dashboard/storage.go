package dashboard

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/api"
)

const pathsPerPage = 50

type pathList struct {
	api.StorageTotals
	Filter string
	Paths  []api.PathStatus
	Pager  pager
}

func (d *dashboard) storage(r *http.Request) (any, error) {
	health, err := d.Miner.StorageHealth(r.Context())
	list := pathList{StorageTotals: health.StorageTotals, Filter: r.URL.Query().Get("name")}
	text := strings.ToLower(strings.TrimSpace(list.Filter))
	paths := slices.DeleteFunc(slices.Clone(health.Paths), func(p api.PathStatus) bool {
		return !slices.ContainsFunc(append([]string{string(p.ID), p.LocalPath}, p.Workers...), func(name string) bool {
			return strings.Contains(strings.ToLower(name), text)
		})
	})
	slices.SortStableFunc(paths, func(a, b api.PathStatus) int { return cmp.Compare(daysLeft(a), daysLeft(b)) })
	list.Paths, list.Pager = pageOf(paths, pathsPerPage, r.URL.Query(), "page")
	return list, err
}

// daysLeft orders the paths: those in trouble, the long-term ones by when they are full, and then scratch.
// Those that are full already come after those that are filling, since an old cluster has hundreds.
func daysLeft(p api.PathStatus) float64 {
	switch {
	case p.InTrouble():
		return -1
	case p.Filling.DaysUntilFull != nil && !p.Filling.IsFull():
		return *p.Filling.DaysUntilFull
	case p.CanStore:
		return math.MaxFloat64
	}
	return math.Inf(1)
}

func pathGauge(p api.PathStatus) gauge {
	label := "Scratch"
	if p.CanStore {
		label = "Store"
	}
	if p.Problem != "" {
		return gauge{Label: label, Text: "out of reach"}
	}
	return bytesGauge(label, max(0, p.Size()-p.Stat.Available), p.Size())
}
