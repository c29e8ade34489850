package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// When a worker is given up, a sector goes on without it but stores a
// checkpoint: how far it had come there, with which files and which call. If the
// worker returns while that is still ahead, the two change places in one commit,
// so only one of them ever counts. The files stay until the sector has passed them.

// maxCheckpoints bounds a sector's row. Those that are least far along are dropped.
const maxCheckpoints = 4

var errSuperseded = errors.New("a worker has returned with work that was further along")

// fallBack sends a sector to the latest step whose files are in reach.
func (j *job) fallBack(record model.Record) model.Record {
	next, remade := rewind(record, j.pipeline.available(record))
	if j.step.deletes {
		return next
	}
	checkpoint := model.Checkpoint{
		Step: record.Step, Ticket: record.Ticket, PreCommit1: record.PreCommit1, CommR: record.CommR,
		Proof: record.Proof, InsecureParams: record.InsecureParams, Update: record.Update, Made: record.Custody.Made,
		Locations: map[storiface.SectorFileType][]storiface.PathID{},
	}
	for _, file := range remade.Each() {
		checkpoint.Locations[file] = record.Locations[file]
		setHomes(&next, file, nil)
	}
	wentBack, called := next.Step != record.Step, j.running && !j.step.streams
	if wentBack {
		log.Warnw("files out of reach: the sector goes on from another step", "sector", next.Number, "from", record.Step, "to", next.Step)
	}
	switch {
	case called && j.attempt.Call == uuid.Nil:
		return next // a stock worker may be writing to them, and nothing would tell
	case called && !j.task.Store && j.step.inputs(record)&^remade == storiface.FTNone:
		checkpoint.Attempt = new(*j.attempt)
	case !wentBack:
		return next // the replacement takes the very same files
	}
	next.Checkpoints = append(slices.Clone(next.Checkpoints), checkpoint)
	slices.SortStableFunc(next.Checkpoints, func(a, b model.Checkpoint) int { return steps[b.Step].position - steps[a.Step].position })
	next.Checkpoints = next.Checkpoints[:min(len(next.Checkpoints), maxCheckpoints)]
	return next
}

// stillAhead drops the checkpoints that a sector has passed.
func stillAhead(record model.Record) (ahead []model.Checkpoint) {
	for _, c := range record.Checkpoints {
		if lead := leadOf(c, record); lead > 0 || (lead == 0 && c.Attempt != nil) {
			ahead = append(ahead, c)
		}
	}
	return ahead
}

// leadOf is by how many steps a checkpoint is ahead of its sector.
func leadOf(c model.Checkpoint, record model.Record) int {
	if now := steps[record.Step]; now != nil {
		return steps[c.Step].position - now.position
	}
	return -1
}

// WorkerBack is for the fleet to call.
func (p *Pipeline) WorkerBack() {
	for _, s := range p.members(p.checkpointed) {
		s.mu.Lock()
		if err := p.reconsider(s, uuid.Nil); err != nil {
			log.Errorw("work not reinstated", "sector", s.record().Number, "error", err)
		}
		s.mu.Unlock()
	}
}

