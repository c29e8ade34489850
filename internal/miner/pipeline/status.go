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
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxPage = 10_000
	// watchLimit is short because the scheduler's reason for a wait changes without a new revision.
	watchLimit = time.Second

	abortPending = "abort pending: it is aborted, and its task has not stopped yet"
)

// Info returns one sector.
func (p *Pipeline) Info(ctx context.Context, number abi.SectorNumber) (api.Sector, error) {
	view, err := p.views.get(number)
	if err != nil {
		return api.Sector{}, err
	}
	page, err := p.describe(ctx, []*sector.View{view}, false)
	if err != nil {
		return api.Sector{}, err
	}
	return page[0], nil
}

// List returns up to limit sectors, from a number upwards.
func (p *Pipeline) List(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error) {
	return p.list(ctx, from, limit, false)
}

// ListBriefly is List without randomness, commitments, proofs, names and attempts that have ended. It does not ask the database.
func (p *Pipeline) ListBriefly(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error) {
	return p.list(ctx, from, limit, true)
}

func (p *Pipeline) list(ctx context.Context, from abi.SectorNumber, limit int, briefly bool) ([]api.Sector, error) {
	if limit < 1 || limit > maxPage {
		return nil, fmt.Errorf("the limit is %d, and must be from 1 to %d", limit, maxPage)
	}
	var views []*sector.View
	for _, slot := range p.views.from(from) {
		if view := slot.Load(); view.Step != sector.StepRemoved {
			views = append(views, view)
		}
		if len(views) == limit {
			break
		}
	}
	return p.describe(ctx, views, briefly)
}

// describe asks the scheduler and the database once each, so their answers may be a moment newer than the views.
func (p *Pipeline) describe(ctx context.Context, views []*sector.View, briefly bool) ([]api.Sector, error) {
	page := make([]api.Sector, len(views))
	for i, view := range views {
		page[i] = p.summarize(view)
		if !briefly {
			addDetails(&page[i], view)
		} else if a := view.Activity; a != nil && a.Running {
			page[i].Attempts = append(page[i].Attempts, p.describeAttempt(*a.Attempt, a))
		}
	}
	if err := p.addReasons(ctx, page, views); err != nil || briefly || len(views) == 0 {
		return page, err
	}
	return page, p.addStored(ctx, page, views)
}

// addStored adds what only the database has.
func (p *Pipeline) addStored(ctx context.Context, page []api.Sector, views []*sector.View) error {
	first, last := views[0].Number, views[len(views)-1].Number
	proofs, err := p.Store.Proofs(ctx, first, last)
	if err != nil {
		return err
	}
	for i, view := range views {
		if view.Archived {
			page[i].Proof = proofs[view.Number]
		}
	}
	attempts, err := p.Store.Attempts(ctx, first, last)
	at := 0
	for _, attempt := range attempts {
		for views[at].Number < attempt.Sector {
			at++
		}
		if views[at].Number == attempt.Sector {
			page[at].Attempts = append(page[at].Attempts, p.describeAttempt(attempt, views[at].Activity))
		}
	}
	return err
}

func (p *Pipeline) addReasons(ctx context.Context, page []api.Sector, views []*sector.View) error {
	var tasks []uuid.UUID
	var owners []int
	for i, view := range views {
		if task := view.Wait().Task; task != uuid.Nil {
			tasks, owners = append(tasks, task), append(owners, i)
		}
	}
	if tasks == nil {
		return nil
	}
	reasons, err := p.Scheduler.Reasons(ctx, tasks)
	for i, reason := range reasons {
		at := owners[i]
		page[at].Waiting, page[at].NeverFits = cmp.Or(reason.Summary, p.queuedOnWorker(views[at].Activity)), reason.NeverFits
	}
	return err
}

// StoredAttempt shows what the database has of an attempt.
func StoredAttempt(a sector.Attempt) api.Attempt {
	return api.Attempt{
		Task: a.Task.Short(), Worker: a.Worker, Call: a.Call,
		Outcome: api.Outcome(a.Outcome), Error: a.Error, Warning: a.Warning, Started: a.Started, Ended: a.Ended,
	}
}

