package sector

// A Step is what a sector must do next.
type Step string

// The steps without a task. StepRemoved keeps a removed sector's number from being used again.
const (
	StepSealed  Step = "sealed"
	StepRemoved Step = "removed"
)

// The steps of sealing.
const (
	StepAddPiece        Step = "add-piece"
	StepPreCommit1      Step = "precommit1"
	StepPreCommit2      Step = "precommit2"
	StepCommit1         Step = "commit1"
	StepCommit2         Step = "commit2"
	StepFinalize        Step = "finalize"
	StepReleaseUnsealed Step = "release-unsealed"
	StepRefill          Step = "refill"
	StepMove            Step = "move"
	StepRecord          Step = "record"
)

// The steps of a snap update.
const (
	StepUpdateAddPiece Step = "update/add-piece"
	StepUpdateEncode   Step = "update/encode"
	StepUpdateCheckKey Step = "update/check-key"
	StepUpdateProve1   Step = "update/prove1"
	StepUpdateProve2   Step = "update/prove2"
	StepUpdateFinalize Step = "update/finalize"
	StepUpdateRefill   Step = "update/refill"
	StepUpdateMove     Step = "update/move"
	StepUpdateRecord   Step = "update/record"
)

// The steps that make or delete one of a sealed sector's files.
const (
	StepUnseal       Step = "unseal"
	StepUnsealMove   Step = "unseal/move"
	StepUnsealRecord Step = "unseal/record"

	StepRelease Step = "release"

	StepRegenKey       Step = "regen-key"
	StepRegenKeyMove   Step = "regen-key/move"
	StepRegenKeyRecord Step = "regen-key/record"

	StepDownload       Step = "download"
	StepDownloadCheck  Step = "download/check"
	StepDownloadMove   Step = "download/move"
	StepDownloadRecord Step = "download/record"
)

// The steps of rebuilding a replica, and those of rebuilding an update.
const (
	StepRebuildAddPiece   Step = "rebuild/add-piece"
	StepRebuildPreCommit1 Step = "rebuild/precommit1"
	StepRebuildPreCommit2 Step = "rebuild/precommit2"
	StepRebuildFinalize   Step = "rebuild/finalize"
	StepRebuildMove       Step = "rebuild/move"
	StepRebuildRecord     Step = "rebuild/record"

	StepReencodeAddPiece Step = "reencode/add-piece"
	StepReencode         Step = "reencode/encode"
	StepReencodeFinalize Step = "reencode/finalize"
	StepReencodeMove     Step = "reencode/move"
	StepReencodeRecord   Step = "reencode/record"
)

// The steps of sealing a sector for the chain.
const (
	StepChainAddPiece   Step = "chain/add-piece"
	StepChainPreCommit1 Step = "chain/precommit1"
	StepChainPreCommit2 Step = "chain/precommit2"
	StepChainRefill     Step = "chain/refill"
	StepChainCheck      Step = "chain/check"
	StepChainHandOver   Step = "chain/hand-over"
	StepChainWaitSeed   Step = "chain/wait-seed"
	StepChainCommit1    Step = "chain/commit1"
	StepChainCommit2    Step = "chain/commit2"
	StepChainDeliver    Step = "chain/deliver"
	StepChainFollow     Step = "chain/follow"
)
