package lotus

import (
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

// State is lotus-miner's name for how far a sector has come.
type State string

// The states that are told apart by name.
const (
	Unknown               State = ""
	ReceiveSector         State = "ReceiveSector"
	PreCommitting         State = "PreCommitting"
	SubmitPreCommitBatch  State = "SubmitPreCommitBatch"
	WaitSeed              State = "WaitSeed"
	Committing            State = "Committing"
	RemoteCommitFailed    State = "RemoteCommitFailed"
	SubmitCommitAggregate State = "SubmitCommitAggregate"
	Proving               State = "Proving"
)

// Stage says what a state means. One that a later Lotus adds is Underway, which frees nothing.
func (s State) Stage() sector.Stage {
	switch s {
	case Unknown:
		return sector.Absent
	case ReceiveSector:
		return sector.Receiving
	case "Packing", "GetTicket", "PreCommit1", "PreCommit2", "SealPreCommit1Failed", "SealPreCommit2Failed":
		return sector.Resealing
	case "CommitFinalize", "CommitFinalizeFailed", "SubmitCommit", SubmitCommitAggregate, "CommitWait", "CommitAggregateWait",
		"FinalizeSector", "FinalizeFailed":
		return sector.Proved
	case Proving, "Available", "Faulty", "FaultReported", "SnapDealsWaitDeals", "SnapDealsAddPiece", "SnapDealsPacking", "UpdateReplica",
		"ProveReplicaUpdate", "SubmitReplicaUpdate", "WaitMutable", "ReplicaUpdateWait", "FinalizeReplicaUpdate", "UpdateActivating", "ReleaseSectorKey":
		return sector.OnChain
	case "Removing", "RemoveFailed", "Removed", "DealsExpired", "FailedUnrecoverable", "FaultedFinal",
		"Terminating", "TerminateWait", "TerminateFinality", "TerminateFailed":
		return sector.Dropped
	}
	return sector.Underway
}

// Doing says what lotus-miner does or waits for in a state.
func (s Status) Doing() string {
	text := "lotus-miner has it in " + string(s.State)
	switch {
	case s.Problem != "":
		return text + ": " + s.Problem
	case s.Batched && s.State == SubmitPreCommitBatch:
		return text + " (`lotus-miner sectors batching precommit --publish-now` sends the batch)"
	case s.Batched && s.State == SubmitCommitAggregate:
		return text + " (`lotus-miner sectors batching commit --publish-now` sends the batch)"
	}
	return text
}

// seedWait is a little over the 156 epochs between a precommit and its confirmed seed.
const seedWait = 80 * time.Minute

// Lasts is how long a sector stays in a state when nothing is wrong, for the states that have a Remedy.
func (s State) Lasts() time.Duration {
	if s == WaitSeed {
		return seedWait
	}
	return 0
}

// Remedy is for a sector that stays as it is with no request to its sealer, at
// base. It is empty where lotus-miner may wait for any time, and goes on by itself.
func (s Status) Remedy(number abi.SectorNumber, base string) string {
	if s.Batched {
		return ""
	}
	again := fmt.Sprintf("run `lotus-miner sectors update-state --really-do-it %d %s`", number, s.State)
	switch s.State {
	case ReceiveSector:
		return fmt.Sprintf("it never retries a failed download: see that it can reach %s and has long-term space, then %s", base, again)
	case RemoteCommitFailed:
		return "its requests for the proof do not arrive: see that it can reach " + base
	case SubmitPreCommitBatch, "PreCommitFailed", WaitSeed, Committing, SubmitCommitAggregate, "CommitFailed":
		return "it stops there after an error from its full node: see that the node is in sync, then " + again
	}
	return ""
}
