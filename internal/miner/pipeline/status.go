package pipeline

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxPage = 10_000
	// watchLimit is short because a wait's reason changes without a new revision.
	watchLimit = time.Second
)

// stateOf is empty for a sector that was removed.
func stateOf(record model.Record) api.SectorState {
	switch {
	case record.Step == model.StepRemoved:
		return ""
	case record.Error != "":
		return api.StateFailed
	case record.Step == model.StepSealed:
		return api.StateSealed
	case waitsForSeed(record):
		return api.StateWaitSeed
	}
	return steps[record.Step].state
}

// Info returns one sector.
func (p *Pipeline) Info(ctx context.Context, number abi.SectorNumber) (api.Sector, error) {
	page, err := p.List(ctx, number, 1)
	if err == nil && len(page) == 1 && page[0].Number == number {
		return page[0], nil
	}
	if err == nil {
		_, err = p.snapshot(number)
	}
	return api.Sector{}, cmp.Or(err, fmt.Errorf("there is no sector %d", number))
}

// List returns up to limit sectors, from a number upwards. It asks the database
// and the scheduler once each, so their answers may be a moment newer than the states.
func (p *Pipeline) List(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error) {
	if limit < 1 || limit > maxPage {
		return nil, fmt.Errorf("the limit is %d, and must be from 1 to %d", limit, maxPage)
	}
	page := []api.Sector{}
	var tasks []uuid.UUID
	var owners []int
	// calls has the running attempts' IDs, which AddPiece stores only when it ends.
	calls := map[uuid.UUID]uuid.UUID{}
	for _, s := range p.roll.from(from) {
		s.mu.Lock()
		if s.record().Step != model.StepRemoved {
			page = append(page, p.summarize(s))
			if task, scheduled := s.scheduled(); scheduled {
				tasks, owners = append(tasks, task), append(owners, len(page)-1)
			}
			if j := s.job; j != nil && j.running {
				calls[j.attempt.ID] = j.attempt.Call
			}
		}
		if s.mu.Unlock(); len(page) == limit {
			break
		}
	}
	if len(page) == 0 {
		return page, nil
	}
	reasons, err := p.Fleet.Reasons(ctx, tasks)
	if err != nil {
		return nil, err
	}
	for i, reason := range reasons {
		page[owners[i]].Waiting, page[owners[i]].NeverFits = reason.Summary, reason.NeverFits
	}
	return page, p.addAttempts(ctx, page, calls)
}

func (p *Pipeline) addAttempts(ctx context.Context, page []api.Sector, calls map[uuid.UUID]uuid.UUID) error {
	attempts, err := p.Store.Attempts(ctx, page[0].Number, page[len(page)-1].Number)
	for _, a := range attempts {
		for page[0].Number < a.Sector {
			page = page[1:]
		}
		var live storiface.LiveCall
		if a.Outcome == model.OutcomeRunning {
			live = p.Fleet.Reported(a.ID)
			a.Warning = live.Warning
		}
		if page[0].Number == a.Sector {
			page[0].Attempts = append(page[0].Attempts, api.Attempt{
				Task: a.Task.Short(), Worker: a.Worker, Call: cmp.Or(a.Call, calls[a.ID]),
				Outcome: api.Outcome(a.Outcome), Error: a.Error, Warning: a.Warning, Progress: live.Progress, Started: a.Started, Ended: a.Ended,
			})
		}
	}
	return err
}

