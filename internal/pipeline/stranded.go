package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// livePaths is as Fleet.LivePaths returns it.
type livePaths = map[storiface.PathID][]storiface.PathID

// available gives the files of a sector that are on live paths.
func (p *Pipeline) available(record store.Sector, live livePaths) (types storiface.SectorFileType) {
	for _, file := range (unsealed | replica).Each() {
		// The index is in this process, and fails only for a query that is malformed.
		copies, _ := p.Peers.Index.StorageFindSector(p.lifetime, p.id(record.Number), file, 0, false)
		if slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return live[c.ID] != nil }) {
			types |= file
		}
	}
	return types
}

// rewindIfStranded sends a locked sector back to the step that makes the files it lacks.
func (p *Pipeline) rewindIfStranded(s *sector) {
	live, err := p.Fleet.LivePaths(p.lifetime)
	if err != nil {
		return // the miner is stopping
	}
	next := rewind(s.record, p.available(s.record, live))
	if next.Step == s.record.Step {
		return
	}
	log.Warnw("files out of reach: the sector goes on from another step", "sector", next.Number, "from", s.record.Step, "to", next.Step)
	if err := p.save(s, next, nil); err != nil {
		log.Error(err)
	}
}

// Sweep withdraws the tasks that have waited a whole worker timeout for files
// on a worker that is gone, and deletes stray copies. Call it about once a heartbeat.
func (p *Pipeline) Sweep(ctx context.Context) error {
	live, err := p.Fleet.LivePaths(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	jobs := slices.Collect(maps.Values(p.jobs))
	p.mu.Unlock()
	for _, j := range jobs {
		if j.task.Reads != storiface.FTNone && j.strandedFor(live) > p.Fleet.WorkerTimeout {
			p.cancel(j, errStranded)
		}
	}
	return p.purgeAll(ctx, live)
}

func (j *job) strandedFor(live livePaths) time.Duration {
	s := j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	atWork := j.attempt != nil && j.attempt.Call != uuid.Nil
	if atWork || j.task.Reads&^j.pipeline.available(s.record, live) == storiface.FTNone {
		s.missingSince = time.Time{}
		return 0
	}
	if s.missingSince.IsZero() {
		s.missingSince = time.Now()
	}
	return time.Since(s.missingSince)
}
