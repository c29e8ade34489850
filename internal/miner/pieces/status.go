package pieces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
)

func (c *Catalog) publish() {
	c.summary.Store(&api.PieceSummary{States: maps.Clone(c.counts), WaitingBytes: c.waitingBytes, DealsAtRisk: c.atRisk, HeldUp: c.heldUp})
}

func (c *Catalog) countAtRisk() (count int) {
	rules, height := c.rules()
	for _, p := range c.waiting {
		if isAtRisk(p.Terms, nil, rules, height) {
			count++
		}
	}
	for number, members := range c.sealing {
		view, removed := c.sectors.View(number)
		for _, m := range members {
			if removed == nil && isAtRisk(m.terms, view, rules, height) {
				count++
			}
		}
	}
	return count
}

// isAtRisk is for a piece that is not on chain yet. view is nil if it has no sector.
func isAtRisk(terms packing.Terms, view *sector.View, rules packing.Rules, height abi.ChainEpoch) bool {
	isStopped := view != nil && (view.Error != "" || (view.Activity != nil && view.Activity.Stuck != ""))
	return terms.Deadline > 0 && (isStopped || (height > 0 && rules.IsUrgent(terms, height)))
}

// stateOf goes by the piece's sector, which may be a pass ahead of the catalog. view is nil if it is in none.
func (c *Catalog) stateOf(p db.Piece) (_ api.PieceState, view *sector.View) {
	if p.State != api.PieceSealing && p.State != api.PieceSealed {
		return p.State, nil
	}
	switch view, absent := c.sectors.View(p.Sector); {
	case p.State == api.PieceSealed && c.sectors.IsRemoved(p.Sector):
		return api.PieceRemoved, nil
	case absent != nil:
		return p.State, nil
	default:
		return stateIn(view), view
	}
}

func stateIn(view *sector.View) api.PieceState {
	if view.IsStored() {
		return api.PieceSealed
	}
	return api.PieceSealing
}

func (c *Catalog) describe(p db.Piece) api.PieceInfo {
	state, view := c.stateOf(p)
	info := api.PieceInfo{
		ID: api.PieceID(p.ID), Name: p.Name, PieceCID: p.CID, Size: p.Length, PaddedSize: p.Size, Added: p.Added,
		URL: source.Redact(p.URL), Upload: p.Upload, UploadPath: p.UploadPath, State: state, Reason: p.Reason,
	}
	switch {
	case view != nil:
		info.PieceCID = cidIn(view, &p)
		addSector(&info, view)
		if _, dissolving := c.dissolving.Load(view.Number); dissolving || isSpoiled(view) {
			info.SectorState = api.StateAddPiece // it is about to be removed, and nobody has to act
		}
	case state == api.PieceRemoved:
		info.Reason = cmp.Or(p.Reason, fmt.Sprintf("its sector %d was removed", p.Sector))
	case state == api.PieceChecking:
		info.Reason = cmp.Or(p.Reason, "its URL is being asked for its length")
	case state == api.PieceWaiting:
		info.Reason = c.whyWaiting(p)
	}
	if d := p.Deal; d != (packing.Deal{}) {
		rules, height := c.rules()
		isOpen := state == api.PieceChecking || state == api.PieceWaiting || state == api.PieceSealing
		info.Deal = &api.PieceDeal{
			Client: d.Client, Allocation: d.Allocation, Deal: d.ID, Deadline: d.Deadline, EndEpoch: d.End, Duration: d.Duration,
			AtRisk: isOpen && isAtRisk(d.Terms, view, rules, height), Missed: p.Missed,
		}
	}
	return info
}

func addSector(info *api.PieceInfo, view *sector.View) {
	info.Sector, info.SectorState, info.Reason = new(view.Number), api.SectorState(view.State()), view.Error
}

func (c *Catalog) whyWaiting(p db.Piece) string {
	if heldUp := c.Summary().HeldUp; heldUp != "" {
		return "no sector can start: " + heldUp
	}
	if p.Hurry || time.Since(p.Added) >= c.Wait {
		return "its sector is about to start"
	}
	latest := p.Added.Add(c.Wait).Format("Jan 2 15:04 MST")
	return "its sector starts once it is full, by " + latest + " at the latest, or on `miner pieces flush`"
}

