package sector

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/units"
)

// lotus-miner's record decides whether a sector has been handed over, so nothing
// is offered that it has. Ours only has to fix the ticket before the first offer.

// StuckAfter is how long lotus-miner may ask nothing in a state that it should have passed.
const StuckAfter = 10 * time.Minute

// A Stage is a group of lotus-miner's states that mean the same to the sealer of a sector.
type Stage int

// The stages.
const (
	// Absent is a sector that lotus-miner does not have.
	Absent Stage = iota
	// Receiving lasts until it has the files.
	Receiving
	Underway
	// Resealing follows a precommit that was refused, most often for its ticket.
	Resealing
	// Proved means that it has checked a proof, and has yet to land it.
	Proved
	OnChain
	// Dropped sectors will never be proving.
	Dropped
)

// A LotusStatus is what lotus-miner knows of a sector.
type LotusStatus struct {
	State   string
	Stage   Stage
	Batched bool
	CommR   string
	Proof   []byte
	// Doing says what it does or waits for.
	Doing string
	// Remedy, unless empty, is what to do if it stays in this state for longer than Lasts.
	Remedy string
	Lasts  time.Duration
}

// The orders that stand for lotus-miner's requests. None starts work of its own: a request
// waits for what the sector's steps store, so one that is cut and repeated costs nothing.
type (
	// CountRequest tells that a request has begun, with 1, or ended, with -1.
	CountRequest struct{ Change int }
	// TakeSeed comes with a request for C1's output.
	TakeSeed struct {
		Seed, Ticket []byte
		ProofType    abi.RegisteredSealProof
		CommR, CommD string
		// Missing, unless nil, is the attempt whose output the miner has found that it lacks.
		Missing *uuid.UUID
	}
	// LotusDone tells of the state in which lotus-miner's sealing has ended. It only saves the wait for the next poll.
	LotusDone struct{ Status LotusStatus }
)

// lotusSide is what has been seen of a sector at lotus-miner.
type lotusSide struct {
	status LotusStatus
	stuck  string
	// requests counts those of lotus-miner's that are open. It was last active at their end, or a change of state.
	requests int
	active   time.Time
	// done is from a LotusDone that has not been acted on.
	done *LotusStatus
}

// A lotusPoll is a job's asking of lotus-miner.
type lotusPoll struct {
	procedure
	next time.Time
	// problem is why the last poll failed.
	problem error
	// mustOffer is set if the poll has found that lotus-miner lacks the sector, and justOffered if it follows an offer.
	mustOffer, justOffered bool
	hurried                bool
}

func (s *state) lotusSide() *lotusSide {
	if s.lotus == nil {
		s.lotus = &lotusSide{}
	}
	return s.lotus
}

func (l *lotusSide) doing() string {
	if l.stuck != "" {
		return l.stuck
	}
	return l.status.Doing
}

func (o CountRequest) carryOut(c *command) error {
	side := c.sector.lotusSide()
	side.requests, side.active = side.requests+o.Change, c.sector.m.now
	return nil
}

func (o LotusDone) carryOut(c *command) error {
	if r := c.sector.record; r.Chain != nil {
		o.Status.CommR = r.Chain.Offered
		c.sector.lotusSide().done = &o.Status
	}
	return nil
}

// carryOut starts C1 again if the seed is another than before, as after a reorganisation of the chain.
func (o TakeSeed) carryOut(c *command) error {
	s, next := c.sector, *c.sector.record
	lacksOutput := next.IsPast(StepChainCommit1) && o.Missing != nil && *o.Missing == next.Custody.Vanilla
	switch {
	case !next.InFlow() || next.Chain == nil:
		return nil // which the wait for the output reports
	case !bytes.Equal(o.Ticket, next.Ticket) || o.ProofType != next.ProofType || o.CommR != next.Chain.Offered || o.CommD != next.CommD:
		return fmt.Errorf("sector %d was sealed with another ticket, proof type or commitment", next.Number)
	case bytes.Equal(o.Seed, next.Seed) && !lacksOutput:
		return nil
	}
	next.Seed, next.Proof, next.InsecureParams = o.Seed, nil, false
	next.Checkpoints = slices.DeleteFunc(slices.Clone(next.Checkpoints), func(c Checkpoint) bool {
		return steps[c.Step].position >= steps[StepChainCommit1].position
	})
	if !next.IsPast(StepChainWaitSeed) {
		s.commit(next)
		return nil
	}
	next.Step = StepChainCommit1
	s.redirect(next, detour("lotus-miner asked for the proof with another seed"))
	return nil
}

// followChain returns errPending unless it has ended the job.
func (j *job) followChain() (err error) {
	s := j.sector
	switch {
	case s.m.config.ChainPoll == 0:
	case j.step.awaits != nil && j.step.awaits(s.record, LotusStatus{}):
		return j.conclude()
	case j.step.awaits != nil || s.record.Chain.Offered != "":
		j.pollLotus()
	case j.step.gate != nil:
		_ = j.watchTicket() // it fails only by withdrawing the job
	}
	if s.job != j {
		return errSuperseded
	}
	if j.step.awaits != nil {
		j.waiting = j.lotusReason()
	}
	return errPending
}