// CallState tells a host what a call may still do to files. It cannot speak for another miner's.
func (p *Pipeline) CallState(ctx context.Context, call storiface.CallID) (api.CallState, error) {
	s := p.roll.get(call.Sector.Number)
	if s == nil || call.Sector.Miner != p.Actor {
		return api.CallUnknown, nil
	}
	if wanted, err := p.Fleet.Wanted(ctx, call); wanted || err != nil {
		return api.CallWanted, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The loss of an open call is yet to be stored, and may make a checkpoint.
	open := s.job != nil && s.job.hasOpenCall() && s.job.cancelled == nil && s.job.attempt.Call == call.ID
	if open || slices.ContainsFunc(s.record().Checkpoints, func(c model.Checkpoint) bool { return c.Attempt != nil && c.Attempt.Call == call.ID }) {
		return api.CallReinstatable, nil
	}
	return api.CallOver, nil
}

// LateResult is for the fleet to call.
func (p *Pipeline) LateResult(call storiface.CallID, succeeded bool) error {
	s := p.roll.get(call.Sector.Number)
	if s == nil || call.Sector.Miner != p.Actor {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A result is dropped only once its attempt's end is stored, or a restart would wait for it.
	if j := s.job; j != nil && j.hasOpenCall() && j.attempt.Call == call.ID {
		if j.cancelled == nil {
			return fmt.Errorf("%w the loss of this call yet", errNotStored)
		}
		return j.settleFailure(s.record(), j.cancelled)
	}
	if succeeded {
		if err := p.reconsider(s, call.ID); err != nil {
			return err
		}
	}
	// The result is dropped now, so the call must never be waited for again.
	next := s.record()
	known := forgetUnstopped(&next, func(c model.StockCall) bool { return c.Call == call.ID })
	next.Checkpoints = slices.Clone(next.Checkpoints)
	for i, c := range next.Checkpoints {
		if c.Attempt != nil && c.Attempt.Call == call.ID {
			if next.Checkpoints[i].Attempt, known = nil, true; spoils(c) {
				next.Checkpoints[i].Step = steps[c.Step].flow[0].id // which is never ahead
			}
		}
	}
	if !known {
		return nil
	}
	return p.save(s, next)
}

// reconsider reinstates a locked sector's furthest checkpoint that is ahead and
// in reach, if there is one. finished is a call whose good result has arrived.
func (p *Pipeline) reconsider(s *sector, finished uuid.UUID) error {
	if s.record().Error != "" || (s.job != nil && s.job.cancelled != nil) {
		return nil
	}
	for i, c := range s.record().Checkpoints {
		lead := leadOf(c, s.record())
		if c.Attempt != nil && lead >= 0 && usable(c, s.record()) {
			if c.Attempt.Call == finished {
				return p.reinstate(s, i, true)
			}
			live, running := p.Fleet.Running(originOf(*c.Attempt), storiface.CallID{Sector: p.id(s.record().Number), ID: c.Attempt.Call})
			// One that has yet to begin may be fetching the replacement's files.
			begun := !live.Started.IsZero() || c.Attempt.Stock
			if running && begun && (lead > 0 || outruns(live, *c.Attempt, s.job)) {
				return p.reinstate(s, i, true)
			}
		}
		if lead > 0 && !spoils(c) && p.hasInputs(s, c) && !p.mayBeAtWork(s, c) {
			return p.reinstate(s, i, false)
		}
	}
	return nil
}

// spoils reports whether a checkpoint's files are useless unless its call counts.
func spoils(c model.Checkpoint) bool {
	return c.Attempt != nil && c.Attempt.Stock && steps[c.Step].encodesInPlace
}

// outruns compares a call with its replacement, at the same step. One that is
// done may have failed, so it is judged by its result.
func outruns(live storiface.LiveCall, attempt model.Attempt, replacement *job) bool {
	switch {
	case live.Done:
		return false
	case replacement == nil || !replacement.running || replacement.settled || attempt.Stock:
		return true
	}
	return live.Elapsed >= time.Since(replacement.attempt.Started)
}

// usable reports whether no replacement has taken the place of a checkpoint's files.
func usable(c model.Checkpoint, record model.Record) bool {
	reads, writes := steps[c.Step].uses(record)
	return !slices.ContainsFunc((reads | writes).Each(), func(file storiface.SectorFileType) bool {
		homes, own := c.Locations[file]
		return own && len(homes) == 0
	})
}

func (p *Pipeline) mayBeAtWork(s *sector, c model.Checkpoint) bool {
	if c.Attempt == nil {
		return false
	}
	_, running := p.Fleet.Running(originOf(*c.Attempt), storiface.CallID{Sector: p.id(s.record().Number), ID: c.Attempt.Call})
	return running
}

// hasInputs reports whether the files that a checkpoint's step needs are in reach.
func (p *Pipeline) hasInputs(s *sector, c model.Checkpoint) bool {
	inputs := steps[c.Step].inputs(s.record())
	for _, file := range inputs.Each() {
		homes, own := c.Locations[file]
		held := slices.ContainsFunc(homes, func(id storiface.PathID) bool {
			return s.strays[id].Has(file) && p.inReach(id) && !p.Fleet.HasGivenUp(id, p.id(s.number))
		})
		if !held && (own || !p.available(s.record()).Has(file)) {
			return false
		}
	}
	return inputs != storiface.FTNone
}

// reinstate puts a checkpoint in the place of a locked sector's present work.
func (p *Pipeline) reinstate(s *sector, index int, withCall bool) error {
	c, next := s.record().Checkpoints[index], s.record()
	// What the replacement was making is incomplete.
	_, unfinished := steps[next.Step].uses(next)
	for _, file := range unfinished.Each() {
		setHomes(&next, file, nil)
	}
	for _, file := range slices.Sorted(maps.Keys(c.Locations)) {
		setHomes(&next, file, c.Locations[file])
	}
	next.Step, next.Ticket, next.PreCommit1, next.CommR = c.Step, c.Ticket, c.PreCommit1, c.CommR
	next.Proof, next.InsecureParams, next.Update, next.Failures = c.Proof, c.InsecureParams, c.Update, 0
	next.Custody.Made = c.Made
	next.Checkpoints = slices.Delete(slices.Clone(next.Checkpoints), index, index+1)

	var resumed *model.Attempt
	if withCall {
		resumed = c.Attempt
	}
	from := s.record().Step
	if err := p.supersede(s, next, errSuperseded, resumed); err != nil {
		return err
	}
	log.Infow("work reinstated: its worker is back", "sector", next.Number, "from", from, "to", next.Step, "running", withCall)
	if withCall {
		p.takeOver(s, *resumed)
	}
	p.advance(s)
	return nil
}

// supersede stores a locked sector's next state together with the end of its job,
// and the attempt that resumes in that job's place, if there is one.
func (p *Pipeline) supersede(s *sector, next model.Record, cause error, resumed *model.Attempt) error {
	j := s.job
	var stopped *model.Attempt
	if j != nil && j.attempt != nil && !j.settled {
		stopped = endedAs(*j.attempt, outcomeOf(cause), cause)
		j.noteUnstopped(&next)
	}
	if resumed != nil {
		forgetUnstopped(&next, func(call model.StockCall) bool { return call.Call == resumed.Call })
	}
	if err := p.save(s, next, stopped, resumed); err != nil {
		return err
	}
	if s.backoff = nil; j != nil {
		if j.settled = true; stopped != nil {
			j.attempt = stopped
			j.report(cause)
		}
		j.leave()
		go j.stop(cause)
	}
	return nil
}
