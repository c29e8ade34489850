package adoption

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A Cluster is what the scribe and the importer work with.
type Cluster struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	Sectors    Sectors
	Index      Index
	Store      Proofs
	// HostOf returns a worker of ours that has some paths.
	HostOf func(storiface.PathID) (*api.Worker, error)
}

// Sectors is the pipeline.
type Sectors interface {
	// Record is nil for a number that the miner does not know.
	Record(abi.SectorNumber) *sector.Record
	InState(state api.SectorState, from abi.SectorNumber, limit int) []abi.SectorNumber
	InReach(storiface.PathID) bool
	Import(context.Context, sector.Record) error
}

// Index says which paths there are, and what they are listed with.
type Index interface {
	API() api.Index
	Stats() map[storiface.PathID]*storiface.FsStat
	SectorsOn([]storiface.PathID) []abi.SectorID
	Holders(abi.SectorID) map[storiface.PathID]storiface.SectorFileType
}

func (c *Cluster) id(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: c.Actor, Number: number}
}
