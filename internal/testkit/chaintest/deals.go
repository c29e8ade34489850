package chaintest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// Pledge is what a sector costs.
const Pledge = 1000

// Allocate puts an allocation on chain, or with nil takes it off.
func (l *Lotus) Allocate(id uint64, allocation *lotus.Allocation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.allocations[id] = allocation
}

// Publish puts a market deal on chain.
func (l *Lotus) Publish(id abi.DealID, proposal lotus.Proposal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deals[id] = proposal
}

func (n node) StateLookupID(context.Context, address.Address, []cid.Cid) (address.Address, error) {
	return address.Undef, errors.New("actor not found")
}

func (n node) StateGetAllocation(_ context.Context, client address.Address, id uint64, _ []cid.Cid) (*lotus.Allocation, error) {
	err := n.check()
	n.lotus.mu.Lock()
	defer n.lotus.mu.Unlock()
	if found := n.lotus.allocations[id]; found != nil && idAddress(found.Client) == client {
		return found, err
	}
	return nil, err
}

func (n node) StateMarketStorageDeal(_ context.Context, id abi.DealID, _ []cid.Cid) (deal lotus.MarketDeal, err error) {
	n.lotus.mu.Lock()
	proposal, ok := n.lotus.deals[id]
	n.lotus.mu.Unlock()
	if !ok {
		return deal, fmt.Errorf("deal %d not found - deal may not have completed sealing before deal proposal start epoch, or deal may have been slashed", id)
	}
	deal.State.SectorStartEpoch = -1
	deal.Proposal, err = json.Marshal(proposal)
	return deal, errors.Join(err, n.check())
}

// StateGetAllocationForPendingDeal gives a verified deal the terms that the market actor does.
func (n node) StateGetAllocationForPendingDeal(_ context.Context, id abi.DealID, _ []cid.Cid) (*lotus.Allocation, error) {
	const grace = 90 * 2880
	n.lotus.mu.Lock()
	defer n.lotus.mu.Unlock()
	p := n.lotus.deals[id]
	return &lotus.Allocation{Data: p.PieceCID, TermMin: p.EndEpoch - p.StartEpoch, TermMax: p.EndEpoch - p.StartEpoch + grace, Expiration: p.StartEpoch}, nil
}

func (n node) WalletBalance(context.Context, address.Address) (abi.TokenAmount, error) {
	return abi.NewTokenAmount(n.lotus.current().Wallet), n.check()
}

func (n node) StateMinerAvailableBalance(context.Context, address.Address, []cid.Cid) (abi.TokenAmount, error) {
	return abi.NewTokenAmount(n.lotus.current().MinerBalance), n.check()
}

func (n node) StateMinerInitialPledgeCollateral(context.Context, address.Address, lotus.PreCommit, []cid.Cid) (abi.TokenAmount, error) {
	return abi.NewTokenAmount(Pledge), n.check()
}

func (m miner) ActorAddressConfig(context.Context) (lotus.AddressConfig, error) {
	return locked(m, func(*Lotus) (lotus.AddressConfig, error) { return lotus.AddressConfig{}, nil })
}

func (m miner) SectorsSummary(context.Context) (map[lotus.State]int, error) {
	return locked(m, func(l *Lotus) (map[lotus.State]int, error) {
		states := map[lotus.State]int{lotus.Proving: l.settings.OldSectors, "Removed": 100}
		for _, s := range l.sectors {
			states[s.State]++
		}
		return states, nil
	})
}

func (m miner) StorageFindSector(_ context.Context, id abi.SectorID, _ storiface.SectorFileType, _ abi.SectorSize, _ bool) ([]storiface.SectorStorageInfo, error) {
	return locked(m, func(l *Lotus) ([]storiface.SectorStorageInfo, error) {
		if s := l.sectors[id.Number]; s == nil || s.Files["unsealed"] == nil || l.released[id.Number] {
			return nil, nil
		}
		return []storiface.SectorStorageInfo{{ID: "long-term", URLs: []string{fmt.Sprint(l.url, "/remote/unsealed/", id.Number)}}}, nil
	})
}

// ReleaseUnsealed hides a sector's unsealed copy, until lotus-miner is asked to unseal it.
func (l *Lotus) ReleaseUnsealed(number abi.SectorNumber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released[number] = true
}

func (m miner) SectorsUnsealPiece(_ context.Context, sector storiface.SectorRef, _ uint64, _ abi.UnpaddedPieceSize, ticket []byte, commD *cid.Cid) error {
	_, err := locked(m, func(l *Lotus) (any, error) {
		if s := l.sectors[sector.ID.Number]; s == nil || !bytes.Equal(ticket, s.Meta.TicketValue) || *commD != *s.Meta.CommD {
			return nil, errors.New("unsealing: wrong sector, ticket or CommD")
		}
		delete(l.released, sector.ID.Number)
		return struct{}{}, nil
	})
	return err
}

// routeUnsealed serves the unsealed files, each of which is whole.
func (l *Lotus) routeUnsealed(router *mux.Router) {
	router.PathPrefix("/remote/unsealed/{number}/{proof}/allocated/").HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	router.HandleFunc("/remote/unsealed/{number}", func(w http.ResponseWriter, r *http.Request) {
		var number abi.SectorNumber
		_, _ = fmt.Sscan(mux.Vars(r)["number"], &number) // StorageFindSector wrote it
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(l.Sector(number).Files["unsealed"]))
	})
}
