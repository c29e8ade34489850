package simtest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

const (
	chainPoll = 5 * time.Second
	// ticketLookback is how far behind the head a ticket is drawn.
	ticketLookback = 900
)

var (
	errNodeDown  = errors.New("the full node is down")
	errLotusDown = errors.New("lotus-miner is down")
)

// A lotus is a model of a full node and a lotus-miner.
type lotus struct {
	*world
	// skipped are the epochs by which the chain has jumped ahead of the clock.
	skipped                  abi.ChainEpoch
	nodeDownUntil, downUntil time.Duration
	sectors                  map[abi.SectorNumber]*handOver
	// batchTime is how long a proof waits for the chain.
	batchTime time.Duration
}

// A handOver is a sector at lotus-miner.
type handOver struct {
	sector.LotusStatus
	offer *sector.Record
	// seeds counts the seeds that it has had. A reorganisation of the chain gives it the next.
	seeds int
}

func (w *world) addLotus() {
	w.lotus = &lotus{world: w, sectors: map[abi.SectorNumber]*handOver{}, batchTime: 20 * time.Second}
}

func (l *lotus) height() abi.ChainEpoch {
	return 100_000 + l.skipped + abi.ChainEpoch(l.elapsed/(30*time.Second))
}

func (l *lotus) nodeProblem() error {
	if l.elapsed < l.nodeDownUntil {
		return errNodeDown
	}
	return nil
}

func (m *miner) followChain() {
	for height := abi.ChainEpoch(0); m.alive(); m.sleep(chainPoll) {
		if height > 0 || m.lotus.nodeProblem() == nil {
			height = m.lotus.height()
		}
		m.post(sector.ChainChanged{Height: height, NodeProblem: m.lotus.nodeProblem()})
	}
}

func (l *lotus) drawTicket() (sector.Ticket, error) {
	drawn := l.height() - ticketLookback
	return sector.Ticket{Value: fmt.Append(nil, "ticket ", drawn), Epoch: drawn}, l.nodeProblem()
}

func (l *lotus) status(number abi.SectorNumber) (sector.LotusStatus, error) {
	if l.elapsed < l.downUntil || l.unlucky() {
		return sector.LotusStatus{}, errLotusDown
	}
	if h := l.sectors[number]; h != nil {
		return h.LotusStatus, nil
	}
	return sector.LotusStatus{}, nil
}

func (l *lotus) takeOffer(record *sector.Record) error {
	switch {
	case l.elapsed < l.downUntil:
		return errLotusDown
	case l.sectors[record.Number] != nil:
		return errors.New("the sector exists")
	case l.db.records[record.Number].Step == sector.StepRemoved:
		return errors.New("the offer was withdrawn on its way")
	case l.db.records[record.Number].Chain.Offered != record.CommR:
		l.breakf("sector %d is offered before that is stored", record.Number)
	}
	l.logf("lotus-miner is offered %d", record.Number)
	h := &handOver{offer: record, LotusStatus: sector.LotusStatus{CommR: record.CommR}}
	l.sectors[record.Number] = h
	h.enter("ReceiveSector", sector.Receiving)
	l.spawn(func() { l.seal(h) })
	if l.unlucky() {
		return errLotusDown // only the reply is lost
	}
	return nil
}

func (h *handOver) enter(state string, stage sector.Stage) {
	if h.Stage != sector.Dropped {
		h.State, h.Stage, h.Doing, h.Remedy = state, stage, "lotus-miner has it in "+state, "see to lotus-miner"
	}
}

func (h *handOver) seed() []byte { return fmt.Append(nil, "seed ", h.seeds) }

func (l *lotus) seal(h *handOver) {
	if !l.download(h) {
		return
	}
	if l.height() > h.offer.TicketEpoch()+sector.MaxTicketAge {
		h.enter("SealPreCommit1Failed", sector.Resealing)
		return
	}
	for proved := -1; proved != h.seeds && h.Stage != sector.Dropped; {
		h.enter("WaitSeed", sector.Underway)
		l.sleep(10 * time.Second)
		h.enter("Committing", sector.Underway)
		if seeds := h.seeds; l.commit(h) {
			h.enter("SubmitCommitAggregate", sector.Proved)
			l.sleep(l.batchTime)
			proved = seeds
		}
	}
	h.enter("Proving", sector.OnChain)
	l.logf("lotus-miner has %d in %s", h.offer.Number, h.State)
	if m := l.miner; m != nil && !l.unlucky() {
		m.command(h.offer.Number, sector.LotusDone{Status: h.LotusStatus})
	}
}

// view is what a request of lotus-miner's sees, or nil if it fails.
func (l *lotus) view(h *handOver) *sector.View {
	if l.miner == nil || l.elapsed < l.downUntil {
		return nil
	}
	return l.miner.views[h.offer.Number]
}

func (l *lotus) download(h *handOver) bool {
	number := h.offer.Number
	for _, file := range h.offer.Kept().Each() {
		var source *inode
		l.await(func() bool {
			if view := l.view(h); view != nil && view.InFlow() && view.IsPast(sector.StepChainCheck) {
				for _, e := range l.miner.index.entries[fileKey{number, file}] {
					if view.IsLocation(e.config.ID, file) && l.miner.reach[e.disk] && e.host() != nil && !e.unmounted {
						source = e.files[fileKey{number, file}]
					}
				}
			}
			return source != nil || h.Stage == sector.Dropped
		})
		if source == nil {
			return false
		}
		if t := l.truth(number); source.kept() != storedForm(h.offer, file).kept() && !t.tampered && !t.wentBack {
			l.breakf("lotus-miner is handed a %s file of %d that is %s", file, number, source.content)
		}
		l.sleep(3 * time.Second)
	}
	l.truth(number).atLotus = true
	return true
}

// commit makes the two requests for a proof, and reports whether they have succeeded.
func (l *lotus) commit(h *handOver) bool {
	m, number, seed := l.miner, h.offer.Number, h.seed()
	if l.view(h) == nil {
		return false
	}
	m.command(number, sector.CountRequest{Change: 1})
	defer m.post(sector.Command{Sector: sectorID(number), Order: sector.CountRequest{Change: -1}})
	order := sector.TakeSeed{Seed: seed, Ticket: h.offer.Ticket, ProofType: proofType, CommR: h.offer.CommR, CommD: h.offer.CommD}
	if record := m.views[number].Record; l.vanillaOf(record) == nil {
		order.Missing = &record.Custody.Vanilla
	}
	if m.command(number, order).Err != nil {
		return false
	}
	untilPast := func(step sector.Step) *sector.Record {
		isOver := func() bool { return !m.alive() || !m.views[number].InFlow() || !slices.Equal(seed, h.seed()) }
		l.await(func() bool { return isOver() || m.views[number].IsPast(step) })
		if isOver() {
			return nil
		}
		return m.views[number].Record
	}
	record := untilPast(sector.StepChainCommit1)
	if record == nil || l.vanillaOf(record) == nil {
		return false
	}
	want := vanillaFor(&sector.Record{Seed: seed})
	if got := l.vanillaOf(record); !bytes.Equal(got, want) {
		l.breakf("lotus-miner asked for the %s of %d, and got the %s", want, number, got)
	}
	if record = untilPast(sector.StepChainCommit2); record == nil {
		return false
	}
	if h.Proof = record.Proof; !bytes.Equal(h.Proof, proofOf(want)) {
		l.breakf("lotus-miner asked for the %s of %d, and got the %s", proofOf(want), number, h.Proof)
	}
	return true
}
