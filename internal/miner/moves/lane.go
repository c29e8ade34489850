package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// failurePatience is how long a move may go on ending in errors, while both of its paths seem to be in reach.
	failurePatience = 10 * time.Minute
	// maxSettling is how many of a path's moves may be in their second half, most of which is a pause, while the next is copied.
	maxSettling = 32
)

// A lane has the moves that one path has yet to give. Its goroutine lasts for as long as it has any.
type lane struct {
	queue []*move
	// putOff has those that have had to wait since the last pause.
	putOff   []*move
	settling *semaphore.Weighted
}

// A refusal ends a move for good.
type refusal struct{ error }

// enqueue needs mu.
func (m *Mover) enqueue(next *move) {
	l := m.lanes[next.From]
	if l == nil {
		l = &lane{settling: semaphore.NewWeighted(maxSettling)}
		m.lanes[next.From] = l
		m.running.Go(func() { m.runLane(next.From, l) })
	}
	if next.Reason == "" {
		l.queue = append(l.queue, next)
	} else {
		l.putOff = append(l.putOff, next)
	}
}

func (m *Mover) runLane(path storiface.PathID, l *lane) {
	for m.lifetime.Err() == nil {
		next, more := m.dequeue(path, l)
		switch {
		case next != nil:
			m.try(next, l)
		case !more:
			return
		default:
			timing.Pause(m.lifetime, m.RetryInterval)
		}
	}
}

// dequeue returns no move once the queue is empty. It then begins the next round, or ends the lane.
func (m *Mover) dequeue(path storiface.PathID, l *lane) (next *move, more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(l.queue) > 0 {
		next, l.queue = l.queue[0], l.queue[1:]
		return next, true
	}
	l.queue, l.putOff = l.putOff, nil
	if len(l.queue) == 0 {
		delete(m.lanes, path)
	}
	return nil, len(l.queue) > 0
}

// try makes the first half of a move, and leaves the second to a goroutine.
func (m *Mover) try(move *move, l *lane) {
	ctx, stop := context.WithCancel(m.lifetime)
	if !m.note(move, "it is being copied", stop) {
		stop()
		return
	}
	files, err := m.copy(ctx, move)
	if err == nil && files != storiface.FTNone {
		err = l.settling.Acquire(ctx, 1)
	}
	if err != nil || files == storiface.FTNone {
		stop()
		m.end(move, err)
		return
	}
	m.note(move, "its copy is being read, before the old files go", stop)
	m.running.Go(func() {
		defer l.settling.Release(1)
		defer stop()
		// Once it is copied, a move that stopped would waste the copy.
		m.end(move, m.Sectors.Relocate(m.lifetime, move.Sector, sector.Relocate{From: move.From, To: move.To, Files: files}))
	})
}

// note says what a move is doing, and reports whether it is still wanted.
func (m *Mover) note(move *move, doing string, stop context.CancelFunc) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	move.doing, move.stop = doing, stop
	return move.State == db.MoveWaiting
}

// copy returns the files that are now staged on the new path. There are none if they have moved already.
func (m *Mover) copy(ctx context.Context, move *move) (files storiface.SectorFileType, _ error) {
	for _, id := range []storiface.PathID{move.From, move.To} {
		if !m.Sectors.InReach(id) {
			return files, fmt.Errorf("path %s is out of reach: %w", id, sector.ErrBusy)
		}
	}
	view, err := m.restingView(ctx, move.Sector)
	if err != nil {
		return files, err
	}
	for _, file := range (move.Files & view.Stored).Each() {
		switch {
		case view.IsLocation(move.From, file):
			files |= file
		case m.Index.Holders(m.id(move.Sector))[move.From].Has(file):
			return files, refusal{fmt.Errorf("its %s file on path %s does not match its checksum: see `miner sectors check %d`", file, move.From, move.Sector)}
		case !view.IsLocation(move.To, file):
			return files, refusal{fmt.Errorf("its %s file has gone to another path meanwhile: see `miner storage find %d`", file, move.Sector)}
		}
	}
	if files == storiface.FTNone {
		return files, nil
	}
	host, err := m.HostOf(move.To)
	if err != nil {
		return files, err
	}
	refused, err := host.StoredCopy(ctx, storiface.StoredCopy{
		Sector: storiface.SectorRef{ID: m.id(move.Sector), ProofType: view.ProofType},
		Files:  files, From: move.From, To: move.To, Checksums: view.Checksums, Rate: float64(move.Rate),
	})
	if refused == "" {
		return files, err
	}
	// A file may be gone at the operator's word.
	if now, err := m.Sectors.View(move.Sector); err != nil || now.InFlow() || now.Stored != view.Stored {
		return files, cmp.Or(err, fmt.Errorf("the sector has changed meanwhile: %w", sector.ErrBusy))
	}
	return files, refusal{errors.New(refused)}
}

func (m *Mover) restingView(ctx context.Context, number abi.SectorNumber) (*sector.View, error) {
	if err := m.Sectors.Identify(ctx, number); err != nil {
		return nil, err
	}
	view, err := m.Sectors.View(number)
	if err == nil && (view.InFlow() || view.Error != "") {
		err = fmt.Errorf("the sector is in %s: %w", view.State(), sector.ErrBusy)
	}
	return view, err
}

// end stores a move's outcome, or has it tried again.
func (m *Mover) end(move *move, err error) {
	if m.lifetime.Err() != nil {
		return
	}
	m.mu.Lock()
	move.doing, move.stop = "", nil
	row := move.Move
	row.State, row.Reason = move.outcome(err), strings.TrimSuffix(sector.Describe(err), ": "+sector.ErrBusy.Error())
	m.mu.Unlock()

	if row.State == db.MoveDone || row.State == db.MoveFailed {
		if err := m.Store.SaveMoves(m.lifetime, row); err != nil {
			log.Warnw("a move is repeated after the next start, since its end was not stored", "sector", row.Sector, "error", err)
		}
		log.Infow("move ended", "sector", row.Sector, "from", row.From, "to", row.To, "outcome", row.State, "error", row.Reason)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if move.State == db.MoveCanceled && row.State != db.MoveDone {
		return
	}
	if move.State, move.Reason = row.State, row.Reason; row.State == db.MoveWaiting {
		m.enqueue(move)
	}
}

// outcome needs mu.
func (move *move) outcome(err error) db.MoveState {
	_, refused := errors.AsType[refusal](err)
	switch {
	case err == nil:
		return db.MoveDone
	case move.State == db.MoveCanceled:
		return db.MoveCanceled
	case refused, errors.Is(err, sector.ErrDiffers), errors.Is(err, sector.ErrNoSector), errors.Is(err, api.ErrUnsupported):
		return db.MoveFailed
	// A worker's error arrives as text.
	case errors.Is(err, sector.ErrBusy), errors.Is(err, api.ErrUnreachable), strings.HasPrefix(err.Error(), sectorfile.ErrNoSpace.Error()):
		move.failingSince = time.Time{}
	case move.failingSince.IsZero():
		move.failingSince = time.Now()
	case time.Since(move.failingSince) > failurePatience:
		return db.MoveFailed
	}
	return db.MoveWaiting
}

func (m *Mover) id(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: m.Actor, Number: number}
}
