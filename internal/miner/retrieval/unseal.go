package retrieval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/timing"
)

const (
	// maxUnsealings bounds those that the gateway starts. Each costs a PC1, and its clients are not the operator.
	maxUnsealings = 8
	// failurePause is how long a failed unsealing is reported before a request may start another.
	failurePause = time.Minute

	// usualUnsealing is the time of a 32GiB sector's, for a cluster that has not timed one.
	usualUnsealing = 3 * time.Hour
	shortestWait   = 2 * time.Second
)

var errBusy = fmt.Errorf("%d sectors are being unsealed for other requests, which is the limit", maxUnsealings)

// An unsealing is one that a reader waits for. Its failure is guarded by the finder's lock.
type unsealing struct {
	began   time.Time
	failure error
}

// PrepareToRead sees to it that a piece can be read. It returns the unsealing that this waits for, or nothing.
func (f *Finder) PrepareToRead(ctx context.Context, pieceCID string) (string, error) {
	wanted, err := piece.ParseCID(pieceCID)
	if err != nil {
		return "", err
	}
	return f.prepare(f.open(ctx, wanted))
}

// prepare has no limit on unsealings, since it serves the operator.
func (f *Finder) prepare(found content, err error) (waitsFor string, _ error) {
	if err == nil {
		found.close()
		return "", nil
	}
	notReady, _ := errors.AsType[notReadyError](err)
	if notReady.sealed == nil {
		return "", err
	}
	_, err = f.unseal(notReady.sealed, false)
	return beingUnsealed(notReady.sealed), err
}

func beingUnsealed(view *sector.View) string {
	return fmt.Sprintf("sector %d is being unsealed", view.Number)
}

// UnsealSector is the pipeline's Unseal, also for a sector that lotus-miner stores.
func (f *Finder) UnsealSector(ctx context.Context, number abi.SectorNumber) (pending bool, err error) {
	view, err := f.Sectors.View(number)
	if err != nil || view.Chain == nil || !view.Chain.Downloaded || !view.HasData() {
		return f.Sectors.Unseal(ctx, number)
	}
	for _, placed := range view.DataPieces() {
		if waitsFor, err := f.prepare(f.openIn(ctx, view, placed)); err != nil || waitsFor != "" {
			return err == nil, err
		}
	}
	return false, nil
}

// unseal starts an unsealing unless one is under way, and does not wait for it. It returns when that began.
func (f *Finder) unseal(view *sector.View, limited bool) (time.Time, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if u := f.unsealings[view.Number]; u != nil {
		return u.began, u.failure
	}
	if limited && len(f.unsealings) >= maxUnsealings {
		return time.Now(), errBusy
	}
	u := &unsealing{began: time.Now()}
	f.unsealings[view.Number] = u
	f.goroutines.Go(func() {
		if err := f.awaitUnsealed(f.lifetime, view); err != nil && f.lifetime.Err() == nil {
			log.Warnw("a sector could not be unsealed for a reader", "sector", view.Number, "error", err)
			f.mu.Lock()
			u.failure = fmt.Errorf("unsealing sector %d: %w", view.Number, err)
			f.mu.Unlock()
			timing.Pause(f.lifetime, failurePause)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.unsealings, view.Number)
	})
	return u.began, nil
}

func (f *Finder) awaitUnsealed(ctx context.Context, view *sector.View) error {
	if view.Chain != nil {
		commD, err := cid.Decode(view.CommD)
		if err != nil {
			return err
		}
		return f.Lotus.Unseal(ctx, f.ref(view), view.Ticket, commD)
	}
	pending, err := f.Sectors.Unseal(ctx, view.Number)
	var now api.Sector
	for ; pending && err == nil; pending = now.State == api.StateUnseal {
		now, err = f.Sectors.Watch(ctx, view.Number, now.Revision)
	}
	if err == nil && now.Error != "" {
		return errors.New(now.Error)
	}
	return err
}

// expectedWait is until an unsealing should have ended. One that is overdue gets a tenth of its usual time.
func (f *Finder) expectedWait(ctx context.Context, number abi.SectorNumber, began time.Time) time.Duration {
	usual := time.Duration(float64(usualUnsealing) * float64(f.SectorSize) / (32 << 30))
	finish, err := f.Sectors.ExpectedFinish(ctx, number)
	if err != nil || finish.IsZero() {
		finish = began.Add(usual)
	}
	return max(time.Until(finish), usual/10, shortestWait)
}
