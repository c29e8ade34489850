package worker

import (
	"context"

	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

func (a *attempt) holdFiles(ctx context.Context, c computation) error {
	if c.needs == (storage.Needs{}) && c.findNeeds == nil {
		return nil
	}
	sector := c.request.Sector
	a.showWaiting("waiting for its files")
	err := a.miner.patiently(ctx, func() (err error) {
		if err := a.miner.checkWanted(ctx, a.call); err != nil {
			return err
		}
		if c.findNeeds != nil {
			if c.needs, err = c.findNeeds(ctx, sector.ID); err != nil {
				return err
			}
		}
		// What an earlier attempt left on any host must not be taken for this one's. A miner that sees
		// to it is the safer judge, since this very call may have been given up and replaced by now.
		if c.supersedes != storiface.FTNone && a.miner.stock.Load() {
			if err := a.peers.Remove(ctx, sector.ID, c.supersedes); err != nil {
				log.Warnw("an old copy remains", "sector", sector.ID.Number, "error", err)
			}
		}
		a.files, err = a.local.Hold(ctx, sector, c.needs)
		return err
	})
	if err != nil {
		return err
	}
	a.request.Unsealed = a.files.Path(storiface.FTUnsealed)
	a.request.Sealed = a.files.Path(storiface.FTSealed)
	a.request.Cache = a.files.Path(storiface.FTCache)
	a.request.Update = a.files.Path(storiface.FTUpdate)
	a.request.UpdateCache = a.files.Path(storiface.FTUpdateCache)
	a.request.Scratch = a.files.Scratch()
	return nil
}

func (a *attempt) commit(ctx context.Context) error {
	return a.miner.patiently(ctx, func() error { return a.files.Commit(ctx) })
}

func (a *attempt) dropCopies(ctx context.Context) {
	if a.dropsCopies == storiface.FTNone || !a.miner.stock.Load() {
		return
	}
	if err := a.peers.RemoveCopies(ctx, a.request.Sector.ID, a.dropsCopies); err != nil {
		log.Warnw("a spare copy remains", "sector", a.request.Sector.ID.Number, "error", err)
	}
}
