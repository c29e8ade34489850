package chaintest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// Miner is the lotus-miner, for a client in this process.
func (l *Lotus) Miner() *lotus.Miner {
	m := miner{l}
	return &lotus.Miner{
		ActorAddress: m.ActorAddress, SectorReceive: m.SectorReceive, SectorsStatus: m.SectorsStatus,
		SectorNumAssignerMeta: m.SectorNumAssignerMeta, SectorNumReserve: m.SectorNumReserve, SectorNumReserveCount: m.SectorNumReserveCount,
		SectorPreCommitPending: m.SectorPreCommitPending, SectorCommitPending: m.SectorCommitPending,
		StorageBestAlloc: m.StorageBestAlloc, StorageStat: m.StorageStat,
		ActorAddressConfig: m.ActorAddressConfig, SectorsSummary: m.SectorsSummary,
		StorageFindSector: m.StorageFindSector, SectorsUnsealPiece: m.SectorsUnsealPiece,
	}
}

type miner struct{ lotus *Lotus }

// locked runs a method's body, unless lotus-miner is stopped.
func locked[T any](m miner, body func(l *Lotus) (T, error)) (result T, err error) {
	m.lotus.mu.Lock()
	defer m.lotus.mu.Unlock()
	if m.lotus.running == nil {
		return result, api.ErrUnreachable
	}
	return body(m.lotus)
}

func (m miner) ActorAddress(context.Context) (address.Address, error) {
	return locked(m, func(l *Lotus) (address.Address, error) { return idAddress(l.settings.Actor), nil })
}

func (m miner) SectorNumAssignerMeta(context.Context) (lotus.Numbers, error) {
	return locked(m, func(l *Lotus) (lotus.Numbers, error) {
		return lotus.Numbers{InUse: bitfield.NewFromSet(slices.Collect(maps.Keys(l.inUse)))}, nil
	})
}

func (m miner) SectorNumReserve(_ context.Context, name string, wanted bitfield.BitField, _ bool) error {
	numbers, err := wanted.All(1 << 20)
	if err == nil {
		_, err = locked(m, func(l *Lotus) (bitfield.BitField, error) { return l.reserve(name, numbers) })
	}
	return err
}

func (m miner) SectorNumReserveCount(_ context.Context, name string, count uint64) (bitfield.BitField, error) {
	return locked(m, func(l *Lotus) (bitfield.BitField, error) {
		var free []uint64
		for number := uint64(0); uint64(len(free)) < count; number++ {
			if !l.inUse[number] {
				free = append(free, number)
			}
		}
		return l.reserve(name, free)
	})
}

func (l *Lotus) reserve(name string, numbers []uint64) (bitfield.BitField, error) {
	if l.names[name] {
		return bitfield.New(), errors.New("reservation with this name already exists")
	}
	if slices.ContainsFunc(numbers, func(number uint64) bool { return l.inUse[number] }) {
		return bitfield.New(), errors.New("new reservation is colliding with another existing reservation")
	}
	for _, number := range numbers {
		l.inUse[number] = true
	}
	l.names[name] = true
	return bitfield.NewFromSet(numbers), nil
}

func (m miner) SectorReceive(_ context.Context, meta lotus.SectorMeta) error {
	ticket := m.lotus.Ticket(meta.TicketEpoch)
	_, err := locked(m, func(l *Lotus) (*Sector, error) {
		switch known := l.sectors[meta.Sector.Number]; {
		case meta.Sector.Miner != l.settings.Actor:
			return nil, errors.New("sector for wrong actor")
		case known != nil:
			known.Offers++
			return nil, fmt.Errorf("sector with ID %d already exists in the sealing pipeline", meta.Sector.Number)
		case meta.Type != l.settings.Proof:
			return nil, fmt.Errorf("sector seal proof type doesn't match current seal proof type (%d!=%d)", meta.Type, l.settings.Proof)
		case meta.State != lotus.PreCommitting:
			return nil, errors.New("imported sector State in not supported")
		case !bytes.Equal(meta.TicketValue, ticket):
			return nil, errors.New("provided and generated tickets differ")
		case meta.CommD == nil || meta.CommR == nil || meta.DataUnsealed == nil || meta.DataSealed == nil || meta.DataCache == nil:
			return nil, errors.New("expected the commitments and every Data location to be set")
		}
		if err := checkPieces(meta.Pieces); err != nil {
			return nil, err
		}
		s := &Sector{Meta: meta, State: lotus.ReceiveSector, Offers: 1, stop: func() {}}
		l.sectors[meta.Sector.Number] = s
		if l.handle(s); l.settings.LosesReply {
			l.settings.LosesReply = false
			return s, api.ErrUnreachable
		}
		return s, nil
	})
	return err
}

