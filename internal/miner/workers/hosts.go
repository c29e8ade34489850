package workers

import (
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// HostOf returns a worker of ours that has a path, by choice the miner's own. The error matches
// api.ErrUnsupported if only stock workers have it, and api.ErrUnreachable if nobody in reach does.
func (f *Fleet) HostOf(id storiface.PathID) (*api.Worker, error) {
	var best *link
	problem := fmt.Errorf("no daemon that has path %s answers: %w", id, api.ErrUnreachable)
	for _, l := range f.allLinks() {
		report, heardAt := l.latest.Load(), l.heardAt.Load()
		switch {
		case report == nil || heardAt == nil || l.lost.Load():
		case !slices.Contains(report.Paths, id):
		case l.stock.Load():
			problem = fmt.Errorf("only a stock lotus-worker has path %s: %w", id, api.ErrUnsupported)
		case l.local:
			return l.work, nil
		case best == nil || heardAt.After(*best.heardAt.Load()):
			best = l
		}
	}
	if best == nil {
		return nil, problem
	}
	return best.work, nil
}
