package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// glanceTimeout is for a look at a file that does not read it. It allows for a disk that has to spin up.
const glanceTimeout = 20 * time.Second

// deletionsPerPath lets some deletions end in time on a slow mount, where hundreds at once would all be late.
const deletionsPerPath = 8

// lanes bounds how many whole files are read at once, for each kind of reader. An operator's readings have no bound.
type lanes map[sector.Lane]*semaphore.Weighted

func newLanes() lanes {
	return lanes{sector.ForStep: semaphore.NewWeighted(16), sector.ForCleanUp: semaphore.NewWeighted(4)}
}

type runningRequest struct {
	stop context.CancelFunc
	// lasts is set for one that holds something after its answer.
	lasts bool
}

func (p *Pipeline) startRequest(ask sector.Ask) {
	ctx, stop := context.WithCancel(p.lifetime)
	p.requests[ask.ID] = runningRequest{stop, ask.Lasts()}
	p.goroutines.Go(func() {
		answer, release := p.answer(ctx, ask.Sector, ask.Request)
		answer.ID, answer.Err = ask.ID, classify(answer.Err)
		p.Events.Put(answer)
		if release != nil {
			<-ctx.Done()
			release()
		}
	})
}

func (p *Pipeline) endRequest(id sector.RequestID) {
	if request, ok := p.requests[id]; ok {
		request.stop()
		delete(p.requests, id)
	}
}

// classify gives an error the kind by which the machine knows it.
func classify(err error) error {
	switch {
	case transfer.Missing(err) != storiface.FTNone:
		return sector.Mark(err, sector.ErrMissing)
	case errors.Is(err, transfer.ErrRefused):
		return sector.Mark(err, sector.ErrRefused)
	case journal.IsNoSpace(err):
		return sector.Mark(err, sector.ErrNoSpace)
	case errors.Is(err, child.ErrBadProof):
		return sector.Mark(err, sector.ErrBadProof)
	}
	return err
}

// answer carries a request out. release, unless nil, lets go of what it still holds.
func (p *Pipeline) answer(ctx context.Context, id abi.SectorID, request sector.Request) (a sector.Answer, release func()) {
	switch r := request.(type) {
	case sector.Lock:
		release, a.Err = p.Index.Lock(ctx, id, r.Read, r.Write)
	case sector.Look:
		a = p.look(ctx, id, r)
	case sector.Delete:
		a.Err = p.delete(ctx, id, r)
	case sector.Publish:
		a.Err = p.publish(ctx, id, r)
	case sector.Untrash:
		a.Err = p.untrash(ctx, r.Trashed)

	case sector.StartCall:
		a, release = p.startCall(ctx, r)
	case sector.CancelCall:
		a.Err = p.Workers.CancelCall(ctx, r.Session, storiface.CallID{Sector: id, ID: r.Call})
	case sector.AwaitQuiet:
		a.Err = p.Workers.AwaitQuiet(ctx, r.Session, r.Cordon)
	case sector.Blame:
		a.Session = p.blame(ctx, id.Number, r.Task)

	case sector.CheckUpload:
		a.Err = p.checkUpload(ctx, r)
	case sector.AdoptUpload:
		a.Err = p.staging.adopt(r.Upload, id.Number)
	case sector.DropUpload:
		p.dropUpload(id.Number, r)
	case sector.KeepVanilla:
		a.Err = p.keepVanilla(id.Number, r)
	case sector.Verify:
		a.Insecure, a.Err = p.Verify(ctx, p.latestClaim(r.Record, []byte(r.Proof)))

	case sector.DrawTicket:
		a.Ticket.Value, a.Ticket.Epoch, a.Err = p.Chain.Client.Ticket(ctx)
	case sector.AskLotus:
		a.Lotus, a.Err = p.askLotus(ctx, id.Number)
	case sector.Offer:
		a.Err = p.offer(ctx, r.Record)
	default:
		panic(fmt.Sprintf("pipeline: no request of type %T is known", request))
	}
	return a, release
}

func (p *Pipeline) look(ctx context.Context, id abi.SectorID, r sector.Look) (a sector.Answer) {
	if r.For == sector.Size || r.For == sector.Finalized {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, glanceTimeout)
		defer cancel()
	} else if lane := p.lanes[r.Lane]; lane != nil {
		if err := lane.Acquire(ctx, 1); err != nil {
			return sector.Answer{Err: err}
		}
		defer lane.Release(1)
	}
	switch r.For {
	case sector.Size:
		a.Size, a.Err = p.Remote.Size(ctx, r.Path, id, r.File)
	case sector.Finalized:
		a.Finalized, a.Err = p.Remote.IsFinalized(ctx, r.Path, id)
	case sector.Checksum:
		a.Checksum, a.Err = p.Remote.ChecksumLike(ctx, r.Path, id, r.File, p.storedChecksums(id.Number, r.File)...)
	case sector.KeptChecksum:
		a.Checksum, a.Err = p.Remote.KeptChecksum(ctx, r.Path, id, r.File)
	}
	return a
}

// storedChecksums are those that a file may be compared with.
func (p *Pipeline) storedChecksums(number abi.SectorNumber, file storiface.SectorFileType) []string {
	view, err := p.views.get(number)
	if err != nil {
		return nil
	}
	return []string{view.Checksums[file], view.Custody.Released[file]}
}

func (p *Pipeline) delete(ctx context.Context, id abi.SectorID, r sector.Delete) error {
	ctx, cancel := context.WithDeadline(ctx, r.Before)
	defer cancel()
	turn, _ := p.deletions.LoadOrStore(r.Path, semaphore.NewWeighted(deletionsPerPath))
	lane := turn.(*semaphore.Weighted)
	if err := lane.Acquire(ctx, 1); err != nil {
		return err
	}
	defer lane.Release(1)
	return p.Remote.RemoveAt(ctx, r.Path, id, r.File, transfer.Removal{Reason: r.Reason, Survivor: r.Survivor, SkipTrash: r.SkipTrash})
}

// blame returns zeros if no attempt at the task has succeeded.
func (p *Pipeline) blame(ctx context.Context, number abi.SectorNumber, task storiface.TaskType) uuid.UUID {
	attempts, err := p.Store.Attempts(ctx, number, number)
	if err != nil {
		log.Warnw("damage is held against no worker", "sector", number, "error", err)
	}
	for _, attempt := range slices.Backward(attempts) {
		if attempt.Task != task || attempt.Outcome != sector.OutcomeDone {
			continue
		}
		if p.Spoiled != nil {
			p.Spoiled(ctx, attempt)
		}
		return attempt.Session
	}
	return uuid.Nil
}

func (p *Pipeline) dropUpload(number abi.SectorNumber, r sector.DropUpload) {
	hasPieces, _ := p.staging.hasPieces(number) // those of the catalog are elsewhere
	if why := (transfer.Removal{Reason: r.Reason, Survivor: r.Survivor}); why.Reason != "" && hasPieces {
		log.Infow("deleting the miner's copy of an upload", "sector", number, "reason", why.Reason, "outlived by", why.Outliving())
	}
	if err := p.staging.remove(number); err != nil {
		log.Warnw("an upload stays until the miner's next start", "sector", number, "error", err)
	}
}

func (p *Pipeline) keepVanilla(number abi.SectorNumber, r sector.KeepVanilla) error {
	waiting, ok := p.senders.Load(r.Command)
	if !ok {
		return errors.New("its worker has hung up")
	}
	return p.staging.writeVanilla(number, r.Attempt, waiting.(*sender).output)
}
