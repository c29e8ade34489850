package cordon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/storiface"
)

// A PC1 that outlasts its ticket wastes a day, so one is enough to send the chain's PC1s elsewhere if they can go
// elsewhere. A second in a row bars the worker from them. Only another PC1 can show that the worker has
// been mended, so it gets another try after a pause that doubles each time: 1, 2, 4 and at most 8 days.
const (
	overrunsToBar = 2
	firstPause    = 24 * time.Hour
	maxDoublings  = 3
)

// An Overrun is a PC1 that had a new ticket, and was still running when too little of that was left.
type Overrun struct {
	Sector         abi.SectorNumber
	Worker         string
	Started, Ended time.Time
	// Usual is how long the worker's finished PC1s have taken, or zero if it has finished none.
	Usual time.Duration
}

func isForTickets(aside api.SetAside) bool { return aside.Overruns > 0 }

// NoteOverrun sets a worker aside from the PC1s that have a ticket.
func (b *Book) NoteOverrun(ctx context.Context, o Overrun) {
	before := b.overrunsOf(o.Worker)
	// PC1s that ran together were slowed by one cause, and count as one.
	if o.Started.Before(before.Since) {
		return
	}
	aside := api.SetAside{Task: storiface.TTPreCommit1, Overruns: before.Overruns + 1, Since: o.Ended}
	pause := firstPause << min(before.Overruns, maxDoublings)
	if aside.Overruns >= overrunsToBar {
		aside.Reason = fmt.Sprintf("too slow for a ticket: %d PC1s in a row outlasted theirs, last that of sector %d, so it gets no PC1 for the chain", aside.Overruns, o.Sector)
	} else {
		aside.Reason = fmt.Sprintf("too slow for a ticket: the PC1 of sector %d outlasted its own, so it gets a PC1 for the chain only if no other worker can run that", o.Sector)
		if o.Usual > 0 && o.Usual < o.Ended.Sub(o.Started)/2 {
			pause = strikes.AsideFor // more likely a stall than a slow box
		}
	}
	aside.Reason += fmt.Sprintf("; once it is mended, run `miner sealing uncordon %s`", o.Worker)
	aside.Until = time.Now().Add(pause)
	log.Warnw("set aside", "worker", o.Worker, "reason", aside.Reason, "for", pause)
	b.replaceAside(ctx, o.Worker, isForTickets, aside)
}

// NoteInTime puts a worker back that has finished a PC1 within its ticket.
func (b *Book) NoteInTime(ctx context.Context, worker string) {
	if b.overrunsOf(worker).Overruns > 0 {
		b.replaceAside(ctx, worker, isForTickets)
	}
}

// overrunsOf also gives an entry whose pause is over, since the next overrun counts on from it.
func (b *Book) overrunsOf(worker string) api.SetAside {
	asides := b.stored(worker).SetAside
	if at := slices.IndexFunc(asides, isForTickets); at >= 0 {
		return asides[at]
	}
	return api.SetAside{}
}