func checkPieces(pieces []lotus.Piece) error {
	var offset abi.PaddedPieceSize
	for i, p := range pieces {
		switch deal := p.DealInfo; {
		case offset%p.Piece.Size != 0:
			return fmt.Errorf("piece %d is not aligned", i)
		case deal == nil && p.Piece.PieceCID != zerocomm.ZeroPieceCommitment(p.Piece.Size.Unpadded()):
			return fmt.Errorf("piece %d had non-zero PieceCID", i)
		case deal != nil && ((deal.PieceActivationManifest != nil) == (deal.PublishCid != nil && deal.DealID != 0 && deal.DealProposal != nil) ||
			deal.DealSchedule.StartEpoch <= 0 || deal.DealSchedule.EndEpoch <= deal.DealSchedule.StartEpoch):
			return fmt.Errorf("piece %d deal info invalid", i)
		}
		offset += p.Piece.Size
	}
	return nil
}

func (m miner) SectorsStatus(_ context.Context, number abi.SectorNumber, _ bool) (lotus.SectorInfo, error) {
	return locked(m, func(l *Lotus) (lotus.SectorInfo, error) {
		s := l.sectors[number]
		if s == nil {
			return lotus.SectorInfo{}, fmt.Errorf("No state for /%d: datastore: key not found", number) //nolint:staticcheck // Lotus's words
		}
		return lotus.SectorInfo{
			State: s.State, CommR: s.Meta.CommR, Proof: s.Proof, Log: []lotus.Event{{Kind: "event", Trace: s.Failure}},
			SealProof: s.Meta.Type, CommD: s.Meta.CommD, Pieces: s.Meta.Pieces,
			Ticket: lotus.Randomness{Value: s.Meta.TicketValue}, Seed: lotus.Randomness{Value: s.Seed},
		}, nil
	})
}

func (m miner) SectorPreCommitPending(context.Context) ([]abi.SectorID, error) {
	return m.batch(lotus.SubmitPreCommitBatch)
}

func (m miner) SectorCommitPending(context.Context) ([]abi.SectorID, error) {
	return m.batch(lotus.SubmitCommitAggregate)
}

func (m miner) batch(state lotus.State) ([]abi.SectorID, error) {
	return locked(m, func(l *Lotus) (batch []abi.SectorID, _ error) {
		for _, s := range l.sectors {
			if s.State == state && !s.abandoned {
				batch = append(batch, s.Meta.Sector)
			}
		}
		return batch, nil
	})
}

func (m miner) StorageBestAlloc(_ context.Context, files storiface.SectorFileType, size abi.SectorSize, kind storiface.PathType, _ abi.ActorID) ([]storiface.StorageInfo, error) {
	return locked(m, func(l *Lotus) ([]storiface.StorageInfo, error) {
		if l.settings.Room < files.Space(size, kind) {
			return nil, errors.New("no good path found")
		}
		return []storiface.StorageInfo{{PathConfig: storiface.PathConfig{ID: "long-term", CanStore: true}}}, nil
	})
}

func (m miner) StorageStat(context.Context, storiface.PathID) (storiface.FsStat, error) {
	return locked(m, func(l *Lotus) (storiface.FsStat, error) { return storiface.FsStat{Available: l.settings.Room}, nil })
}
