package packing

import (
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
)

// A Deal is what a piece is stored for: a verified allocation, a market deal, or with neither, its
// terms alone. It is zero for a piece that is not meant for the chain.
type Deal struct {
	Client     abi.ActorID `json:",omitempty"`
	Allocation uint64      `json:",omitempty"`
	ID         abi.DealID  `json:",omitempty"`
	Terms
}

// Key names the deal, and is empty for a piece without one. An allocation's ID is unique among all clients.
func (d Deal) Key() string {
	switch {
	case d.ID != 0:
		return fmt.Sprint("deal ", d.ID)
	case d.Allocation != 0:
		return fmt.Sprint("allocation ", d.Allocation)
	}
	return ""
}
