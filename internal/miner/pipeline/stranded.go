package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// surveyInterval is how long it may go unnoticed that a live worker has dropped a file.
	surveyInterval = time.Minute
	// dropGrace lets a path that is being attached again declare its files.
	dropGrace = 5 * time.Second
)

// inReach reports whether a path's worker has not been given up, and can read it.
func (p *Pipeline) inReach(id storiface.PathID) bool {
	_, reach := p.Fleet.Host(id)
	return reach == workers.Live && p.Index.Readable(id)
}

// available gives the files of a sector that are in reach.
func (p *Pipeline) available(record model.Record) (types storiface.SectorFileType) {
	for id, held := range p.Index.Holders(p.id(record.Number)) {
		if p.inReach(id) {
			types |= held
		}
	}
	return types & (record.Stored | homed(record))
}

func homed(record model.Record) (files storiface.SectorFileType) {
	for file := range record.Locations {
		files |= file
	}
	return files
}

// Sweep reinstates work that has come back, withdraws the tasks whose files
// are gone, and deletes stray copies. Call it about once a heartbeat, after the fleet's.
func (p *Pipeline) Sweep(ctx context.Context) error {
	p.WorkerBack()
	for _, j := range p.jobsInDoubt() {
		if cause := j.checkStranded(); cause != nil {
			j.stop(cause)
		}
	}
	return errors.Join(p.purgeAll(ctx), p.foreignNumbers.save(ctx, p.Store))
}

// jobsInDoubt gives the jobs that are new or were short of files last time. It
// adds all that need files only after a path has left, and now and then.
func (p *Pipeline) jobsInDoubt() []*job {
	departures := p.Fleet.Departures()
	p.mu.Lock()
	defer p.mu.Unlock()
	if departures != p.departures || time.Since(p.surveyed) >= surveyInterval {
		p.departures, p.surveyed = departures, time.Now()
		maps.Copy(p.suspects, p.dependent)
	}
	return slices.Collect(maps.Keys(p.suspects))
}

// checkStranded returns the cause for which the job is now cancelled, if any.
func (j *job) checkStranded() error {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	var missing storiface.SectorFileType
	if !j.running && !j.settled && j.cancelled == nil {
		missing = j.step.inputs(*j.input) &^ p.available(s.record())
	}
	if missing == storiface.FTNone {
		j.missingSince = time.Time{}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.suspects, j)
		return nil
	}
	if j.missingSince.IsZero() {
		j.missingSince = time.Now()
	}
	for _, file := range missing.Each() {
		if patience, cause := p.patienceFor(s.record(), file); time.Since(j.missingSince) >= patience {
			j.cancelled = cause
		}
	}
	return j.cancelled
}

// patienceFor says how long a file that is out of reach is waited for, and as what it then counts.
func (p *Pipeline) patienceFor(record model.Record, file storiface.SectorFileType) (time.Duration, error) {
	copies := p.copies(record.Number, file)
	lost := func(c storiface.SectorStorageInfo) bool { _, reach := p.Fleet.Host(c.ID); return reach == workers.Lost }
	switch {
	case len(copies) > 0 && !slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return !lost(c) }):
		return 0, errStranded // its worker has had its timeout
	case len(copies) == 0 && !slices.ContainsFunc(record.Locations[file], func(id storiface.PathID) bool { return !p.inReach(id) }):
		if steps[record.Step].deletes || len(record.Locations[file]) == 0 {
			return 0, errStranded
		}
		if p.isGone(record, file) {
			return dropGrace, &storiface.CallError{Damaged: file, Message: "its " + file.String() + " file is gone from the worker that had it"}
		}
	}
	return p.Fleet.WorkerTimeout, errStranded
}

// isGone asks the homes of a file that the index lacks, and lists it again where it is found.
func (p *Pipeline) isGone(record model.Record, file storiface.SectorFileType) bool {
	have, lack := p.lookAtHomes(p.lifetime, record, file)
	for _, id := range have {
		if counts(record, file, id, false) {
			_ = p.Peers.Index.StorageDeclareSector(p.lifetime, id, p.id(record.Number), file, false) // a path that has just left declares it again
		}
	}
	return len(lack) == len(record.Locations[file])
}
