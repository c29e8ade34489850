// Package pipeline runs the sector machine. One loop owns the machine, gives it the events
// of workers, paths, the scheduler and the chain, and carries out its effects. Whatever takes
// time, such as a write to the database or a request to a worker, has a goroutine that sends its
// answer back as an event. So nothing here decides, and nothing waits while it holds a lock.
//
// An operator's command is an event too, and its method waits for the machine's
// reply. Queries read the views that the machine has published, and never wait for it.
package pipeline

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// ErrStopping ends the wait for a command's reply when the miner stops.
var ErrStopping = errors.New("the miner is stopping")

// Config is what a Pipeline works with.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	// Dir keeps each sector's data and large outputs until it is sealed.
	Dir           string
	WorkerTimeout time.Duration
	// RetryInterval is the pause before a deletion or a reading that has failed is tried again.
	RetryInterval time.Duration

	// Events is the loop's. The fleet, and the index through IndexFeed, write to it too.
	Events    *mailbox.Box[sector.Event]
	Scheduler *scheduler.Scheduler
	Store     Store
	Workers   Workers
	Index     Index
	Remote    Remote
	Shelf     Shelf
	// Chain is nil for a miner that has no Lotus nodes.
	Chain *ChainConfig

	// WasLost, if set, reports whether a number was given to a sector that the database has since lost.
	WasLost func(abi.SectorNumber) bool
	// MakeRoom, if set, has the trash give way to an upload of so many bytes into a directory.
	MakeRoom func(dir string, bytes int64)
	// Ended, if set, is told of each attempt's stored outcome, in order.
	Ended func(context.Context, sector.AttemptEnded)
	// Spoiled, if set, is told of an attempt whose files have turned out damaged.
	Spoiled func(context.Context, sector.Attempt)
	// HostOf returns a worker of ours that has some paths. Only moves need it.
	HostOf func(storiface.PathID) (*api.Worker, error)
	// Rested, if set, is told of each new view of a sector that rests with stored files. It must not wait.
	Rested func(abi.SectorNumber)
	// Verify checks a proof, and reports whether it took insecure parameters to
	// do so. For a bad proof its error wraps child.ErrBadProof.
	Verify func(context.Context, Claim) (insecure bool, err error)
}

// Store keeps the sectors and their attempts.
type Store interface {
	// Held fails once another miner has taken over.
	Held() error
	AddSectors(context.Context, []sector.Record) error
	SaveBatch(context.Context, sector.Batch) error
	Sectors(context.Context) ([]sector.Record, error)
	Attempts(ctx context.Context, first, last abi.SectorNumber) ([]sector.Attempt, error)
	Proofs(ctx context.Context, first, last abi.SectorNumber) (map[abi.SectorNumber][]byte, error)
	RunningAttempts(context.Context) ([]sector.Attempt, error)
	ForeignNumbers(context.Context) ([]sector.ForeignNumber, error)
	Note(ctx context.Context, name string, into any) error
	SetNote(ctx context.Context, name string, value any) error
}

// Shelf has the bytes and the deals of the pieces that came through the catalog, by their Entry.
type Shelf interface {
	// Source has no URL for a piece that was uploaded.
	Source(ctx context.Context, entry int64) (storiface.PieceSource, error)
	OpenUpload(ctx context.Context, entry int64) (*os.File, error)
	Deals(context.Context, []sector.Piece) ([]*lotus.DealInfo, error)
	Summary() api.PieceSummary
}

// Workers reaches the attached workers.
type Workers interface {
	Admit(session, replaces uuid.UUID, adopted []scheduler.Adopted)
	Start(ctx context.Context, session, key uuid.UUID, start starter) (id storiface.CallID, mayHaveStarted bool, err error)
	CancelCall(ctx context.Context, session uuid.UUID, id storiface.CallID) error
	AwaitQuiet(ctx context.Context, session uuid.UUID, cordon bool) error
	Worker(session uuid.UUID) (*api.Worker, error)
	Reported(session, call uuid.UUID) storiface.LiveCall
	DataCidTask(context.Context, storiface.CallID) uuid.UUID
	DeliverDataCid(context.Context, storiface.CallID, journal.Result) error
}

