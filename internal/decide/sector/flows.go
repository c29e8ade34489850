package sector

import (
	"bytes"

	"github.com/sealyard/sealyard/storiface"
)

// A State is what operators are shown of a step, in the API's words.
type State string

// The states that no step has, or that the code asks for.
const (
	StateSealed   State = "Sealed"
	StateFailed   State = "Failed"
	StateWaitSeed State = "WaitSeed"
	stateUnseal   State = "Unseal"
	stateRebuild  State = "Rebuild"
)

// State is empty for a sector that was removed.
func (r *Record) State() State {
	switch {
	case r.Step == StepRemoved:
		return ""
	case r.Error != "":
		return StateFailed
	case r.Step == StepSealed:
		return StateSealed
	case r.waitsForSeed():
		return StateWaitSeed
	}
	return r.step().state
}

func flows() []flow {
	return []flow{sealing(), sealingForChain(), updating(), unsealing(), releasing(), regenerating(), downloading(), rebuilding(), reencoding()}
}

func sealing() flow {
	return flow{
		addPiece(StepAddPiece, "AddPiece"),
		{id: StepPreCommit1, state: "PreCommit1", task: storiface.TTPreCommit1, keep: keepLabels, forget: forgetLabels},
		{id: StepPreCommit2, state: "PreCommit2", task: storiface.TTPreCommit2, keep: keepCommR, forget: forgetCommR},
		{id: StepCommit1, state: "Commit1", task: storiface.TTCommit1, keep: keepVanilla},
		{id: StepCommit2, state: "Commit2", task: storiface.TTCommit2, keep: keepProof, forget: forgetProof},
		{id: StepFinalize, state: "Finalize", task: storiface.TTFinalize},
		{id: StepReleaseUnsealed, state: "Finalize", task: storiface.TTFinalizeUnsealed, skip: (*Record).HasData},
		refill(StepRefill, "Finalize"),
		{id: StepMove, state: "Finalize", task: storiface.TTFetch, reads: (*Record).Kept},
		{id: StepRecord, state: "Finalize", check: recordFiles, reads: (*Record).Kept},
	}
}

// sealingForChain has the tasks of sealing. In the steps between them the sector
// awaits lotus-miner, and its files are watched like any task's input.
func sealingForChain() flow {
	downloaded := func(r *Record) bool { return r.Chain.Downloaded }
	return flow{
		addPiece(StepChainAddPiece, "AddPiece"),
		{
			id: StepChainPreCommit1, state: "PreCommit1", task: storiface.TTPreCommit1,
			gate: gateForTicket, begin: drawTicket, keep: keepLabels, forget: forgetLabels,
		}, {
			id: StepChainPreCommit2, state: "PreCommit2", task: storiface.TTPreCommit2,
			gate: gateForFreshTicket, keep: keepCommR, forget: forgetCommR,
		},
		refill(StepChainRefill, "HandOver"),
		{
			id: StepChainCheck, state: "HandOver", check: compareMade, reads: (*Record).Kept,
			skip: func(r *Record) bool { return downloaded(r) || len(r.Custody.Made) == 0 },
		}, {
			id: StepChainHandOver, state: "HandOver", reads: (*Record).Kept, skip: downloaded,
			awaits: func(_ *Record, status LotusStatus) bool { return status.Stage > Receiving },
			keep: func(_ *job, _ *delivery, into *Record) error {
				into.editChain().Downloaded = true
				return nil
			},
		}, {
			id: StepChainWaitSeed, state: StateWaitSeed, reads: always(replica),
			awaits: func(r *Record, _ LotusStatus) bool { return len(r.Seed) > 0 },
		},
		{id: StepChainCommit1, state: "Commit1", task: storiface.TTCommit1, keep: keepVanilla},
		{id: StepChainCommit2, state: "Commit2", task: storiface.TTCommit2, keep: keepProof, forget: forgetProof},
		{
			id: StepChainDeliver, state: "WaitChain",
			awaits: func(r *Record, status LotusStatus) bool {
				return status.Stage == Proved && bytes.Equal(status.Proof, r.Proof)
			},
			// lotus-miner may hold the proof in a batch for a day, so scratch is freed now.
			keep: func(_ *job, _ *delivery, into *Record) error {
				into.setLocations(AllFiles)
				return nil
			},
		},
		// Any step that awaits lotus-miner ends the flow once the sector is on chain.
		{id: StepChainFollow, state: "WaitChain", awaits: func(*Record, LotusStatus) bool { return false }},
	}
}

