package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

// A backlog counts the sectors that are on their way to the chain. Waiting pieces count as the sectors
// that they will fill, except among the unstarted: they come first, but keep no worker busy.
type backlog struct {
	// unstarted have no PC1 yet, and unknownToLotus are not among lotus-miner's.
	unstarted, unknownToLotus int
	// undelivered is the room that they will take at lotus-miner, and unpaid their pledges, both in empty sectors.
	undelivered, unpaid int
	// troubled is the first that new sectors would only queue behind, with its trouble.
	troubled string
}

func (p *Pipeline) backlog() (b backlog) {
	sectors := int((p.Shelf.Summary().WaitingBytes + int64(p.SectorSize) - 1) / int64(p.SectorSize))
	b = backlog{unknownToLotus: sectors, undelivered: 2 * sectors, unpaid: verifiedWeight * sectors}
	height := p.Chain.Client.Health().Height
	for view := range p.Views(0) {
		if view.Chain != nil && view.InFlow() {
			b.add(view)
			b.troubled = cmp.Or(b.troubled, troubleOf(view, height))
		}
	}
	return b
}

func (b *backlog) add(view *sector.View) {
	// A failed sector keeps a place, so that a fault cannot use up numbers without end.
	if view.Error != "" || !view.HasBegunPC1() {
		b.unstarted++
	}
	if !view.Chain.Downloaded {
		b.unknownToLotus++
		b.undelivered++
		if view.HasData() {
			b.undelivered++ // for its unsealed file
		}
	}
	b.unpaid++
	if slices.ContainsFunc(view.Pieces, func(p sector.Piece) bool { return p.Entry != 0 }) {
		b.unpaid += verifiedWeight - 1
	}
}

func troubleOf(view *sector.View, height abi.ChainEpoch) string {
	switch left, known := view.TicketLeft(height); {
	case view.Error != "":
	case view.Activity != nil && view.Activity.Stuck != "":
		return fmt.Sprintf("the hand-over of sector %d is stuck", view.Number)
	case known && left < sector.UrgentTicket && view.Step == sector.StepChainPreCommit2 && view.Chain.Offered == "":
		return fmt.Sprintf("PC2 is behind: the ticket of sector %d is running out", view.Number)
	}
	return ""
}
