package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// lotus-miner's record decides whether a sector has been handed over, so nothing
// is offered that it has. Ours only has to fix the ticket before the first offer.

// stuckAfter is how long lotus-miner may ask nothing in a state that it should have passed.
const stuckAfter = 10 * time.Minute

// lotusSide is what has been seen of a sector at lotus-miner. The sector's lock guards it.
type lotusSide struct {
	// hold is why its step is not submitted.
	hold   error
	status lotus.Status
	stuck  string
	// requests counts those of lotus-miner's that are open. It was last active at their end, or a change of state.
	requests int
	active   time.Time
	// done is the state from a done callback that has not been acted on.
	done lotus.State
}

func (l *lotusSide) doing() string {
	if l.stuck != "" {
		return l.stuck
	}
	return l.status.Doing()
}

// startAwaiting begins a step that awaits lotus-miner. Its goroutine ends with the pipeline.
func (j *job) startAwaiting() {
	ctx, stop := context.WithCancelCause(j.pipeline.lifetime)
	j.stopLocal, j.heldUp = stop, "lotus-miner is being asked about it"
	go func() {
		defer stop(nil)
		j.Finished(j.await(ctx))
	}()
}

func (j *job) await(ctx context.Context) error {
	for {
		changed := j.sector.nextChange()
		if j.step.awaits(j.sector.record(), lotus.Status{}) {
			return j.store(journal.Result{})
		}
		status, err := j.consult(ctx)
		if err == nil && status.State == lotus.Unknown && j.step.id == model.StepChainHandOver {
			if err = j.offer(ctx); err == nil {
				status, err = j.consult(ctx)
			}
		}
		switch {
		case errors.Is(err, errSuperseded):
			return err
		case err != nil:
			j.holdUp(describe(err))
		case status.State.Stage() == lotus.OnChain:
			return j.conclude(func(into *model.Record) error {
				into.Step, editChain(into).FinalState = model.StepChainFollow, string(status.State)
				return nil
			})
		case j.step.awaits(j.sector.record(), status):
			return j.store(journal.Result{})
		}
		select {
		case <-time.After(j.pipeline.Chain.Poll):
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *sector) nextChange() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// consult asks lotus-miner about the job's sector, and fails a sector that will never be proving.
func (j *job) consult(ctx context.Context) (status lotus.Status, err error) {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	if s.lotus.done != lotus.Unknown && s.job == j {
		status = lotus.Status{State: s.lotus.done, CommR: s.record().Chain.Offered}
		s.lotus.done = lotus.Unknown
	}
	s.mu.Unlock()
	if status.State == lotus.Unknown {
		if status, err = p.Chain.Client.Status(ctx, s.number); err != nil {
			return status, err
		}
	}
	return status, j.whileCurrent(func(s *sector, record model.Record) error {
		switch {
		case status.State.Stage() == lotus.Dropped:
			record.Error = fmt.Sprintf("%s, and will never prove it; `miner sectors remove %d` frees its files", status.Doing(), s.number)
		case status.State != lotus.Unknown && (record.Chain.Offered == "" || status.CommR != record.Chain.Offered):
			record.Error = fmt.Sprintf("lotus-miner has another sector %d, in %s: run `miner sectors remove %[1]d`, and submit this one again", s.number, status.State)
		default:
			if p.noteStatus(s, status); j.step.awaits != nil && (status.State != lotus.Unknown || s.lotus.stuck != "") {
				j.heldUp = s.lotus.doing()
			}
			return nil
		}
		editChain(&record).FinalState = string(status.State)
		return j.withdraw(record, detour(status.Doing()))
	})
}

// noteStatus keeps what lotus-miner says of a locked sector, and judges whether it is stuck.
func (p *Pipeline) noteStatus(s *sector, status lotus.Status) {
	side := &s.lotus
	moved := status.State != side.status.State || status.Batched != side.status.Batched
	if side.status = status; moved {
		side.active = time.Now()
	}
	var stuck string
	switch remedy, patience := status.Remedy(s.number, p.Chain.URL), status.State.Lasts()+stuckAfter; {
	case status.State == lotus.Unknown && s.record().Chain.Downloaded:
		stuck = fmt.Sprintf("lotus-miner took it over and no longer knows it: restore its repo, or run `miner sectors remove %d`", s.number)
	case status.State.Stage() == lotus.Resealing:
		stuck = fmt.Sprintf("%s; it cannot seal the sector again itself: run `lotus-miner sectors remove --really-do-it %d`, and submit another", status.Doing(), s.number)
	case remedy != "" && side.requests == 0 && time.Since(side.active) >= patience:
		stuck = fmt.Sprintf("%s, and has asked for nothing in over %s; %s", status.Doing(), units.Duration(patience), remedy)
	}
	if stuck != "" && side.stuck == "" {
		log.Warnw("a hand-over is stuck", "sector", s.number, "reason", stuck)
	}
	if moved || stuck != side.stuck {
		side.stuck = stuck
		s.announce()
	}
}

// offer hands over a sector that lotus-miner has just said it does not have.
func (j *job) offer(ctx context.Context) error {
	p := j.pipeline
	var meta lotus.SectorMeta
	err := j.whileCurrent(func(s *sector, record model.Record) error {
		health := p.Chain.Client.Health()
		if health.Node != nil {
			return fmt.Errorf("it is handed over once the chain can take its precommit, and %w", health.Node)
		}
		if why := p.expiry(record, leastForHandOver); why != "" {
			return j.withdraw(withoutTicket(record, why), why)
		}
		if meta = p.metaOf(record, health); record.Chain.Offered != "" {
			return p.Store.Held()
		}
		editChain(&record).Offered = record.CommR
		return p.save(s, record)
	})
	if err != nil {
		return err
	}
	if err := p.Chain.Client.Offer(ctx, meta); err != nil {
		return fmt.Errorf("handing it over: %w", err)
	}
	log.Infow("handed over to lotus-miner", "sector", meta.Sector.Number)
	return nil
}

func (p *Pipeline) metaOf(record model.Record, health lotus.Health) lotus.SectorMeta {
	url := func(part string) string { return lotus.URL(p.Chain.URL, record.Number, record.Chain.Secret, part) }
	location := func(file storiface.SectorFileType) *storiface.SectorLocation {
		if !handedFiles(record).Has(file) {
			return &storiface.SectorLocation{Local: true} // which Lotus skips
		}
		return &storiface.SectorLocation{URL: url(file.String())}
	}
	cids := cidsOf(record.CommD, record.CommR)
	meta := lotus.SectorMeta{
		State: lotus.PreCommitting, Sector: p.id(record.Number), Type: record.ProofType,
		TicketValue: record.Ticket, TicketEpoch: ticketEpoch(record), CommD: &cids.Unsealed, CommR: &cids.Sealed,
		DataUnsealed: location(unsealed), DataSealed: location(sectorKey), DataCache: location(cache),
		RemoteCommit1Endpoint: url(lotus.Commit1Part), RemoteCommit2Endpoint: url(lotus.Commit2Part), RemoteSealingDoneEndpoint: url(lotus.DonePart),
	}
	for i, info := range pieceInfos(record.Pieces) {
		piece := lotus.Piece{Piece: info}
		if record.Pieces[i].Length > 0 {
			piece = lotus.DirectPiece(info, health.Height)
		}
		meta.Pieces = append(meta.Pieces, piece)
	}
	return meta
}
