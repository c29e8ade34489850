package storiface

import "time"

// The task types, under their wire names.
const (
	TTWinningPoSt           TaskType = "post/v0/winningproof"
	TTWindowPoSt            TaskType = "post/v0/windowproof"
	TTFinalizeUnsealed      TaskType = "seal/v0/finalizeunsealed"
	TTFinalize              TaskType = "seal/v0/finalize"
	TTDownloadSector        TaskType = "seal/v0/download/sector"
	TTFetch                 TaskType = "seal/v0/fetch"
	TTFinalizeReplicaUpdate TaskType = "seal/v0/finalize/replicaupdate"
	TTUnseal                TaskType = "seal/v0/unseal"
	TTCommit1               TaskType = "seal/v0/commit/1"
	TTCommit2               TaskType = "seal/v0/commit/2"
	TTPreCommit2            TaskType = "seal/v0/precommit/2"
	TTPreCommit1            TaskType = "seal/v0/precommit/1"
	TTProveReplicaUpdate1   TaskType = "seal/v0/provereplicaupdate/1"
	TTProveReplicaUpdate2   TaskType = "seal/v0/provereplicaupdate/2"
	TTReplicaUpdate         TaskType = "seal/v0/replicaupdate"
	TTAddPiece              TaskType = "seal/v0/addpiece"
	TTDataCid               TaskType = "seal/v0/datacid"
	TTRegenSectorKey        TaskType = "seal/v0/regensectorkey"
)

// Sets of files that belong together.
const (
	replicaFiles = FTSealed | FTCache
	updateFiles  = FTUpdate | FTUpdateCache
)

// The time limits are for a task that hangs, not for one that is slow. They
// allow for a box without SHA extensions or a GPU.
const (
	sdrLimit   = 48 * time.Hour
	gpuLimit   = 12 * time.Hour
	otherLimit = 6 * time.Hour
)

