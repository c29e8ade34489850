// Package pipeline drives each sector through the steps of a flow: sealing, and
// later unsealing, a snap update and the like.
//
// A sector has no goroutine. It has at most one job with the scheduler, and the
// end of that job submits the next. An attempt is stored before its worker hears
// of it, and a result before it is acknowledged, so a restarted miner goes on
// where it stopped.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// Config is what a Pipeline works with.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	// Dir keeps each sector's data and large outputs until it is sealed.
	Dir   string
	Store Store
	Fleet *workers.Fleet
	Index *index.Index
	Peers transfer.Peers
	// Remote is Peers unless it is set.
	Remote Remote
	// Chain is nil for a miner that has no Lotus nodes.
	Chain *ChainConfig
	// WasLost, if set, reports whether a number was given to a sector that the database has since lost.
	WasLost func(abi.SectorNumber) bool
	// MakeRoom, if set, has the trash give way to an upload of so many bytes into a directory.
	MakeRoom func(dir string, bytes int64)
	// Ended, if set, is told of each attempt's stored outcome, and how long its task had waited.
	Ended func(attempt model.Attempt, waited time.Duration)
	// Verify checks a proof, and reports whether it took insecure parameters to
	// do so. For a bad proof its error wraps execute.ErrBadProof.
	Verify func(context.Context, Claim) (insecure bool, err error)
}

// Store keeps the sectors and their attempts.
type Store interface {
	// Held fails once another miner has taken over.
	Held() error
	AddSectors(context.Context, []model.Record) error
	Save(context.Context, model.Record, ...*model.Attempt) error
	Sectors(context.Context) ([]model.Record, error)
	Attempts(ctx context.Context, first, last abi.SectorNumber) ([]model.Attempt, error)
	RunningAttempts(context.Context) ([]model.Attempt, error)
	ForeignNumbers(context.Context) ([]model.ForeignNumber, error)
	SaveForeignNumber(context.Context, model.ForeignNumber) error
}

