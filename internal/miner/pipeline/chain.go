package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// ChainConfig makes a pipeline seal every new sector for a lotus-miner.
type ChainConfig struct {
	Client Lotus
	// URL is where lotus-miner reaches ChainHandler.
	URL string
	// Poll is how often Lotus is asked.
	Poll     time.Duration
	KeepBusy bool
	Limits   PledgeLimits
}

// Lotus reaches a full node and a lotus-miner.
type Lotus interface {
	Refresh(context.Context)
	Health() lotus.Health
	Ticket(context.Context) (value []byte, epoch abi.ChainEpoch, err error)
	Proof(context.Context) (abi.RegisteredSealProof, error)
	Reserve(ctx context.Context, count int) ([]abi.SectorNumber, error)
	ReserveThese(context.Context, []abi.SectorNumber) error
	Room(context.Context) (sectors int, err error)
	LiveSectors(context.Context) (int, error)
	Funds(ctx context.Context, proof abi.RegisteredSealProof, withMinerBalance bool) (lotus.Funds, error)
	Offer(context.Context, lotus.SectorMeta) error
	Status(context.Context, abi.SectorNumber) (lotus.Status, error)
}

// followChain tells the machine of the chain's height, and keeps the workers busy if it is asked to.
func (p *Pipeline) followChain() {
	var before lotus.Health
	for ticks := time.Tick(p.Chain.Poll); p.lifetime.Err() == nil; {
		p.Chain.Client.Refresh(p.lifetime)
		health := p.Chain.Client.Health()
		logChange("the full node", before.Node, health.Node)
		logChange("lotus-miner", before.Miner, health.Miner)
		before = health

		p.Events.Put(p.chainEvent())
		if p.Chain.KeepBusy {
			p.keepBusy(p.lifetime)
		}
		select {
		case <-ticks:
		case <-p.lifetime.Done():
		}
	}
}

func (p *Pipeline) chainEvent() sector.ChainChanged {
	health := p.Chain.Client.Health()
	return sector.ChainChanged{Height: health.Height, NodeProblem: health.Node}
}

func logChange(who string, before, now error) {
	switch {
	case before == nil && now != nil && !errors.Is(now, context.Canceled):
		log.Warnw("sectors will wait for "+who, "error", now)
	case before != nil && now == nil:
		log.Info(who, " can be used again")
	}
}

// ChainStatus says how the miner stands with its Lotus nodes.
func (p *Pipeline) ChainStatus(context.Context) (api.ChainStatus, error) {
	if p.Chain == nil {
		return api.ChainStatus{}, sector.ErrNoChain
	}
	health := p.Chain.Client.Health()
	pledging, paused := p.pledger.status()
	return api.ChainStatus{
		Actor: p.Actor, Height: health.Height, URL: p.Chain.URL, KeepBusy: pledging, Paused: paused,
		FullNodeProblem: sector.Describe(health.Node), LotusMinerProblem: sector.Describe(health.Miner),
	}, nil
}

func (p *Pipeline) askLotus(ctx context.Context, number abi.SectorNumber) (sector.LotusStatus, error) {
	status, err := p.Chain.Client.Status(ctx, number)
	return p.digest(number, status), err
}

// digest gives what the machine must know of a status.
func (p *Pipeline) digest(number abi.SectorNumber, status lotus.Status) sector.LotusStatus {
	return sector.LotusStatus{
		State: string(status.State), Stage: status.State.Stage(), Batched: status.Batched, CommR: status.CommR, Proof: status.Proof,
		Doing: status.Doing(), Remedy: status.Remedy(number, p.Chain.URL), Lasts: status.State.Lasts(),
	}
}

func (p *Pipeline) offer(ctx context.Context, record *sector.Record) error {
	if err := p.Store.Held(); err != nil {
		return err
	}
	url := func(part string) string { return lotus.URL(p.Chain.URL, record.Number, record.Chain.Secret, part) }
	location := func(file storiface.SectorFileType) *storiface.SectorLocation {
		if !record.Kept().Has(file) {
			return &storiface.SectorLocation{Local: true} // which Lotus skips
		}
		return &storiface.SectorLocation{URL: url(file.String())}
	}
	cids := cidsOf(record.CommD, record.CommR)
	meta := lotus.SectorMeta{
		State: lotus.PreCommitting, Sector: p.id(record.Number), Type: record.ProofType,
		TicketValue: record.Ticket, TicketEpoch: record.TicketEpoch(), CommD: &cids.Unsealed, CommR: &cids.Sealed,
		DataUnsealed: location(storiface.FTUnsealed), DataSealed: location(storiface.FTSealed), DataCache: location(storiface.FTCache),
		RemoteCommit1Endpoint: url(lotus.Commit1Part), RemoteCommit2Endpoint: url(lotus.Commit2Part), RemoteSealingDoneEndpoint: url(lotus.DonePart),
	}
	deals, err := p.Shelf.Deals(ctx, record.Pieces)
	if err != nil {
		return err
	}
	for i, info := range sector.PieceInfos(record.Pieces) {
		if deals[i] != nil {
			deals[i].KeepUnsealed = record.Kept().Has(storiface.FTUnsealed)
		}
		meta.Pieces = append(meta.Pieces, lotus.Piece{Piece: info, DealInfo: deals[i]})
	}
	return p.Chain.Client.Offer(ctx, meta)
}