// taskTable is all that the miner and the worker know of each task type. Lists
// for operators follow its order. The resource rows are Lotus's, so that a box
// tuned for Lotus gets the same slots here.
var taskTable = []TaskTraits{
	{
		Type: TTWindowPoSt, short: "WDP", order: -5, Offered: OfferedAlone, Flag: "windowpost",
		Method: "GenerateWindowPoSt", Output: OutputBytes, Circuit: "window", TimeLimit: otherLimit,
		rows: sized(
			gpu(1, 0, gib, 1536*mib, 10*gib),
			gpu(allThreads, 6, 30*gib, 96*gib, 32*gib),
			gpu(allThreads, 6, 60*gib, 120*gib, 64*gib)),
	},
	{
		Type: TTWinningPoSt, short: "WNP", order: -6, Offered: OfferedAlone, Flag: "winningpost",
		Method: "GenerateWinningPoSt", Output: OutputBytes, Circuit: "winning", TimeLimit: otherLimit,
		rows: sized(
			gpu(1, 0, 2*kib, 2*kib, 10*gib),
			gpu(allThreads, 6, gib, gib, 32*gib),
			gpu(allThreads, 6, gib, gib, 64*gib)),
	},
	{
		Type: TTDataCid, short: "DC", order: 10, Offered: OfferedByDefault, Flag: "data-cid",
		Method: "DataCid", Params: []string{"pieceSize", "data"}, Output: OutputPiece, TimeLimit: otherLimit,
		rows: unsized(cpu(1, 4*gib, 4*gib, gib)),
	},

	// Sealing.
	{
		Type: TTAddPiece, short: "AP", order: 9, Offered: OfferedByDefault, Flag: "addpiece",
		Method: "AddPiece", Params: []string{"sector", "existing", "pieceSize", "data"}, Output: OutputPiece, TimeLimit: otherLimit,
		files: TaskFiles{Writes: FTUnsealed, Supersedes: FTUnsealed, Completes: FTUnsealed},
		rows: sized(
			cpu(1, gib, gib, gib),
			cpu(1, 4*gib, 4*gib, gib),
			cpu(1, 8*gib, 8*gib, gib)),
	},
	{
		Type: TTPreCommit1, short: "PC1", order: 5, Offered: OfferedByDefault, Flag: "precommit1",
		Method: "SealPreCommit1", Params: []string{"sector", "ticket", "pieces"}, Output: OutputBytes, RunsSDR: true, TimeLimit: sdrLimit,
		files: TaskFiles{Reads: FTUnsealed, CopiesReads: true, Writes: replicaFiles, Supersedes: replicaFiles}, // a rebuild reads the stored copy
		rows:  labelRows,
	},
	{
		Type: TTPreCommit2, short: "PC2", order: 4, Offered: OfferedByDefault, Flag: "precommit2",
		Method: "SealPreCommit2", Params: []string{"sector", "input"}, Output: OutputCids, TimeLimit: gpuLimit,
		files: TaskFiles{Reads: replicaFiles, Changes: replicaFiles, Grows: FTCache, Completes: replicaFiles},
		rows: sized(
			cpu(allThreads, gib, 1536*mib, gib),
			gpu(allThreads, 6, 15*gib, 15*gib, gib),
			gpu(allThreads, 6, 30*gib, 30*gib, gib)),
	},
	{
		Type: TTCommit1, short: "C1", order: 2, Offered: OfferedAlways,
		Method: "SealCommit1", Params: []string{"sector", "ticket", "seed", "pieces", "cids"}, Output: OutputBytes, TimeLimit: otherLimit,
		files: TaskFiles{Reads: replicaFiles, InPlace: true},
		rows:  vanillaProofRows,
	},
	{
		Type: TTCommit2, short: "C2", order: 3, Offered: OfferedByDefault, Flag: "commit",
		Method: "SealCommit2", Params: []string{"sector", "input"}, Output: OutputBytes, Circuit: "seal", TimeLimit: gpuLimit,
		rows: snarkRows,
	},
	{
		Type: TTFinalize, short: "FIN", order: -3, Offered: OfferedAlways,
		Method: "FinalizeSector", Params: []string{"sector"}, TimeLimit: otherLimit,
		files: TaskFiles{Reads: FTCache, Trims: FTCache, InPlace: true},
	},

	// The unsealed copy of a sealed sector.
	{
		Type: TTFinalizeUnsealed, short: "FUS", order: -4, Offered: OfferedAlways,
		Method: "ReleaseUnsealed", Params: []string{"sector", "keep"}, TimeLimit: otherLimit,
		files: TaskFiles{Reads: FTUnsealed, Trims: FTUnsealed, InPlace: true},
	},
	{
		Type: TTUnseal, short: "UNS", order: 1, Offered: OfferedByDefault, Flag: "unseal",
		Method: "UnsealPiece", Params: []string{"sector", "rangeOffset", "rangeSize", "ticket", "commD"}, RunsSDR: true, TimeLimit: sdrLimit,
		files: TaskFiles{Varies: true, Writes: FTUnsealed, Completes: FTUnsealed, Scratch: true},
		rows:  labelRows,
	},

	// A snap update. The sector is being proven meanwhile, so its stored files are only ever copied.
	{
		Type: TTReplicaUpdate, short: "RU", order: 8, Offered: OfferedByDefault, Flag: "replica-update",
		Method: "ReplicaUpdate", Params: []string{"sector", "pieces"}, Output: OutputCids, TimeLimit: gpuLimit,
		files: TaskFiles{Reads: FTUnsealed | replicaFiles, CopiesReads: true, Writes: updateFiles, Supersedes: updateFiles, Completes: updateFiles},
		rows:  encodeRows,
	},
	{
		Type: TTProveReplicaUpdate1, short: "PR1", order: 6, Offered: OfferedAlways,
		Method: "ProveReplicaUpdate1", Params: []string{"sector", "sectorKey", "commR", "commD"}, Output: OutputProofs, TimeLimit: otherLimit,
		files: TaskFiles{Reads: updateFiles, CopiesReads: true, Borrows: replicaFiles, InPlace: true},
		rows:  vanillaProofRows,
	},
	{
		Type: TTProveReplicaUpdate2, short: "PR2", order: 7, Offered: OfferedByDefault, Flag: "prove-replica-update2",
		Method: "ProveReplicaUpdate2", Params: []string{"sector", "sectorKey", "commR", "commD", "proofs"}, Output: OutputBytes, Circuit: "update", TimeLimit: gpuLimit,
		rows: snarkRows,
	},
	{
		Type: TTFinalizeReplicaUpdate, short: "FRU", order: 0, Offered: OfferedAlways,
		Method: "FinalizeReplicaUpdate", Params: []string{"sector"}, TimeLimit: otherLimit,
		files: TaskFiles{Reads: FTUpdateCache, Trims: FTUpdateCache, Borrows: FTCache, InPlace: true},
	},
	{
		Type: TTRegenSectorKey, short: "GSK", order: 11, Offered: OfferedByDefault, Flag: "regen-sector-key",
		Method: "GenerateSectorKeyFromData", Params: []string{"sector", "commD"}, TimeLimit: gpuLimit,
		files: TaskFiles{
			Reads: FTUnsealed | FTCache | updateFiles, StockOnly: FTUpdateCache, CopiesReads: true,
			Writes: FTSealed, Completes: FTSealed, Scratch: true,
		},
		rows: encodeRows,
	},

	// Transfers.
	{
		Type: TTFetch, short: "GET", order: -1, Offered: OfferedAlways,
		Method: "Fetch", Transfer: true,
		files: TaskFiles{Varies: true},
		rows:  unsized(cpu(0, mib, mib, 0)),
	},
	{
		Type: TTDownloadSector, short: "DL", order: -2, Offered: OfferedOnRequest, Flag: "sector-download",
		Method: "DownloadSectorData", Transfer: true,
		files: TaskFiles{Varies: true},
	},
}
