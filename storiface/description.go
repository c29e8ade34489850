package storiface

import (
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
)

// A Description is what it takes to know a sealed sector again without the miner's database.
// One lies beside each stored replica as JSON, so a field never changes its name or its meaning.
type Description struct {
	Sector       abi.SectorID
	ProofType    abi.RegisteredSealProof
	Ticket, Seed []byte
	Replica
	// Update is set for a sector that has had a snap update.
	Update *Replica `json:",omitempty"`
}

// A Replica is the result of sealing, or of a snap update.
type Replica struct {
	// Pieces cover the whole sector, unless they are not known.
	Pieces         []PlacedPiece
	CommD, CommR   string
	Proof          []byte `json:",omitempty"`
	InsecureParams bool   `json:",omitempty"`
	// Checksum, unless empty, is that of the sealed or the update file when it was stored.
	Checksum string `json:",omitempty"`
}

// A PlacedPiece is a file in a sector or, with a Length of zero, a filler.
type PlacedPiece struct {
	Name   string `json:",omitempty"`
	Length int64  `json:",omitempty"`
	Size   abi.PaddedPieceSize
	CID    cid.Cid
}

// Latest is the replica that is proven.
func (d *Description) Latest() *Replica {
	if d.Update != nil {
		return d.Update
	}
	return &d.Replica
}

// DescriptionName is the name of a description's file. It differs for an update, and for another sector of the same number, so none is ever replaced.
func DescriptionName(sector abi.SectorID, latestCommR string) string {
	const telling = 16
	return SectorName(sector) + "." + latestCommR[max(0, len(latestCommR)-telling):] + ".json"
}

// OnPath is what one path has under a sector's name, whether or not the index lists it.
type OnPath struct {
	Files        SectorFileType
	Descriptions []Description
	// Unreadable says what is wrong with each description that was left out.
	Unreadable []string
}

// A StoredCopy asks for copies of a sector's stored files on a given path.
type StoredCopy struct {
	Sector   SectorRef
	Files    SectorFileType
	From, To PathID
	// Checksums has those that are known. A copy that differs does not get the file's name.
	Checksums map[SectorFileType]string
	// Rate, unless zero, is the most bytes a second.
	Rate float64
}

// A StoredProof asks whether the replica and the cache on given paths answer a sector's challenges.
type StoredProof struct {
	Miner          abi.ActorID
	Sector         PostSectorChallenge
	ProofType      abi.RegisteredPoStProof
	Replica, Cache PathID
}