// filesOf describes the files that `sectors seal` or `sectors update` has put into a sector.
func filesOf(view *sector.View) (files []api.PieceInfo) {
	for _, p := range view.DataPieces() {
		if p.Entry != 0 {
			continue
		}
		info := api.PieceInfo{Name: p.Name, Size: p.Length, PaddedSize: p.Size, State: stateIn(view)}
		if view.Update != nil && !view.IsUpdated() {
			info.State = api.PieceSealing
		}
		if p.CID.Defined() {
			info.PieceCID = p.CID.String()
		}
		addSector(&info, view)
		files = append(files, info)
	}
	return files
}

// ErrNoPiece is matched by the error for a piece that the miner has never had.
var ErrNoPiece = errors.New("there is no piece")

func (c *Catalog) find(ctx context.Context, cidOrID string) (entries []db.Piece, files []api.PieceInfo, err error) {
	if id, notANumber := strconv.ParseInt(units.Trim(cidOrID), 10, 64); notANumber == nil {
		entries, err = c.read(ctx, db.PieceFilter{IDs: []int64{id}})
	} else {
		wanted, malformed := piece.ParseCID(cidOrID)
		if malformed != nil {
			return nil, nil, malformed
		}
		entries, files, err = c.findByCID(ctx, wanted)
	}
	if err == nil && len(entries)+len(files) == 0 {
		err = fmt.Errorf("%w %s", ErrNoPiece, units.Trim(cidOrID))
	}
	return entries, files, err
}

// findByCID asks the sectors too, which learn a fetched piece's CID before the catalog does.
func (c *Catalog) findByCID(ctx context.Context, wanted cid.Cid) (entries []db.Piece, files []api.PieceInfo, err error) {
	entries, err = c.read(ctx, db.PieceFilter{CIDs: []string{wanted.String()}, Limit: batch})
	for _, view := range c.sectors.Holding(wanted) {
		files = append(files, slices.DeleteFunc(filesOf(view), func(file api.PieceInfo) bool { return file.PieceCID != wanted.String() })...)
		for _, placed := range view.Pieces {
			if err == nil && placed.Entry != 0 && placed.CID == wanted && !slices.ContainsFunc(entries, func(p db.Piece) bool { return p.ID == placed.Entry }) {
				var entry db.Piece
				entry, err = c.entry(ctx, placed.Entry)
				entries = append(entries, entry)
			}
		}
	}
	return entries, files, err
}

// Find also says what their sectors wait for.
func (c *Catalog) Find(ctx context.Context, cidOrID string) (found []api.PieceInfo, err error) {
	entries, files, err := c.find(ctx, cidOrID)
	for _, p := range entries {
		found = append(found, c.describe(p))
	}
	found = append(found, files...)
	for i, info := range found {
		if info.State == api.PieceSealing && info.Sector != nil {
			wait, _ := c.sectors.Why(ctx, *info.Sector) // it may just have been removed
			found[i].Reason = wait.Summary
		}
	}
	return found, err
}

// OpenWaiting opens the upload of a piece that has no sector yet. It gives neither a file nor an error for one that has yet to be fetched.
func (c *Catalog) OpenWaiting(ctx context.Context, wanted cid.Cid) (file *os.File, length int64, err error) {
	entries, err := c.read(ctx, db.PieceFilter{CIDs: []string{wanted.String()}, Limit: batch})
	if entries = slices.DeleteFunc(entries, func(p db.Piece) bool { return !c.isUnderWay(p) }); len(entries) == 0 {
		return nil, 0, cmp.Or(err, fmt.Errorf("%w %s", ErrNoPiece, wanted))
	}
	for _, p := range entries {
		if p.URL == "" && p.Upload != "" {
			file, err = c.OpenUpload(ctx, p.ID)
			return file, p.Length, err
		}
	}
	return nil, 0, nil
}