func (p *Pipeline) describeAttempt(a sector.Attempt, activity *sector.Activity) api.Attempt {
	shown := StoredAttempt(a)
	if a.Outcome == sector.OutcomeRunning && activity != nil && activity.Running && activity.Attempt.ID == a.ID {
		live := p.liveCall(activity)
		// AddPiece stores its call's ID only when it ends.
		shown.Call, shown.Warning, shown.Progress = activity.Attempt.Call, live.Warning, live.Progress
		shown.AbortPending = activity.Aborting
	}
	return shown
}

// liveCall returns the call that counts as its worker last reported it, which may be blank.
func (p *Pipeline) liveCall(activity *sector.Activity) storiface.LiveCall {
	for _, call := range activity.Calls {
		if call.Counts {
			return p.Workers.Reported(call.Session, call.ID)
		}
	}
	return storiface.LiveCall{}
}

// summarize shows what a table of sectors needs.
func (p *Pipeline) summarize(view *sector.View) api.Sector {
	info := api.Sector{
		Number: view.Number, State: api.SectorState(shownState(view)), ProofType: view.ProofType, Priority: view.Priority,
		InsecureParams: view.InsecureParams || (view.IsUpdated() && view.Update.InsecureParams),
		Waiting:        view.Wait().Describe(time.Now()), Error: view.Error, Revision: view.Revision, Chain: describeChain(view),
		Pieces: []api.Piece{}, Stored: []string{}, Attempts: []api.Attempt{},
	}
	if a := view.Activity; a != nil && a.AbortedIn != "" {
		info.Error, info.Waiting = "", abortPending
	}
	if view.IsUpdated() {
		info.SectorKey = view.CommR
	}
	for _, file := range view.Stored.Each() {
		info.Stored = append(info.Stored, file.String())
	}
	if view.Stored != storiface.FTNone {
		for _, file := range (view.Pinned() &^ p.filesInReach(view.Number)).Each() {
			info.OutOfReach = append(info.OutOfReach, file.String())
		}
	}
	for _, file := range view.DataPieces() {
		info.Pieces = append(info.Pieces, api.Piece{Size: file.Length, Offset: file.Offset, PaddedSize: file.Size})
	}
	return info
}

func addDetails(info *api.Sector, view *sector.View) {
	info.Ticket, info.Seed = hex.EncodeToString(view.Ticket), hex.EncodeToString(view.Seed)
	info.CommD, info.CommR, info.Proof = view.CommD, view.CommR, view.Proof
	if view.IsUpdated() {
		info.CommD, info.CommR, info.UpdateProof = view.Update.CommD, view.Update.CommR, view.Update.Proof
	}
	for i, file := range view.DataPieces() {
		info.Pieces[i].Name = file.Name
		if file.CID.Defined() {
			info.Pieces[i].PieceCID = file.CID.String()
		}
	}
}

func (p *Pipeline) filesInReach(number abi.SectorNumber) (files storiface.SectorFileType) {
	for id, held := range p.Index.Holders(p.id(number)) {
		if p.views.inReach(id) {
			files |= held
		}
	}
	return files
}

// describeChain is nil for a sector that is not meant for the chain.
func describeChain(view *sector.View) *api.OnChain {
	if view.Chain == nil {
		return nil
	}
	shown := &api.OnChain{Redone: view.Chain.Redone, LotusState: view.Chain.FinalState}
	if len(view.Ticket) > 0 {
		shown.TicketEpoch = view.TicketEpoch()
		shown.TicketExpires = shown.TicketEpoch + sector.MaxTicketAge
	}
	if view.InFlow() && view.Error == "" && view.Activity != nil {
		shown.LotusState, shown.Stuck = view.Activity.Lotus, view.Activity.Stuck
	}
	return shown
}

// Watch returns a sector once its revision differs from the given one, or after watchLimit.
func (p *Pipeline) Watch(ctx context.Context, number abi.SectorNumber, revision uint64) (api.Sector, error) {
	view, changed, err := p.views.watch(number)
	if err == nil && view.Revision == revision {
		select {
		case <-changed:
		case <-time.After(watchLimit):
		case <-ctx.Done():
		}
	}
	return p.Info(ctx, number)
}
