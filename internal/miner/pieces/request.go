package pieces

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	maxNameLength = 4096
	// maxEpoch is thousands of years away, and keeps sums of epochs from overflowing.
	maxEpoch abi.ChainEpoch = 1 << 40
)

// draftOf checks what can be checked without the chain, and gives the piece as it would be stored.
func (s *Shelf) draftOf(r api.PieceRequest) (p db.Piece, err error) {
	p = db.Piece{Name: r.Name, URL: r.URL, Headers: r.Headers, Length: r.Size, Size: r.PaddedSize}
	p.Deal = packing.Deal{Allocation: r.Allocation, ID: r.Deal, Terms: packing.Terms{Deadline: r.StartEpoch, End: r.EndEpoch, Duration: r.Duration}}
	p.DealKey = p.Deal.Key()
	if r.PieceCID != "" {
		parsed, err := piece.ParseCID(r.PieceCID)
		if err != nil {
			return p, err
		}
		p.CID = parsed.String()
	}
	switch {
	case r.URL != "":
		if err := source.Check(r.URL, r.Headers); err != nil {
			return p, err
		}
		address, _ := url.Parse(r.URL) // it has been checked
		p.Name, p.Origin = cmp.Or(p.Name, path.Base(address.Host+address.Path)), originOf(r.URL)
	case r.XXH128 != "":
		p.Origin = originOf(strings.ToLower(r.XXH128), r.Size, r.PaddedSize)
	}
	if len(p.Name) > maxNameLength {
		return p, fmt.Errorf("its name is longer than %d bytes", maxNameLength)
	}
	return p, cmp.Or(s.checkSizes(p), s.checkTerms(r))
}

func originOf(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:16])
}

func (s *Shelf) checkSizes(p db.Piece) error {
	whole := abi.PaddedPieceSize(s.SectorSize)
	switch {
	case p.Length < 0:
		return errors.New("its size is negative")
	case p.Length > int64(whole.Unpadded()):
		return fmt.Errorf("it is too large: it has %d bytes, and a %s sector holds %d", p.Length, s.SectorSize.ShortString(), whole.Unpadded())
	case p.Size == 0:
		return nil
	case p.Size.Validate() != nil:
		return fmt.Errorf("its piece size is %d, and must be a power of two from 128", p.Size)
	case p.Size > whole:
		return fmt.Errorf("it is too large: its piece size is %s, and the sectors have %s", units.Bytes(p.Size), units.Bytes(whole))
	case p.Length > int64(p.Size.Unpadded()):
		return fmt.Errorf("it has %d bytes, and a piece of %s holds %d", p.Length, units.Bytes(p.Size), p.Size.Unpadded())
	}
	return nil
}

func (s *Shelf) checkTerms(r api.PieceRequest) error {
	hasTerms := r.Allocation != 0 || r.Deal != 0 || r.StartEpoch != 0 || r.EndEpoch != 0 || r.Duration != 0
	switch {
	case s.Chain == nil && hasTerms:
		return errors.New("deals, epochs and terms need the chain, and " + sector.ErrNoChain.Error())
	case s.Chain == nil && s.SectorSize > sector.LargestForTests && !r.WithoutChain:
		return fmt.Errorf("%w, so a %s sector would be worthless on chain: give --without-chain to go on anyway", sector.ErrNoChain, s.SectorSize.ShortString())
	case min(r.StartEpoch, r.EndEpoch) < 0 || max(r.StartEpoch, r.EndEpoch) > maxEpoch:
		return fmt.Errorf("its epochs must be from 1 to %d", maxEpoch)
	case r.Duration != 0 && (r.Duration < packing.ShortestTerm || r.Duration > packing.LongestTerm):
		return fmt.Errorf("its duration is %d epochs, and must be from %d days (%d epochs) to %d days", r.Duration, packing.ShortestTerm/packing.Day, packing.ShortestTerm, packing.LongestTerm/packing.Day)
	case r.Allocation != 0 && r.Deal == 0 && r.Client == "":
		return fmt.Errorf("allocation %d needs its client's address", r.Allocation)
	}
	return nil
}

// consultChain completes a draft with what the chain knows of its deal, and refuses terms that cannot be met.
func (s *Shelf) consultChain(ctx context.Context, p *db.Piece, client string) error {
	if s.Chain == nil {
		return nil
	}
	wished := p.Deal.Terms
	if p.DealKey == "" && wished.End == 0 {
		p.Deal.Duration = cmp.Or(wished.Duration, packing.DefaultTerm)
	}
	if p.DealKey == "" && wished.Deadline == 0 && wished.End == 0 {
		return nil // nothing depends on the height, so the full node may be down
	}
	if err := s.Chain.Health().Node; err != nil {
		return fmt.Errorf("its terms cannot be checked, as %w", err)
	}
	if p.DealKey != "" {
		if err := s.takeDeal(ctx, p, client); err != nil {
			return err
		}
	}
	rules, height := s.rules()
	return p.Deal.Check(height, rules.SealTime)
}

func (s *Shelf) takeDeal(ctx context.Context, p *db.Piece, client string) (err error) {
	if client != "" {
		if p.Deal.Client, err = s.Chain.ClientID(ctx, client); err != nil {
			return err
		}
	}
	agreed, err := s.Chain.LookUp(ctx, p.Deal)
	switch {
	case err != nil:
		return err
	case client != "" && agreed.Client != p.Deal.Client:
		return fmt.Errorf("%s is with client f0%d, not %s", p.DealKey, agreed.Client, client)
	case p.CID != "" && p.CID != agreed.Piece.PieceCID.String():
		return fmt.Errorf("%s is for the piece %s, not %s", p.DealKey, agreed.Piece.PieceCID, p.CID)
	case p.Size != 0 && p.Size != agreed.Piece.Size:
		return fmt.Errorf("%s is for a piece of %s, not %s", p.DealKey, units.Bytes(agreed.Piece.Size), units.Bytes(p.Size))
	}
	wished := p.Deal.Terms
	p.Deal, p.CID, p.Size = agreed.Deal, agreed.Piece.PieceCID.String(), agreed.Piece.Size
	p.Deal.Terms = agreed.WithDeadline(wished.Deadline)
	p.Deal.End, p.Deal.Duration = max(agreed.End, wished.End), wished.Duration
	return s.checkSizes(*p)
}
