package pieces

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

const (
	probeTimeout = 30 * time.Second
	// probeInterval is how often a URL that has not answered is asked again.
	probeInterval = 10 * time.Second
)

// keepProbing asks URLs for the lengths that their lists left out, since packing needs them.
func (c *Catalog) keepProbing() {
	for ctx := c.lifetime; ctx.Err() == nil; {
		c.toProbe.Take()
		err := c.eachPage(ctx, db.PieceFilter{State: api.PieceChecking}, func(page []db.Piece) error { return c.probe(ctx, page) })
		if err != nil && ctx.Err() == nil {
			log.Warnw("the lengths of pieces are not known yet", "error", err)
		}
		select {
		case <-c.toProbe.Ready():
		case <-time.After(min(probeInterval, c.SourceTimeout)):
		case <-ctx.Done():
		}
	}
}

// probe stores each answer as it comes, so that a server that is silent holds up only its own pieces.
func (c *Catalog) probe(ctx context.Context, pieces []db.Piece) error {
	var group errgroup.Group
	group.SetLimit(parallelQuestions)
	for _, asked := range pieces {
		group.Go(func() error {
			limited, cancel := context.WithTimeout(ctx, min(probeTimeout, c.SourceTimeout))
			defer cancel()
			length, failure := source.Length(limited, c.sourceOf(asked))
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return c.inTurn(ctx, func(ctx context.Context) error {
				return c.edit(ctx, []int64{asked.ID}, func(p *db.Piece) {
					if p.State == api.PieceChecking && hasSameSource(*p, asked) {
						c.takeLength(p, length, failure)
					}
				})
			})
		})
	}
	return group.Wait()
}

func (c *Catalog) takeLength(p *db.Piece, length int64, failure error) {
	measured := *p
	measured.Length = length
	switch unfit := c.checkSizes(measured); {
	case source.IsLasting(failure), failure != nil && p.Reason != "" && time.Since(p.Added) >= c.SourceTimeout:
		markRejected(p, "asking for its length: "+failure.Error())
	case failure != nil:
		p.Reason = fmt.Sprint("its URL has not told its length yet: ", failure)
	case unfit != nil:
		markRejected(p, unfit.Error())
	default:
		p.State, p.Reason, p.Length, p.Size = api.PieceWaiting, "", length, max(p.Size, piece.SizeFor(length))
	}
}
