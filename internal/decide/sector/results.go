package sector

import (
	"errors"
	"fmt"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// MaxOutput bounds what a worker can put into the database. Real outputs are a few KiB.
	MaxOutput = 1 << 20
	// maxChecksumLength does the same for a checksum.
	maxChecksumLength = 128
	// maxPutOff is how often a result is asked for again before its attempt fails.
	maxPutOff = 600
)

// Deliver is a call's result. The reply is an error only if the worker should send the result again.
type Deliver struct {
	Call    uuid.UUID
	Failure *storiface.CallError
	Piece   abi.PieceInfo
	Cids    storiface.SectorCids
	// Output is left out if it is longer than MaxOutput, and KeepVanilla then refers to it.
	Output     []byte
	OutputSize int
}

// Note is what a worker of ours says of a call just before its result.
type Note struct {
	Call    uuid.UUID
	Warning string
	// Checksums are those of the files that the call has made.
	Checksums Checksums
}

// AskCall is a host's question what a call may still do to files. It is answered in Reply.Call.
type AskCall struct{ Call uuid.UUID }

// A CallState answers AskCall, in the API's words. It is empty for another miner's sector.
type CallState string

// The states of a call.
const (
	CallWanted       CallState = "wanted"
	CallReinstatable CallState = "reinstatable"
	CallOver         CallState = "over"
)

// A delivery is a good result that its step is checking.
type delivery struct {
	Deliver
	*command
}

func (o Note) carryOut(c *command) error {
	call, err := c.sector.findCall(o.Call)
	if call == nil {
		return err
	}
	if o.Warning != "" {
		call.warning = o.Warning
	}
	for _, file := range AllFiles.Each() {
		if sum := o.Checksums[file]; sum != "" && len(sum) <= maxChecksumLength {
			call.checksums = withEntry(call.checksums, file, sum)
		}
	}
	return nil
}

func (o AskCall) carryOut(c *command) error {
	s := c.sector
	call, err := s.findCall(o.Call)
	switch {
	case call != nil && s.counts(call) && s.job.stopping == nil:
		c.reply.Call = CallWanted
	case s.record.hasCheckpointFor(o.Call):
		c.reply.Call = CallReinstatable
	default:
		c.reply.Call = CallOver
	}
	return err
}

func (o Deliver) carryOut(c *command) error {
	s := c.sector
	call, err := s.findCall(o.Call)
	if call == nil {
		return err // one that is repeated is acknowledged, so that the worker stops sending it
	}
	if !s.counts(call) && o.Failure == nil {
		s.reinstateFinished(call)
	}
	if !s.counts(call) {
		s.dropFromCheckpoints(call.id)
		s.endCall(call, nil)
		return nil
	}
	switch j := s.job; {
	case j.stopping != nil:
		s.endCall(call, j.stopping)
	case o.Failure != nil:
		s.endCall(call, o.Failure)
	case j.isResumable():
		return j.takeResult(&delivery{o, c})
	default:
		call.piece = o.Piece
		s.endCall(call, nil)
	}
	return nil
}

// isDelivering reports whether a call's result has come and is being checked.
func (s *state) isDelivering(call *call) bool {
	for _, c := range s.commands {
		if result, ok := c.order.(Deliver); ok && result.Call == call.id && !c.done {
			return true
		}
	}
	return false
}

// takeResult ends the job, unless the miner itself cannot deal with the result yet.
func (j *job) takeResult(result *delivery) error {
	s, next := j.sector, *j.sector.record
	var err error
	if j.step.keep != nil {
		err = j.step.keep(j, result, &next)
	}
	if isPending(err) {
		return err
	}
	if _, atMiner := errors.AsType[minerError](err); atMiner && j.putOff < maxPutOff {
		j.putOff++
		if j.putOff == 1 {
			s.log(Error, "cannot take a result yet", "error", err)
		}
		return err
	}
	s.endCall(j.call, err)
	if err == nil {
		j.succeed(next)
	}
	return nil
}

// The functions below are steps' keep and forget. Those that serve both
// sealing and updates act on the update, if the sector has one.

func (j *job) checkOutputSize(size int) error {
	if size == 0 || size > MaxOutput {
		return fmt.Errorf("%s's output is %d bytes long", j.step.name(), size)
	}
	return nil
}

func keepPieces(j *job, _ *delivery, into *Record) error {
	commD, _, err := commp.PieceAggregateCommP(into.ProofType, PieceInfos(j.added))
	switch {
	case err != nil:
		return fmt.Errorf("the pieces do not make a sector: %w", err)
	case into.Update != nil:
		update := into.editUpdate()
		update.Pieces, update.CommD = j.added, commD.String()
	default:
		into.Pieces, into.CommD = j.added, commD.String()
	}
	return nil
}

func keepLabels(j *job, result *delivery, into *Record) error {
	into.PreCommit1 = result.Output
	return j.checkOutputSize(result.OutputSize)
}

func forgetLabels(r *Record) { r.PreCommit1 = nil }

func keepCommR(j *job, result *delivery, into *Record) error {
	name, commR := j.step.name(), result.Cids.Sealed
	if _, commD := into.Content(); result.Cids.Unsealed.String() != commD {
		return fmt.Errorf("%s encoded data with CommD %s, but the pieces have %s", name, result.Cids.Unsealed, commD)
	}
	if !commR.Defined() {
		return fmt.Errorf("%s gave no CommR", name)
	}
	if _, err := commcid.CIDToReplicaCommitmentV1(commR); err != nil {
		return fmt.Errorf("%s's CommR: %w", name, err)
	}
	if c := into.Chain; c != nil && c.Offered != "" && c.Offered != commR.String() {
		return fmt.Errorf("PC2 gave CommR %s, and lotus-miner was given %s", commR, c.Offered)
	}
	into.setCommR(commR.String())
	return nil
}

func forgetCommR(r *Record) { r.setCommR("") }

func (r *Record) setCommR(commR string) {
	if r.Update != nil {
		r.editUpdate().CommR = commR
	} else {
		r.CommR = commR
	}
}

func keepVanilla(j *job, result *delivery, into *Record) error {
	if result.OutputSize == 0 {
		return fmt.Errorf("%s's output is empty", j.step.name())
	}
	into.Custody.Vanilla = j.attempt.ID
	if err := result.ask(KeepVanilla{result.id, j.attempt.ID}).Err; err != nil {
		return minerError{err}
	}
	return nil
}

func keepProof(j *job, result *delivery, into *Record) error {
	if err := j.checkOutputSize(result.OutputSize); err != nil {
		return err
	}
	verdict := result.ask(Verify{j.input, string(result.Output)})
	switch {
	case errors.Is(verdict.Err, ErrBadProof):
		return verdict.Err
	case verdict.Err != nil:
		return minerError{verdict.Err}
	}
	into.setProof(result.Output, verdict.Insecure)
	return nil
}

func forgetProof(r *Record) { r.setProof(nil, false) }

func (r *Record) setProof(proof []byte, insecure bool) {
	if r.Update != nil {
		update := r.editUpdate()
		update.Proof, update.InsecureParams = proof, insecure
	} else {
		r.Proof, r.InsecureParams = proof, insecure
	}
}