// updating puts data into an empty sealed sector. Its replica stays where it is, as the sector key.
func updating() flow {
	kept := always(unsealed | updated)
	return flow{
		addPiece(StepUpdateAddPiece, "UpdateAddPiece"),
		{id: StepUpdateEncode, state: "ReplicaUpdate", task: storiface.TTReplicaUpdate, keep: keepCommR, forget: forgetCommR},
		{id: StepUpdateCheckKey, state: "ReplicaUpdate", check: compareKey, reads: always(updated)},
		{id: StepUpdateProve1, state: "ProveUpdate1", task: storiface.TTProveReplicaUpdate1, keep: keepVanilla},
		{id: StepUpdateProve2, state: "ProveUpdate2", task: storiface.TTProveReplicaUpdate2, keep: keepProof, forget: forgetProof},
		{id: StepUpdateFinalize, state: "FinalizeUpdate", task: storiface.TTFinalizeReplicaUpdate},
		refill(StepUpdateRefill, "FinalizeUpdate"),
		{id: StepUpdateMove, state: "FinalizeUpdate", task: storiface.TTFetch, reads: kept},
		{id: StepUpdateRecord, state: "FinalizeUpdate", check: recordFiles, reads: kept},
	}
}

func unsealing() flow {
	encoded := func(r *Record) storiface.SectorFileType { return r.Stored &^ unsealed }
	return flow{
		{id: StepUnseal, state: stateUnseal, task: storiface.TTUnseal, reads: encoded},
		{id: StepUnsealMove, state: stateUnseal, task: storiface.TTFetch, reads: always(unsealed)},
		{id: StepUnsealRecord, state: stateUnseal, check: recordFiles, reads: always(unsealed)},
	}
}

func releasing() flow {
	return flow{{id: StepRelease, state: "ReleaseUnsealed", task: storiface.TTFinalizeUnsealed, begin: rereadReplica}}
}

func regenerating() flow {
	return flow{
		{id: StepRegenKey, state: "RegenSectorKey", task: storiface.TTRegenSectorKey},
		{id: StepRegenKeyMove, state: "RegenSectorKey", task: storiface.TTFetch, reads: always(sectorKey)},
		{id: StepRegenKeyRecord, state: "RegenSectorKey", check: recordFiles, reads: always(sectorKey)},
	}
}

// downloading brings finalized files from URLs. They are checked in scratch
// space, so that a wrong one never reaches long-term storage.
func downloading() flow {
	return flow{
		{id: StepDownload, state: "Download", task: storiface.TTDownloadSector, writes: (*Record).Downloads, begin: refuseSecondCopy},
		{id: StepDownloadCheck, state: "Download", check: compareDownloads, reads: (*Record).Downloads},
		{id: StepDownloadMove, state: "Download", task: storiface.TTFetch, reads: (*Record).Downloads},
		{id: StepDownloadRecord, state: "Download", check: recordFiles, reads: (*Record).Downloads},
	}
}

// rebuilding seals a sector again, without the proofs that it has already. It begins at PC1 if the unsealed copy is whole.
func rebuilding() flow {
	return flow{
		{id: StepRebuildAddPiece, state: stateRebuild, task: storiface.TTAddPiece, begin: requireUpload, keep: requireSameData},
		{id: StepRebuildPreCommit1, state: stateRebuild, task: storiface.TTPreCommit1, keep: keepLabels, forget: forgetLabels},
		{id: StepRebuildPreCommit2, state: stateRebuild, task: storiface.TTPreCommit2, keep: requireSameCommR},
		{id: StepRebuildFinalize, state: stateRebuild, task: storiface.TTFinalize},
		{id: StepRebuildMove, state: stateRebuild, task: storiface.TTFetch, reads: (*Record).rebuilt},
		{id: StepRebuildRecord, state: stateRebuild, check: recordRebuilt, reads: (*Record).rebuilt},
	}
}

// reencoding is rebuilding for an updated sector. The same CommR also shows that RU has read a whole key.
func reencoding() flow {
	return flow{
		{id: StepReencodeAddPiece, state: stateRebuild, task: storiface.TTAddPiece, begin: requireUpload, keep: requireSameData},
		{id: StepReencode, state: stateRebuild, task: storiface.TTReplicaUpdate, keep: requireSameCommR},
		{id: StepReencodeFinalize, state: stateRebuild, task: storiface.TTFinalizeReplicaUpdate},
		{id: StepReencodeMove, state: stateRebuild, task: storiface.TTFetch, reads: (*Record).rebuilt},
		{id: StepReencodeRecord, state: stateRebuild, check: recordRebuilt, reads: (*Record).rebuilt},
	}
}

func addPiece(id Step, state State) *step {
	return &step{id: id, state: state, task: storiface.TTAddPiece, begin: requireUpload, keep: keepPieces}
}

// refill writes an unsealed file again that was lost after it had been encoded.
func refill(id Step, state State) *step {
	s := addPiece(id, state)
	s.remedial = true
	return s
}
