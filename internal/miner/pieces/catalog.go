package pieces

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/timing"
)

const (
	// passInterval is how often the catalog looks at its sectors and at the clock.
	passInterval = time.Second
	// batch is how many pieces are read or stored at once, so that no sector waits long for the database.
	batch = api.MaxPieceBatch
	// parallelQuestions is how many questions are put to the full node, or to web servers, at once.
	parallelQuestions = 16
)

// Sectors is the pipeline.
type Sectors interface {
	// SubmitPacked starts a sector for each draft, which has only its Pieces and its Priority.
	SubmitPacked(ctx context.Context, drafts []sector.Record) ([]abi.SectorNumber, error)
	// View fails for a sector that is unknown or was removed. Only IsRemoved tells the two apart.
	View(abi.SectorNumber) (*sector.View, error)
	IsRemoved(abi.SectorNumber) bool
	HasReplica(*sector.View) bool
	Views(from abi.SectorNumber) iter.Seq[*sector.View]
	ViewsBefore(abi.SectorNumber) iter.Seq[*sector.View]
	Holding(cid.Cid) []*sector.View
	Why(context.Context, abi.SectorNumber) (api.Wait, error)
	Stop(ctx context.Context, number abi.SectorNumber, reason string) error
	RemoveWith(context.Context, abi.SectorNumber, api.RemoveOptions) error
}

// A pass looks at every waiting piece. So the more there are, the rarer it is, and its share of a core stays small.
const (
	piecesPerInterval = 10_000
	longestPause      = 30 * time.Second
)

// A Catalog is safe for concurrent use.
type Catalog struct {
	*Shelf
	sectors    Sectors
	lifetime   context.Context
	goroutines sync.WaitGroup

	// toProbe and toTidy wake the goroutines that ask URLs for their lengths, and that delete uploads.
	toProbe, toTidy *mailbox.Box[struct{}]
	// dissolving has the numbers of the sectors that are being removed.
	dissolving sync.Map

	// Whoever changes a piece holds turn, which guards the rest. Readers ask the database, and take no turn.
	turn   *semaphore.Weighted
	loaded bool
	lastID int64
	counts map[api.PieceState]int
	// waiting is packed again once it has changed, or a piece is due.
	waiting map[int64]packing.Piece
	changed bool
	// flushedUnprobed has the pieces that were flushed before their URLs were first asked.
	flushedUnprobed map[int64]bool
	// requeued has the pieces that wait after they have had a sector, which may yet be restored.
	requeued map[int64]db.Piece
	// placed has the pieces that have a sector, until that is stored with them too.
	placed  map[int64]abi.SectorNumber
	sealing map[abi.SectorNumber]map[int64]member
	heldUp  string
	// waitingBytes follows waiting, and atRisk is as of the last pass.
	waitingBytes int64
	atRisk       int
}

// A member is a piece in a sector that is being sealed.
type member struct {
	terms  packing.Terms
	hasCID bool
}

// Start returns at once, and the catalog works until ctx ends.
func Start(ctx context.Context, shelf *Shelf, sectors Sectors) *Catalog {
	c := &Catalog{
		Shelf: shelf, sectors: sectors, lifetime: ctx,
		toProbe: mailbox.New[struct{}](), toTidy: mailbox.New[struct{}](), turn: semaphore.NewWeighted(1),
	}
	c.goroutines.Go(c.keepPacking)
	c.goroutines.Go(c.keepProbing)
	go c.keepTidying() // nobody waits for it, since a dead mount can hang it
	return c
}

// AwaitStop returns once the catalog has stopped.
func (c *Catalog) AwaitStop() { c.goroutines.Wait() }

func (c *Catalog) keepPacking() {
	var last string
	pause := passInterval
	for more := true; more; more = timing.Pause(c.lifetime, pause) {
		err := c.inTurn(c.lifetime, func(ctx context.Context) error {
			if err := c.followSectors(ctx); err != nil {
				return err
			}
			_, err := c.pack(ctx)
			c.atRisk = c.countAtRisk()
			pause = min(passInterval*time.Duration(1+len(c.waiting)/piecesPerInterval), longestPause)
			return err
		})
		if problem := sector.Describe(err); c.lifetime.Err() == nil && problem != last {
			if last = problem; err != nil {
				log.Warnw("pieces wait", "error", err)
			}
		}
	}
}

// inTurn makes a change. Once begun, that does not end with its caller, or memory and the database could differ.
func (c *Catalog) inTurn(ctx context.Context, change func(context.Context) error) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	if !c.loaded {
		if err := c.load(c.lifetime); err != nil {
			return err
		}
	}
	defer c.publish()
	if err := c.savePlaced(c.lifetime); err != nil {
		return err
	}
	return change(c.lifetime)
}

