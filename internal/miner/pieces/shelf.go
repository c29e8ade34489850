// Package pieces is the miner's catalog of the data that it has taken in. It checks each piece and its deal,
// keeps it until decide/packing has a sector for it, and follows that sector to its end.
//
// The database has every piece. Memory has only what packing needs, and only of the pieces that are not sealed yet.
// A sector's record names its pieces, and has the last word on where one is.
package pieces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// The defaults of Settings.
const (
	DefaultWait          = 6 * time.Hour
	DefaultSealTime      = 6 * time.Hour
	DefaultSourceTimeout = 5 * time.Minute
)

// leastToProve is the time from a hand-over to its proof on chain if nothing waits: the seed's delay, and two messages.
const leastToProve abi.ChainEpoch = 170

// Settings are the operator's.
type Settings struct {
	// Wait is how long a piece waits for others to fill its sector.
	Wait time.Duration
	// SealTime is how long a sector takes from its start to its proof on chain.
	SealTime time.Duration
	// SourceTimeout is how long a URL may give nothing.
	SourceTimeout time.Duration
	// Path, unless empty, is the ID or the directory of the one path that takes uploads.
	Path string
}

// Store keeps the catalog.
type Store interface {
	Pieces(context.Context, db.PieceFilter) ([]db.Piece, error)
	CountPieces(context.Context) ([]db.PieceCount, error)
	SavePieces(context.Context, []db.Piece) error
	HurryPieces(context.Context) error
	SetMissed(ctx context.Context, id int64, reason string) error
}

// Paths keeps the uploads.
type Paths interface {
	NewUpload(only string, bytes int64, sectorSize abi.SectorSize) (*paths.Upload, error)
	OpenUpload(id storiface.PathID, name string) (*os.File, error)
	RemoveUpload(id storiface.PathID, name string) error
}

// Chain knows the deals.
type Chain interface {
	Health() lotus.Health
	ClientID(ctx context.Context, address string) (abi.ActorID, error)
	LookUp(context.Context, packing.Deal) (lotus.Agreement, error)
}

// A Shelf gives a sector what it needs of its pieces: their bytes and their deals.
type Shelf struct {
	Settings
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	Store      Store
	Paths      Paths
	// Chain is nil for a miner that has none.
	Chain Chain

	// The catalog keeps these up to date.
	summary     atomic.Pointer[api.PieceSummary]
	uploadsWait atomic.Pointer[string]
}

// Summary does not wait for anything.
func (s *Shelf) Summary() api.PieceSummary {
	summary := *cmp.Or(s.summary.Load(), &api.PieceSummary{HeldUp: "the pieces are being loaded"})
	if reason := s.uploadsWait.Load(); reason != nil {
		summary.UploadsWait = *reason
	}
	return summary
}

func (s *Shelf) entry(ctx context.Context, id int64) (db.Piece, error) {
	found, err := s.Store.Pieces(ctx, db.PieceFilter{IDs: []int64{id}})
	if len(found) == 0 {
		return db.Piece{}, cmp.Or(err, fmt.Errorf("there is no piece %d", id))
	}
	return found[0], nil
}

// Source has no URL for a piece that was uploaded.
func (s *Shelf) Source(ctx context.Context, id int64) (storiface.PieceSource, error) {
	p, err := s.entry(ctx, id)
	return s.sourceOf(p), err
}

func (s *Shelf) sourceOf(p db.Piece) storiface.PieceSource {
	return storiface.PieceSource{URL: p.URL, Headers: p.Headers, Length: p.Length, Checked: p.CID != "", Patience: s.SourceTimeout}
}

// OpenUpload opens the miner's copy of a piece. It tells a file that is gone from a path that is away.
func (s *Shelf) OpenUpload(ctx context.Context, id int64) (*os.File, error) {
	p, err := s.entry(ctx, id)
	if err != nil {
		return nil, err
	}
	if p.URL != "" || p.Upload == "" {
		return nil, errors.New("the miner keeps no copy of it")
	}
	file, err := s.Paths.OpenUpload(p.UploadPath, p.Upload)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if now, _ := s.entry(ctx, id); now.Upload != "" && now.Upload != p.Upload {
			return s.OpenUpload(ctx, id) // it has just been uploaded again
		}
		return nil, sector.PieceError{Entry: id, Err: fmt.Errorf("its upload is gone: %w", err)}
	case err != nil:
		return nil, sector.Mark(err, sector.ErrNoAnswer)
	}
	return file, nil
}

// Deals describes a sector's pieces to lotus-miner, with nil for each filler. A piece whose deal has lapsed
// since its sector started goes as a direct piece, since lotus-miner would otherwise drop its neighbours with it.
func (s *Shelf) Deals(ctx context.Context, pieces []sector.Piece) ([]*lotus.DealInfo, error) {
	height := s.Chain.Health().Height
	agreements := make([]lotus.Agreement, len(pieces))
	var end abi.ChainEpoch
	for i, p := range pieces {
		if p.Length == 0 {
			continue
		}
		var err error
		if agreements[i], err = s.agreementFor(ctx, p, height); err != nil {
			return nil, err
		}
		earliest, _ := agreements[i].Ends(height)
		end = max(end, earliest)
	}
	infos := make([]*lotus.DealInfo, len(pieces))
	for i, p := range pieces {
		if p.Length > 0 {
			infos[i] = agreements[i].Info(height, end)
		}
	}
	return infos, nil
}

func (s *Shelf) agreementFor(ctx context.Context, p sector.Piece, height abi.ChainEpoch) (lotus.Agreement, error) {
	direct := lotus.Agreement{Piece: abi.PieceInfo{Size: p.Size, PieceCID: p.CID}}
	if p.Entry == 0 {
		direct.Duration = packing.DefaultTerm
		return direct, nil
	}
	entry, err := s.entry(ctx, p.Entry)
	if err != nil || entry.DealKey == "" {
		direct.Terms = entry.Deal.Terms
		return direct, err
	}
	agreement, err := s.confirm(ctx, entry, height, leastToProve)
	var missed string
	if lotus.IsRefusal(err) {
		agreement, missed, err = direct, err.Error(), nil
		log.Warnw("a piece goes on chain without its deal", "piece", entry.ID, "reason", missed)
	}
	if err == nil && missed != entry.Missed {
		err = s.Store.SetMissed(ctx, entry.ID, missed)
	}
	return agreement, err
}

// confirm asks the chain whether a piece's deal still stands, for a sector that needs some more epochs to be proved.
func (s *Shelf) confirm(ctx context.Context, p db.Piece, height, needs abi.ChainEpoch) (lotus.Agreement, error) {
	agreement, err := s.Chain.LookUp(ctx, p.Deal)
	switch {
	case err != nil:
		return agreement, err
	case agreement.Piece.PieceCID.String() != p.CID || agreement.Piece.Size != p.Size:
		return agreement, lotus.Refuse("%s is now for another piece, %s", p.DealKey, agreement.Piece.PieceCID)
	}
	// The list's start epoch is only a wish, so it alone does not cost the deal.
	if err := agreement.Check(height, needs); err != nil {
		return agreement, lotus.Refuse("%s cannot be met: %w", p.DealKey, err)
	}
	agreement.Terms = p.Deal.Terms
	return agreement, nil
}