func (j *job) lotusReason() string {
	switch side := j.sector.lotusSide(); {
	case j.lotus.problem != nil:
		return Describe(j.lotus.problem)
	case side.status.Stage != Absent || side.stuck != "":
		return side.doing()
	}
	return "lotus-miner is being asked about it"
}

func (j *job) pollLotus() {
	s, poll, side := j.sector, &j.lotus, j.sector.lotusSide()
	if done := side.done; done != nil {
		side.done = nil
		j.actOn(*done)
	}
	if s.job != j || !s.reached(poll.next) {
		return
	}
	err := poll.inTurn(j.askLotus, j.fixTicket, j.offer)
	if isPending(err) || s.job != j {
		return
	}
	poll.reset()
	poll.problem, poll.justOffered = err, poll.mustOffer && err == nil
	poll.mustOffer = false
	if poll.justOffered {
		s.changed = true // so it is asked again at once
		return
	}
	poll.next = s.m.now.Add(s.m.config.ChainPoll)
	s.reached(poll.next)
}

func (j *job) askLotus() error {
	answer := j.lotus.ask(AskLotus{})
	if answer.Err != nil {
		return answer.Err
	}
	j.lotus.mustOffer = answer.Lotus.Stage == Absent && j.step.id == StepChainHandOver && !j.lotus.justOffered
	j.actOn(answer.Lotus)
	if j.sector.job != j {
		return errSuperseded
	}
	return nil
}

// actOn fails a sector that will never be proving, and ends a step whose wait is over.
func (j *job) actOn(status LotusStatus) {
	s, next := j.sector, *j.sector.record
	switch {
	case status.Stage == Dropped:
		next.Error = fmt.Sprintf("%s, and will never prove it; `miner sectors remove %d` frees its files", status.Doing, next.Number)
	case status.Stage != Absent && (next.Chain.Offered == "" || status.CommR != next.Chain.Offered):
		next.Error = fmt.Sprintf("lotus-miner has another sector %d, in %s: run `miner sectors remove %[1]d`, and submit this one again", next.Number, status.State)
	default:
		s.noteLotusStatus(status)
		j.endIfFarEnough(status)
		return
	}
	next.editChain().FinalState = status.State
	s.redirect(next, detour(status.Doing))
}

func (j *job) endIfFarEnough(status LotusStatus) {
	switch next := *j.sector.record; {
	case j.step.awaits == nil:
	case status.Stage == OnChain:
		next.Step, next.editChain().FinalState = StepChainFollow, status.State
		j.succeed(next)
	case j.step.awaits(&next, status):
		_ = j.conclude() // these steps have nothing to refuse
	}
}

// noteLotusStatus keeps what lotus-miner says, and judges whether it is stuck.
func (s *state) noteLotusStatus(status LotusStatus) {
	side, number := s.lotusSide(), s.record.Number
	if status.State != side.status.State || status.Batched != side.status.Batched {
		side.active = s.m.now
	}
	side.status = status
	var stuck string
	switch patience := status.Lasts + StuckAfter; {
	case status.Stage == Absent && s.record.Chain.Downloaded:
		stuck = fmt.Sprintf("lotus-miner took it over and no longer knows it: restore its repo, or run `miner sectors remove %d`", number)
	case status.Stage == Resealing:
		stuck = fmt.Sprintf("%s; it cannot seal the sector again itself: run `lotus-miner sectors remove --really-do-it %d`, and submit another", status.Doing, number)
	case status.Remedy != "" && side.requests == 0 && s.m.now.Sub(side.active) >= patience:
		stuck = fmt.Sprintf("%s, and has asked for nothing in over %s; %s", status.Doing, units.Duration(patience), status.Remedy)
	}
	if stuck != "" && side.stuck == "" {
		s.log(Warning, "a hand-over is stuck", "reason", stuck)
	}
	side.stuck = stuck
}

// fixTicket stores that lotus-miner may hear of the sector, which it has just said it does not have.
func (j *job) fixTicket() error {
	s := j.sector
	switch {
	case !j.lotus.mustOffer:
		return nil
	case s.m.chain.NodeProblem != nil:
		return fmt.Errorf("it is handed over once the chain can take its precommit, and %w", s.m.chain.NodeProblem)
	}
	if err := j.requireTicket(leastForHandOver); err != nil {
		return err
	}
	if s.record.Chain.Offered == "" {
		s.edit(func(next *Record) { next.editChain().Offered = next.CommR })
	}
	j.input = s.record
	return nil
}

func (j *job) offer() error {
	if !j.lotus.mustOffer {
		return nil
	}
	if err := j.lotus.ask(Offer{j.input}).Err; err != nil {
		return fmt.Errorf("handing it over: %w", err)
	}
	j.sector.log(Info, "handed over to lotus-miner")
	return nil
}