func (c *Catalog) load(ctx context.Context) error {
	c.counts, c.waiting, c.flushedUnprobed = map[api.PieceState]int{}, map[int64]packing.Piece{}, map[int64]bool{}
	c.placed, c.sealing, c.waitingBytes = map[int64]abi.SectorNumber{}, map[abi.SectorNumber]map[int64]member{}, 0
	c.requeued = map[int64]db.Piece{}
	for _, state := range []api.PieceState{api.PieceChecking, api.PieceWaiting, api.PieceSealing} {
		err := c.eachPage(ctx, db.PieceFilter{State: state}, func(page []db.Piece) error {
			for _, p := range page {
				c.remember(p)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	counts, err := c.Store.CountPieces(ctx)
	for _, count := range counts {
		c.counts[count.State], c.lastID = count.Count, max(c.lastID, count.LastID)
	}
	// A crash can fall between storing a sector and storing that with its pieces.
	for view := range c.sectors.Views(0) {
		for _, p := range view.Pieces {
			if _, waits := c.waiting[p.Entry]; waits && !view.IsStored() {
				c.placed[p.Entry] = view.Number
			}
		}
	}
	c.loaded = err == nil
	return err
}

func (c *Catalog) eachPage(ctx context.Context, filter db.PieceFilter, visit func([]db.Piece) error) error {
	for filter.Limit = batch; ; {
		page, err := c.Store.Pieces(ctx, filter)
		if len(page) == 0 {
			return err
		}
		filter.After = page[len(page)-1].ID
		if err := visit(page); err != nil {
			return err
		}
	}
}

// edit changes stored pieces.
func (c *Catalog) edit(ctx context.Context, ids []int64, change func(*db.Piece)) error {
	for some := range slices.Chunk(ids, batch) {
		before, err := c.Store.Pieces(ctx, db.PieceFilter{IDs: some})
		if err != nil {
			return err
		}
		after := slices.Clone(before)
		for i := range after {
			change(&after[i])
		}
		if err := c.save(ctx, before, after); err != nil {
			return err
		}
	}
	return nil
}

// save is the one way in which pieces change. before has the stored forms of those that are not new.
func (c *Catalog) save(ctx context.Context, before, after []db.Piece) error {
	if err := c.Store.SavePieces(ctx, after); err != nil {
		return err
	}
	for _, p := range before {
		c.forget(p)
	}
	for _, p := range after {
		c.remember(p)
	}
	return nil
}

func (c *Catalog) remember(p db.Piece) {
	c.counts[p.State]++
	c.lastID = max(c.lastID, p.ID)
	if p.Sector != 0 && (p.State == api.PieceChecking || p.State == api.PieceWaiting) {
		c.requeued[p.ID] = p
	}
	switch p.State {
	case api.PieceChecking:
		if p.Reason == "" {
			c.toProbe.Put(struct{}{})
		}
		if p.Reason == "" && p.Hurry {
			c.flushedUnprobed[p.ID] = true
		}
	case api.PieceWaiting:
		c.waiting[p.ID], c.changed = packing.Piece{ID: p.ID, Size: p.Size, Terms: p.Deal.Terms, Added: p.Added, Hurry: p.Hurry}, true
		c.waitingBytes += int64(p.Size)
	case api.PieceSealing:
		if c.sealing[p.Sector] == nil {
			c.sealing[p.Sector] = map[int64]member{}
		}
		c.sealing[p.Sector][p.ID] = member{terms: p.Deal.Terms, hasCID: p.CID != ""}
	case api.PieceSealed:
		if p.Upload != "" {
			c.toTidy.Put(struct{}{})
		}
	}
}

func (c *Catalog) forget(p db.Piece) {
	c.counts[p.State]--
	c.waitingBytes -= int64(c.waiting[p.ID].Size)
	delete(c.waiting, p.ID)
	delete(c.flushedUnprobed, p.ID)
	delete(c.requeued, p.ID)
	delete(c.sealing[p.Sector], p.ID)
	if len(c.sealing[p.Sector]) == 0 {
		delete(c.sealing, p.Sector)
	}
}

func (c *Catalog) savePlaced(ctx context.Context) error {
	err := c.edit(ctx, slices.Sorted(maps.Keys(c.placed)), func(p *db.Piece) { p.State, p.Sector = api.PieceSealing, c.placed[p.ID] })
	if err == nil {
		clear(c.placed)
	}
	return err
}

// reject stops pieces, each for its reason. Their uploads stay.
func (c *Catalog) reject(ctx context.Context, reasons map[int64]string) error {
	return c.edit(ctx, slices.Sorted(maps.Keys(reasons)), func(p *db.Piece) { markRejected(p, reasons[p.ID]) })
}

func markRejected(p *db.Piece, reason string) {
	log.Warnw("a piece is rejected", "piece", p.ID, "name", p.Name, "reason", reason)
	p.State, p.Reason = api.PieceRejected, reason
}

// mainnetEpoch stands in until the full node has told its own.
const mainnetEpoch = 30 * time.Second

const (
	// maxPieces is as many files as `sectors seal` takes. For the chain it is Lotus's own limit, since each piece goes into a message.
	maxPieces         = 4096
	maxPiecesForChain = 256
)

// rules also gives the chain's height, which is zero while it is not known.
func (s *Shelf) rules() (packing.Rules, abi.ChainEpoch) {
	rules := packing.Rules{SectorSize: s.SectorSize, MaxPieces: maxPieces, Wait: s.Wait}
	if s.Chain == nil {
		return rules, 0
	}
	health := s.Chain.Health()
	rules.MaxPieces, rules.SealTime = maxPiecesForChain, max(leastToProve, abi.ChainEpoch(s.SealTime/cmp.Or(health.Epoch, mainnetEpoch)))
	return rules, health.Height
}