// Remote reaches the copy of a file on one path.
type Remote interface {
	Size(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (int64, error)
	Checksum(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (string, error)
	KeptChecksum(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (string, error)
	IsFinalized(context.Context, storiface.PathID, abi.SectorID) (bool, error)
	RemoveAt(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, transfer.Removal) error
}

// A Pipeline is safe for concurrent use.
type Pipeline struct {
	Config
	lifetime context.Context
	staging  staging
	// admitting makes choosing numbers and storing their sectors one step.
	admitting                sync.Mutex
	roll                     roll
	foreignNumbers           *foreignNumbers
	localSlots, examinations *semaphore.Weighted

	mu sync.Mutex
	// jobs has each sector's present job, by its task's ID.
	jobs map[uuid.UUID]*job
	// dependent has the jobs that need an earlier step's files, and suspects those of them that may lack some.
	dependent, suspects map[*job]bool
	// surveyed is when all of dependent last became suspects, and departures the fleet's count then.
	surveyed   time.Time
	departures uint64
	// littered has the sectors with strays or outdated paths, and checkpointed those with checkpoints.
	littered, checkpointed map[*sector]bool
	// held has those whose step waits at its gate.
	held map[*sector]bool
}

// A sector is a stored one with its live state. Take its lock before the pipeline's and the fleet's.
type sector struct {
	number abi.SectorNumber
	// stored is replaced under the lock and never changed, so it can be read without.
	stored atomic.Pointer[model.Record]

	mu sync.Mutex
	// At most one of job and backoff is set.
	job     *job
	backoff *time.Timer
	// pausedBy is the cause of the last failure, if no attempt shows it.
	pausedBy error
	// setbacks counts the attempts in a row that ended through no fault of the sector's.
	setbacks int
	// failedOn is the session of the worker on which its step failed last.
	failedOn uuid.UUID
	spoiler  spoiler
	// reported are the checksums that came ahead of a call's result.
	reported reportedChecksums
	// strays are the old copies of its files that are still to be deleted.
	strays map[storiface.PathID]storiface.SectorFileType
	// unchecked are the long-term paths that checkNotFinished has yet to look at.
	unchecked map[storiface.PathID]bool
	// seen has the latest reading of each stored file. examining is set while the
	// strays' survivors are being read, which is not done again before examineAfter.
	seen         map[storiface.SectorFileType]sighting
	examining    <-chan struct{}
	examineAfter time.Time
	lotus        lotusSide

	revision uint64
	// changed, unless nil, is closed at the next revision.
	changed chan struct{}
}

func (s *sector) record() model.Record { return *s.stored.Load() }

// Open loads the sectors and resumes them, for as long as ctx lasts.
func Open(ctx context.Context, config Config) (*Pipeline, error) {
	p := &Pipeline{
		Config: config, lifetime: ctx, staging: staging{root: config.Dir, held: config.Store.Held, makeRoom: config.MakeRoom},
		localSlots: semaphore.NewWeighted(maxLocalSteps), examinations: semaphore.NewWeighted(maxExaminations),
		jobs: map[uuid.UUID]*job{}, dependent: map[*job]bool{}, suspects: map[*job]bool{},
		littered: map[*sector]bool{}, checkpointed: map[*sector]bool{}, held: map[*sector]bool{},
	}
	if p.Remote == nil {
		p.Remote = p.Peers
	}
	p.Fleet.Listen(p)
	records, err := p.Store.Sectors(ctx)
	if err != nil {
		return nil, err
	}
	running, err := p.Store.RunningAttempts(ctx)
	if err != nil {
		return nil, err
	}
	if p.foreignNumbers, err = loadForeignNumbers(ctx, p.Store); err != nil {
		return nil, err
	}
	if err := p.staging.tidy(records); err != nil {
		return nil, err
	}

	sectors := p.track(records)
	var resuming errgroup.Group // so that their writes share commits
	for _, attempt := range running {
		resuming.Go(func() error { return p.resume(p.roll.get(attempt.Sector), attempt) })
	}
	if err := resuming.Wait(); err != nil {
		return nil, err
	}
	p.advanceAll(sectors)
	return p, nil
}

func (p *Pipeline) track(records []model.Record) []*sector {
	sectors := make([]*sector, len(records))
	for i, record := range records {
		// `database accept` forgets where a sector has been, but its homes are still its own.
		if record.UsedPaths == nil {
			records[i].UsedPaths = union(nil, slices.Concat(slices.Collect(maps.Values(record.Locations))...))
		}
		s := &sector{number: record.Number, revision: 1}
		s.stored.Store(&records[i])
		p.enrol(p.littered, s, len(record.DirtyPaths) > 0)
		p.enrol(p.checkpointed, s, len(record.Checkpoints) > 0)
		sectors[i] = s
	}
	p.roll.add(sectors)
	return sectors
}

// enrol puts a sector into one of the pipeline's sets, or takes it out.
func (p *Pipeline) enrol(set map[*sector]bool, s *sector, member bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if member {
		set[s] = true
	} else {
		delete(set, s)
	}
}

func (p *Pipeline) members(set map[*sector]bool) []*sector {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(set))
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
	s := p.roll.get(number)
	if s == nil {
		return nil, fmt.Errorf("there is no sector %d", number)
	}
	if s.mu.Lock(); s.record().Step == model.StepRemoved {
		s.mu.Unlock()
		return nil, fmt.Errorf("there is no sector %d: it was removed", number)
	}
	return s, nil
}

// advance submits a locked sector's next task, unless it has one or must rest.
func (p *Pipeline) advance(s *sector) {
	if steps[s.record().Step] == nil || s.job != nil || s.backoff != nil || s.record().Error != "" || waitsForSeed(s.record()) || p.lifetime.Err() != nil {
		return
	}
	if p.holds(s) {
		return
	}
	switch j := p.newJob(s, uuid.New()); {
	case j.step.local != nil:
		j.startLocal()
	case j.step.awaits != nil:
		j.startAwaiting()
	default:
		p.Fleet.Scheduler.Submit(j.task, j)
	}
}

// save stores a locked sector's next state, and only then takes it on. Attempts may be nil.
func (p *Pipeline) save(s *sector, next model.Record, attempts ...*model.Attempt) error {
	before := withMilestones(s.record())
	next.Custody.Finalized = next.Custody.Finalized || before.Custody.Finalized
	next.Custody.Updated = next.Custody.Updated || before.Custody.Updated
	next.Checkpoints = stillAhead(next)
	if err := p.Store.Save(p.lifetime, next, attempts...); err != nil {
		return fmt.Errorf("%w sector %d: %w", errNotStored, next.Number, err)
	}
	s.stored.Store(&next)
	p.roll.recount(before, next)
	p.enrol(p.checkpointed, s, len(next.Checkpoints) > 0)
	if len(next.DirtyPaths) > 0 {
		p.enrol(p.littered, s, true)
	}
	s.announce()

	var err error
	if next.Step != before.Step && canSpareUpload(next) {
		err = p.dropUpload(before, next)
	}
	if steps[next.Step] == nil || !sameHomes(before, next) || !maps.Equal(before.Custody.Foreign, next.Custody.Foreign) {
		err = errors.Join(err, p.reindex(s))
	}
	if err != nil {
		log.Warnw("files of an earlier step remain", "sector", next.Number, "error", err)
	}
	return nil
}

// announce wakes those who watch a locked sector.
func (s *sector) announce() {
	if s.revision++; s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (p *Pipeline) id(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: p.Actor, Number: number}
}

func (p *Pipeline) ref(record model.Record) storiface.SectorRef {
	return storiface.SectorRef{ID: p.id(record.Number), ProofType: record.ProofType}
}
