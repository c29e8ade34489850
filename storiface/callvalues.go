package storiface

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/ipfs/go-cid"
)

// ReplicaUpdateOut is a sector's commitments after a snap update: CommR and CommD.
type ReplicaUpdateOut struct {
	NewSealed   cid.Cid
	NewUnsealed cid.Cid
}

// PostSectorChallenge is what a PoSt asks of one sector.
type PostSectorChallenge struct {
	SealProof    abi.RegisteredSealProof
	SectorNumber abi.SectorNumber
	SealedCID    cid.Cid
	// Challenge lists the nodes to prove.
	Challenge []uint64
	// Update selects the files of a snap update in place of the sealed ones.
	Update bool
}

// WindowPoStResult is the proof of one partition, or else the sectors that could not be read.
type WindowPoStResult struct {
	PoStProofs proof.PoStProof
	Skipped    []abi.SectorID
}

// A SectorLocation is where one of a sector's files can be downloaded.
type SectorLocation struct {
	// Local means that the file is in the cluster already, and is not downloaded.
	Local   bool
	URL     string
	Headers []LocationHeader
}

// A LocationHeader is sent with the request for a SectorLocation.
type LocationHeader struct {
	Key   string
	Value string
}

// A PieceSource is a URL from which a piece's bytes are fetched.
type PieceSource struct {
	URL     string
	Headers []LocationHeader
	// Length is how many bytes the URL must give. Zeros fill the rest of the piece.
	Length int64
	// Checked says that the caller knows the piece's CID, and so will notice a file that changes while it is fetched.
	Checked bool
	// Patience is how long the fetch may go without progress.
	Patience time.Duration
}