// Index is where hosts find the copies that count.
type Index interface {
	API() api.Index
	CheckRoom() error
	Holders(abi.SectorID) map[storiface.PathID]storiface.SectorFileType
	Lock(ctx context.Context, id abi.SectorID, read, write storiface.SectorFileType) (unlock func(), err error)
}

// Remote reaches the copy of a file on one path.
type Remote interface {
	Size(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (int64, error)
	ChecksumLike(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType, stored ...string) (string, error)
	KeptChecksum(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (string, error)
	IsFinalized(context.Context, storiface.PathID, abi.SectorID) (bool, error)
	RemoveAt(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, transfer.Removal) error
	Export(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, io.Writer) error
}

// A Pipeline is safe for concurrent use.
type Pipeline struct {
	Config
	lifetime   context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	staging staging
	views   views
	lanes   lanes
	ended   *mailbox.Box[sector.AttemptEnded]

	lastCommand atomic.Uint64
	// senders has a *sender for each command's ID, and steps a chan error for each task that has begun.
	senders, steps sync.Map
	// deletions has a *semaphore.Weighted for each storiface.PathID.
	deletions sync.Map
	// relays has a *source.Reader for each sector whose AP gets a URL's bytes through the miner.
	relays sync.Map
	// snarkInputs bounds how many outputs of C1 are in memory on their way to workers.
	snarkInputs *semaphore.Weighted
	pledger     pledger

	// The loop owns the rest.
	machine  *sector.Machine
	index    api.Index
	requests map[sector.RequestID]runningRequest
}

// Open loads the sectors and resumes them, until ctx ends or Close is called.
func Open(ctx context.Context, config Config) (*Pipeline, error) {
	p := &Pipeline{
		Config: config, staging: staging{root: config.Dir, held: config.Store.Held, makeRoom: config.MakeRoom},
		lanes: newLanes(), snarkInputs: semaphore.NewWeighted(maxSNARKInputs), ended: mailbox.New[sector.AttemptEnded](),
		index: config.Index.API(), requests: map[sector.RequestID]runningRequest{},
	}
	stored, err := load(ctx, p.Store)
	if err != nil {
		return nil, err
	}
	if err := p.staging.tidy(stored.Records); err != nil {
		return nil, err
	}
	empty, err := piece.Commit(piece.Zeros(0), abi.PaddedPieceSize(p.SectorSize).Unpadded())
	if err != nil {
		return nil, err
	}
	settings := sector.Config{
		Actor: p.Actor, SectorSize: p.SectorSize, EmptyCommD: empty.PieceCID.String(),
		WorkerTimeout: p.WorkerTimeout, RetryInterval: p.RetryInterval, Seed: uuid.New(), WasLost: p.WasLost,
	}
	if p.Chain != nil {
		settings.ChainPoll, settings.Chain = p.Chain.Poll, p.chainEvent()
		if err := p.Store.Note(ctx, pledgingNote, &p.pledger.stored); err != nil {
			return nil, err
		}
		p.pledger.paused.Store(p.pledger.stored.Paused)
	}
	p.machine = sector.New(time.Now(), settings, stored)

	p.lifetime, p.stop = context.WithCancel(ctx)
	wakeAt := p.carryOut(p.machine.Ready()) // so that every sector can be seen from now on
	p.goroutines.Go(func() { p.loop(wakeAt) })
	p.goroutines.Go(p.tellEnded)
	if p.Chain != nil {
		p.goroutines.Go(p.followChain)
	}
	return p, nil
}

func load(ctx context.Context, store Store) (stored sector.Stored, err error) {
	stored.Records, err = store.Sectors(ctx)
	if err != nil {
		return stored, err
	}
	stored.Running, err = store.RunningAttempts(ctx)
	if err != nil {
		return stored, err
	}
	stored.Foreign, err = store.ForeignNumbers(ctx)
	return stored, err
}

// Close returns once all of the pipeline's goroutines have ended. Calls on workers go on, for the next miner to resume.
func (p *Pipeline) Close() {
	p.stop()
	p.goroutines.Wait()
}

func (p *Pipeline) id(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: p.Actor, Number: number}
}

func (p *Pipeline) ref(record *sector.Record) storiface.SectorRef {
	return storiface.SectorRef{ID: p.id(record.Number), ProofType: record.ProofType}
}
