// Package pipeline drives each sector through its steps.
//
// A sector has no goroutine. It has at most one job with the scheduler, and the
// end of that job submits the next. An attempt is stored before its worker hears
// of it, and a result before it is acknowledged, so a restarted miner goes on
// where it stopped.
package pipeline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// Config is what a Pipeline works with.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	// Dir keeps each sector's data and large outputs until it is sealed.
	Dir   string
	Store *store.Store
	Fleet *fleet.Fleet
	Index *storage.Index
	Peers storage.Peers
	// Verify checks a proof, and reports whether it took insecure parameters to
	// do so. For a bad proof its error wraps execute.ErrBadProof.
	Verify func(context.Context, Claim) (insecure bool, err error)
}

// A Claim is a proof with all that it speaks of.
type Claim struct {
	Sector       storiface.SectorRef
	Ticket, Seed []byte
	Cids         storiface.SectorCids
	Proof        []byte
}

// A Pipeline is safe for concurrent use.
type Pipeline struct {
	Config
	lifetime context.Context
	staging  staging
	// admitting makes choosing numbers and storing their sectors one step.
	admitting sync.Mutex

	mu      sync.Mutex
	sectors map[abi.SectorNumber]*sector
	highest abi.SectorNumber
	// jobs has each sector's present job, by its task's ID.
	jobs map[uuid.UUID]*job
	// littered has the sectors with strays.
	littered map[*sector]bool
}

// A sector is a stored one with its live state. Take its lock before the pipeline's.
type sector struct {
	mu     sync.Mutex
	record store.Sector
	// At most one of job and backoff is set.
	job     *job
	backoff *time.Timer
	// setbacks counts the attempts in a row that ended through no fault of the sector's.
	setbacks int
	// missingSince is when the files of its step were first found out of reach.
	missingSince time.Time
	// failedOn is the session of the worker on which its step failed last.
	failedOn uuid.UUID
	// strays are the old copies of its files that are still to be deleted.
	strays map[storiface.PathID]storiface.SectorFileType

	revision uint64
	// changed is closed and replaced at each revision.
	changed chan struct{}
}

// Open loads the sectors and resumes them, for as long as ctx lasts.
func Open(ctx context.Context, config Config) (*Pipeline, error) {
	p := &Pipeline{
		Config: config, lifetime: ctx, staging: staging(config.Dir),
		sectors: map[abi.SectorNumber]*sector{}, jobs: map[uuid.UUID]*job{}, littered: map[*sector]bool{},
	}
	records, err := p.Store.Sectors(ctx)
	if err != nil {
		return nil, err
	}
	running, err := p.Store.RunningAttempts(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.staging.tidy(records); err != nil {
		return nil, err
	}

	sectors := p.track(records)
	for _, attempt := range running {
		if err := p.resume(p.sectors[attempt.Sector], attempt); err != nil {
			return nil, err
		}
	}
	p.advanceAll(sectors)
	return p, nil
}

func (p *Pipeline) track(records []store.Sector) []*sector {
	p.mu.Lock()
	defer p.mu.Unlock()
	sectors := make([]*sector, len(records))
	for i, record := range records {
		sectors[i] = &sector{record: record, revision: 1, changed: make(chan struct{})}
		p.sectors[record.Number] = sectors[i]
		p.highest = max(p.highest, record.Number)
	}
	return sectors
}

func (p *Pipeline) advanceAll(sectors []*sector) {
	for _, s := range sectors {
		s.mu.Lock()
		p.advance(s)
		s.mu.Unlock()
	}
}

// lock returns a sector with its lock held.
func (p *Pipeline) lock(number abi.SectorNumber) (*sector, error) {
	p.mu.Lock()
	s := p.sectors[number]
	p.mu.Unlock()
	if s == nil {
		return nil, fmt.Errorf("there is no sector %d", number)
	}
	if s.mu.Lock(); s.record.Step == store.StepRemoved {
		s.mu.Unlock()
		return nil, fmt.Errorf("there is no sector %d: it was removed", number)
	}
	return s, nil
}

// advance submits a locked sector's next task, unless it has one or must rest.
func (p *Pipeline) advance(s *sector) {
	_, hasTask := steps[s.record.Step]
	if !hasTask || s.job != nil || s.backoff != nil || s.record.Error != "" || waitsForSeed(s.record) {
		return
	}
	j := p.newJob(s, uuid.New())
	p.Fleet.Scheduler.Submit(j.task, j)
}

func waitsForSeed(record store.Sector) bool {
	return record.Step == store.StepCommit1 && len(record.Seed) == 0
}

// save stores a locked sector's next state, and only then takes it on.
func (p *Pipeline) save(s *sector, next store.Sector, attempt *store.Attempt) error {
	if err := p.Store.Save(p.lifetime, next, attempt); err != nil {
		return fmt.Errorf("storing sector %d: %w", next.Number, err)
	}
	s.record = next
	s.touch()
	return nil
}

func (s *sector) touch() {
	s.revision++
	close(s.changed)
	s.changed = make(chan struct{})
}

func (p *Pipeline) id(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: p.Actor, Number: number}
}

func (p *Pipeline) ref(record store.Sector) storiface.SectorRef {
	return storiface.SectorRef{ID: p.id(record.Number), ProofType: record.ProofType}
}
