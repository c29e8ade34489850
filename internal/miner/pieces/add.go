package pieces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

// Check fails for the first request that would be refused.
func (c *Catalog) Check(ctx context.Context, requests []api.PieceRequest) error {
	_, _, err := c.prepare(ctx, requests)
	return err
}

// Add records pieces that have URLs, all of them or none.
func (c *Catalog) Add(ctx context.Context, requests []api.PieceRequest) (added []api.AddedPiece, err error) {
	if i := slices.IndexFunc(requests, func(r api.PieceRequest) bool { return r.URL == "" }); i >= 0 {
		return nil, labelled(requests[i], errors.New("it has no URL"))
	}
	drafts, _, err := c.prepare(ctx, requests)
	if err != nil {
		return nil, err
	}
	err = c.inTurn(ctx, func(ctx context.Context) error {
		added, _, err = c.admit(ctx, requests, drafts)
		return err
	})
	return added, err
}

func labelled(r api.PieceRequest, err error) error {
	if label := cmp.Or(r.Label, r.Name); err != nil && label != "" {
		return fmt.Errorf("%.200s: %w", label, err)
	}
	return err
}

// prepare checks requests, and gives the pieces that they ask for. One that is under way already gets that piece's ID
// and deal, and is not checked against the chain, where its allocation may have been claimed by now.
func (c *Catalog) prepare(ctx context.Context, requests []api.PieceRequest) ([]db.Piece, twins, error) {
	if len(requests) > batch {
		return nil, nil, fmt.Errorf("%d pieces are more than the %d that one call takes", len(requests), batch)
	}
	drafts, problems := make([]db.Piece, len(requests)), make([]error, len(requests))
	for i, r := range requests {
		drafts[i], problems[i] = c.draftOf(r)
	}
	known, err := c.findTwins(ctx, c.read, drafts)
	if err != nil {
		return nil, nil, err
	}
	var group errgroup.Group
	group.SetLimit(parallelQuestions)
	for i := range drafts {
		switch draft, twin := &drafts[i], known.of(drafts[i]); {
		case problems[i] != nil:
		case twin == nil || !c.isUnderWay(*twin):
			group.Go(func() error { problems[i] = c.consultChain(ctx, draft, requests[i].Client); return nil })
		case draft.CID != "" && twin.CID != "" && draft.CID != twin.CID:
			problems[i] = fmt.Errorf("%s is for the piece %s, not %s", twin.DealKey, twin.CID, draft.CID)
		default:
			draft.ID, draft.Deal, draft.CID = twin.ID, twin.Deal, cmp.Or(draft.CID, twin.CID)
			if draft.DealKey != "" {
				draft.Size = twin.Size
				problems[i] = c.checkSizes(*draft)
			}
		}
	}
	_ = group.Wait() // problems has the errors, in the order of the requests
	for i, problem := range problems {
		if problem != nil {
			return nil, nil, labelled(requests[i], problem)
		}
	}
	return drafts, known, nil
}

// twins has pieces by each of the keys under which a request can name them.
type twins map[string]*db.Piece

// keyOf is what makes two pieces the same: their deal, or without one their CID, or without that where they came from.
func keyOf(p db.Piece) string { return cmp.Or(p.DealKey, p.CID, p.Origin) }

// of also knows a URL again that was first added without its CID.
func (t twins) of(draft db.Piece) *db.Piece {
	twin := t[keyOf(draft)]
	if unfetched := t[draft.Origin]; twin == nil && draft.DealKey == "" && unfetched != nil && unfetched.CID == "" {
		return unfetched
	}
	return twin
}

func (t twins) add(p *db.Piece) {
	if t[keyOf(*p)] = p; p.DealKey == "" && p.Origin != "" {
		t[p.Origin] = p
	}
}

func (c *Catalog) findTwins(ctx context.Context, read pieceReader, drafts []db.Piece) (twins, error) {
	var byDeal, byCID, byOrigin db.PieceFilter
	for _, p := range drafts {
		switch {
		case p.DealKey != "":
			byDeal.DealKeys = append(byDeal.DealKeys, p.DealKey)
			continue
		case p.CID != "":
			byCID.CIDs = append(byCID.CIDs, p.CID)
		}
		if p.Origin != "" {
			byOrigin.Origins = append(byOrigin.Origins, p.Origin)
		}
	}
	var found []db.Piece
	for _, filter := range []db.PieceFilter{byDeal, byCID, byOrigin} {
		if len(filter.DealKeys)+len(filter.CIDs)+len(filter.Origins) == 0 {
			continue
		}
		some, err := read(ctx, filter)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	// Two URLs can turn out to have one CID. The piece that is under way is then the one that counts.
	known := twins{}
	for _, underWay := range []bool{false, true} {
		for i := range found {
			if c.isUnderWay(found[i]) == underWay {
				known.add(&found[i])
			}
		}
	}
	return known, nil
}

// isUnderWay is false for a piece that was rejected or removed, also with its sector.
func (c *Catalog) isUnderWay(p db.Piece) bool {
	state, _ := c.stateOf(p)
	return state != api.PieceRejected && state != api.PieceRemoved
}

// admit stores the drafts that are new. Each of the others takes the place of its twin if that
// has stopped, and else repairs it. admit also returns the twins that have changed, as they were.
func (c *Catalog) admit(ctx context.Context, requests []api.PieceRequest, drafts []db.Piece) (added []api.AddedPiece, before []db.Piece, err error) {
	known, err := c.findTwins(ctx, c.readInTurn, drafts)
	if err != nil {
		return nil, nil, err
	}
	var after []db.Piece
	lastID, inBatch := c.lastID, map[int64]*db.Piece{}
	for i, p := range drafts {
		var note string
		twin := known.of(p)
		if twin != nil {
			twin = cmp.Or(inBatch[twin.ID], twin)
		}
		isKnown := twin != nil && (inBatch[twin.ID] != nil || c.isUnderWay(*twin))
		switch {
		case twin == nil:
			lastID++
			p.ID = lastID
			enqueue(&p)
		case !isKnown:
			p.ID, p.Sector = twin.ID, twin.Sector
			p.UploadPath, p.Upload = cmp.Or(p.UploadPath, twin.UploadPath), cmp.Or(p.Upload, twin.Upload)
			enqueue(&p)
		case inBatch[twin.ID] != nil:
			p, note = *twin, noteOnRepeat(*twin, p)
		default:
			p, note = c.repair(*twin, p)
		}
		if twin == nil {
			after = append(after, p)
		} else if !reflect.DeepEqual(*twin, p) {
			before, after = append(before, *twin), append(after, p)
		}
		inBatch[p.ID] = &p
		known.add(&p)
		answer := api.AddedPiece{ID: api.PieceID(p.ID), PieceCID: p.CID, Name: p.Name}
		if isKnown {
			answer = knownPiece(p, requests[i])
		}
		if note != "" {
			answer.Notes = append(answer.Notes, note)
		}
		added = append(added, answer)
	}
	return added, before, c.save(ctx, before, after)
}

func knownPiece(p db.Piece, r api.PieceRequest) api.AddedPiece {
	return api.AddedPiece{ID: api.PieceID(p.ID), PieceCID: p.CID, Name: p.Name, Known: true, Notes: notesOnTerms(p, r)}
}

// enqueue has a piece begin its wait.
func enqueue(p *db.Piece) {
	p.State, p.Reason, p.Hurry, p.Added = api.PieceChecking, "", false, time.Now()
	if p.Length > 0 {
		p.State, p.Size = api.PieceWaiting, cmp.Or(p.Size, piece.SizeFor(p.Length))
	}
}
