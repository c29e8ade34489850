package pieces

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

// repair gives a piece that is under way the source, the size and the CID of a draft, as far as those can still change.
// The note tells the operator what was ignored or replaced. A fresh signature or token is routine, and gets none.
func (c *Catalog) repair(stored, draft db.Piece) (_ db.Piece, note string) {
	state, _ := c.stateOf(stored)
	hasSector := state == api.PieceSealing || state == api.PieceSealed
	switch {
	case draft.URL == "" && (state == api.PieceSealed || (isResized(stored, draft) && (hasSector || stored.URL == ""))):
		return stored, "" // Upload refuses a file of another length
	case draft.URL == "":
		return takeUpload(stored, draft)
	case stored.URL == "" && state != api.PieceSealed:
		return stored, fmt.Sprintf("its URL is ignored, since piece %d was uploaded: to repair that, add the file again", stored.ID)
	case hasSector && isResized(stored, draft):
		return stored, fmt.Sprintf("its size is ignored, and its URL, since piece %d is in sector %d with %s", stored.ID, stored.Sector, sizesOf(stored))
	case state == api.PieceSealed && hasMoved(stored, draft):
		return stored, fmt.Sprintf("its URL is not fetched, since piece %d is sealed with that CID", stored.ID)
	case state == api.PieceSealed:
		return stored, ""
	case hasSector && stored.CID != draft.CID && draft.CID != "":
		note = fmt.Sprintf("its CID is ignored, since piece %d is in sector %d already: compare it once the piece is fetched", stored.ID, stored.Sector)
	case isResized(stored, draft):
		note = fmt.Sprintf("piece %d has this size in place of %s", stored.ID, sizesOf(stored))
	case hasMoved(stored, draft):
		note = fmt.Sprintf("piece %d is fetched from this URL in place of %s", stored.ID, source.Redact(stored.URL))
	}
	p := stored
	p.URL, p.Headers, p.Origin = draft.URL, draft.Headers, draft.Origin
	if hasSector {
		return p, note
	}
	p.CID = cmp.Or(p.CID, draft.CID)
	switch {
	case isResized(stored, draft) || hasMoved(stored, draft):
		resize(&p, draft)
	case p.State == api.PieceChecking && (draft.Length != 0 || !hasSameSource(stored, draft)):
		draft.Size = cmp.Or(draft.Size, p.Size)
		enqueue(&p) // the time that a URL has for its answer starts again
		p.Hurry = stored.Hurry
		resize(&p, draft)
	}
	return p, note
}

// takeUpload trusts the draft, whose bytes have just given the piece's CID.
func takeUpload(stored, draft db.Piece) (p db.Piece, note string) {
	p = stored
	p.URL, p.Headers, p.UploadPath, p.Upload, p.Origin = "", nil, draft.UploadPath, draft.Upload, cmp.Or(p.Origin, draft.Origin)
	if p.State != api.PieceSealing {
		resize(&p, draft)
	}
	if stored.URL != "" {
		note = fmt.Sprintf("piece %d is read from this file in place of %s", p.ID, source.Redact(stored.URL))
	}
	return p, note
}

// resize is for a piece without a sector, which keeps its place in the queue. Without a length, its URL is asked for that.
func resize(p *db.Piece, draft db.Piece) {
	p.State, p.Reason, p.Length, p.Size = api.PieceChecking, "", draft.Length, draft.Size
	if p.Length > 0 {
		p.State, p.Size = api.PieceWaiting, max(p.Size, piece.SizeFor(p.Length))
	}
}

// isResized counts only the sizes that both know.
func isResized(stored, draft db.Piece) bool {
	return (stored.Length != 0 && draft.Length != 0 && stored.Length != draft.Length) || (stored.Size != 0 && draft.Size != 0 && stored.Size != draft.Size)
}

func sizesOf(p db.Piece) string { return fmt.Sprintf("%d bytes (%d padded)", p.Length, p.Size) }

// hasMoved reports whether the draft's URL differs by more than its signature.
func hasMoved(stored, draft db.Piece) bool {
	return source.Redact(stored.URL) != source.Redact(draft.URL)
}

func hasSameSource(a, b db.Piece) bool { return a.URL == b.URL && slices.Equal(a.Headers, b.Headers) }

// noteOnRepeat is for a draft that names the same piece as an earlier one of its batch, which stands.
func noteOnRepeat(stored, draft db.Piece) string {
	if hasSameSource(stored, draft) && !isResized(stored, draft) && (draft.CID == "" || draft.CID == stored.CID) {
		return ""
	}
	return fmt.Sprintf("it is ignored, since it differs from an earlier source with the same deal, CID or URL, which is piece %d", stored.ID)
}

// notesOnTerms says so if a request asks for more than its known piece has. Terms are checked once, so they do not change.
func notesOnTerms(stored db.Piece, r api.PieceRequest) []string {
	has := stored.Deal
	if r.Duration <= has.Duration && r.EndEpoch <= has.End && (r.StartEpoch == 0 || (has.Deadline != 0 && has.Deadline <= r.StartEpoch)) {
		return nil
	}
	return []string{fmt.Sprintf("its terms are ignored, since piece %d has its own: to change them, remove that piece first", stored.ID)}
}