// summarize shows what a locked sector knows of itself.
func (p *Pipeline) summarize(s *sector) api.Sector {
	record := s.record()
	info := api.Sector{
		Number: record.Number, State: stateOf(record), ProofType: record.ProofType, Priority: record.Priority,
		Ticket: hex.EncodeToString(record.Ticket), Seed: hex.EncodeToString(record.Seed),
		CommD: record.CommD, CommR: record.CommR, Proof: record.Proof, InsecureParams: record.InsecureParams,
		Waiting: s.ownWait(), Error: record.Error, Revision: s.revision, Chain: s.onChain(),
		Pieces: []api.Piece{}, Stored: []string{}, Attempts: []api.Attempt{},
	}
	// An abort is stored at once, to outlive the miner, but the sector cannot be retried until its task has stopped.
	if j := s.job; j != nil && j.running && !j.settled && record.Error == abortReason(j.step) {
		info.State, info.Error, info.Waiting = j.step.state, "", "it is aborted, and its task has not stopped yet"
	}
	if isUpdated(record) {
		update := record.Update
		info.SectorKey, info.CommD, info.CommR, info.UpdateProof = record.CommR, update.CommD, update.CommR, update.Proof
		info.InsecureParams = info.InsecureParams || update.InsecureParams
	}
	for _, file := range record.Stored.Each() {
		info.Stored = append(info.Stored, file.String())
	}
	if record.Stored != storiface.FTNone {
		for _, file := range (pinned(record) &^ p.available(record)).Each() {
			info.OutOfReach = append(info.OutOfReach, file.String())
		}
	}
	for _, file := range filesOf(record) {
		shown := api.Piece{Name: file.Name, Size: file.Length, Offset: file.Offset, PaddedSize: file.Size}
		if file.CID.Defined() {
			shown.PieceCID = file.CID.String()
		}
		info.Pieces = append(info.Pieces, shown)
	}
	return info
}

// Watch returns a sector once its revision differs from the given one, or after watchLimit.
func (p *Pipeline) Watch(ctx context.Context, number abi.SectorNumber, revision uint64) (api.Sector, error) {
	s, err := p.lock(number)
	if err != nil {
		return api.Sector{}, err
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	same, changed := s.revision == revision, s.changed
	s.mu.Unlock()
	if same {
		select {
		case <-changed:
		case <-time.After(watchLimit):
		case <-ctx.Done():
		}
	}
	return p.Info(ctx, number)
}

// Why says what a sector waits for, or what it is doing instead.
func (p *Pipeline) Why(ctx context.Context, number abi.SectorNumber) (api.Wait, error) {
	s, err := p.lock(number)
	if err != nil {
		return api.Wait{}, err
	}
	defer s.mu.Unlock()
	wait := api.Wait{Summary: s.ownWait(), Workers: []api.WorkerRefusal{}}
	if task, scheduled := s.scheduled(); scheduled {
		wait, err = p.Fleet.Why(ctx, task)
	}
	switch {
	case wait.Summary != "":
	case s.record().Error != "":
		wait.Summary = "it has failed: " + s.record().Error
	case s.job != nil && s.job.attempt != nil:
		wait.Summary = fmt.Sprintf("%s is running on %s", s.job.task.Type.Short(), s.job.attempt.Worker)
	default:
		wait.Summary = "it waits for nothing: it is in " + string(stateOf(s.record()))
	}
	wait.Summary += s.chainAside()
	return wait, err
}

// scheduled returns a locked sector's task, if the fleet knows best what that waits for.
func (s *sector) scheduled() (task uuid.UUID, ok bool) {
	if j := s.job; j != nil && !j.settled && j.heldUp == "" && s.record().Error == "" {
		return j.task.ID, true
	}
	return uuid.Nil, false
}

// ownWait says what a locked sector waits for, other than the fleet.
func (s *sector) ownWait() string {
	switch {
	case s.record().Error != "":
	case s.job != nil && !s.job.settled:
		return s.job.heldUp
	case s.lotus.hold != nil:
		return describe(s.lotus.hold)
	case waitsForSeed(s.record()):
		return fmt.Sprintf("it needs its seed: `miner sectors seed %d HEX`", s.record().Number)
	case s.backoff != nil && s.pausedBy != nil:
		return "it pauses after a failure: " + headline(s.pausedBy)
	case s.backoff != nil:
		return "it pauses before the next attempt"
	}
	return ""
}
