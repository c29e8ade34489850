package pieces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
		added, _, err = c.admit(ctx, drafts)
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
	known, err := c.findTwins(ctx, drafts)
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
		case draft.CID != "" && draft.CID != twin.CID:
			problems[i] = fmt.Errorf("%s is for the piece %s, not %s", twin.DealKey, twin.CID, draft.CID)
		default:
			draft.ID, draft.Deal, draft.CID, draft.Size = twin.ID, twin.Deal, twin.CID, twin.Size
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

func (t twins) of(draft db.Piece) *db.Piece { return t[keyOf(draft)] }

func (t twins) add(p *db.Piece) {
	if t[keyOf(*p)] = p; p.DealKey == "" && p.Origin != "" {
		t[p.Origin] = p
	}
}

func (c *Catalog) findTwins(ctx context.Context, drafts []db.Piece) (twins, error) {
	var byDeal, byCID, byOrigin db.PieceFilter
	for _, p := range drafts {
		switch {
		case p.DealKey != "":
			byDeal.DealKeys = append(byDeal.DealKeys, p.DealKey)
		case p.CID != "":
			byCID.CIDs = append(byCID.CIDs, p.CID)
		case p.Origin != "":
			byOrigin.Origins = append(byOrigin.Origins, p.Origin)
		}
	}
	known := twins{}
	for _, filter := range []db.PieceFilter{byDeal, byCID, byOrigin} {
		if len(filter.DealKeys)+len(filter.CIDs)+len(filter.Origins) == 0 {
			continue
		}
		found, err := c.Store.Pieces(ctx, filter)
		if err != nil {
			return nil, err
		}
		// Two URLs can turn out to have one CID. The piece that is under way is then the one that counts.
		for _, underWay := range []bool{false, true} {
			for i := range found {
				if c.isUnderWay(found[i]) == underWay {
					known.add(&found[i])
				}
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

// admit stores the drafts that are new, and has the others take the place of their twins if those have stopped.
// It also returns the twins that were replaced.
func (c *Catalog) admit(ctx context.Context, drafts []db.Piece) (added []api.AddedPiece, before []db.Piece, err error) {
	known, err := c.findTwins(ctx, drafts)
	if err != nil {
		return nil, nil, err
	}
	var after []db.Piece
	lastID, isSaved := c.lastID, map[int64]bool{}
	for _, p := range drafts {
		twin := known.of(p)
		isKnown := twin != nil && (isSaved[twin.ID] || c.isUnderWay(*twin))
		switch {
		case twin == nil:
			lastID++
			p.ID = lastID
			enqueue(&p)
		case !isKnown:
			p.ID, p.UploadPath, p.Upload = twin.ID, cmp.Or(p.UploadPath, twin.UploadPath), cmp.Or(p.Upload, twin.Upload)
			enqueue(&p)
		case !isSaved[twin.ID] && hasNewURL(*twin, p):
			url, headers := p.URL, p.Headers
			p = *twin
			p.URL, p.Headers = url, headers
		default:
			added = append(added, api.AddedPiece{ID: api.PieceID(twin.ID), PieceCID: twin.CID, Name: twin.Name, Known: true})
			continue
		}
		if twin != nil {
			before = append(before, *twin)
		}
		after, isSaved[p.ID] = append(after, p), true
		known.add(&p)
		added = append(added, api.AddedPiece{ID: api.PieceID(p.ID), PieceCID: p.CID, Name: p.Name, Known: isKnown})
	}
	return added, before, c.save(ctx, before, after)
}

// hasNewURL lets a list with fresh signatures mend the pieces that may yet be fetched.
func hasNewURL(stored, draft db.Piece) bool {
	return stored.URL != "" && draft.URL != "" && stored.State != api.PieceSealed && (stored.URL != draft.URL || !slices.Equal(stored.Headers, draft.Headers))
}

// enqueue has a piece begin its wait.
func enqueue(p *db.Piece) {
	p.State, p.Reason, p.Hurry, p.Added = api.PieceChecking, "", false, time.Now()
	if p.Length > 0 {
		p.State, p.Size = api.PieceWaiting, cmp.Or(p.Size, piece.SizeFor(p.Length))
	}
}
