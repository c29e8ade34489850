package workers

import (
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// IndexFeed passes the index's changes on to a scheduler.
func IndexFeed(to *scheduler.Scheduler) index.Observer { return indexFeed{to} }

type indexFeed struct{ *scheduler.Scheduler }

func (f indexFeed) PathChanged(config storiface.PathConfig, health storiface.HealthReport) {
	f.SetPath(scheduler.Path{Config: config, Health: health})
}

func (f indexFeed) PathRemoved(id storiface.PathID) { f.RemovePath(id) }

func (f indexFeed) FilesChanged(sector abi.SectorID, holders map[storiface.SectorFileType][]storiface.PathID) {
	f.SetFiles(sector, holders)
}
