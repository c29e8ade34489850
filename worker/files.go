package worker

import (
	"context"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func (a *attempt) holdFiles(ctx context.Context, c computation) error {
	if c.needs == (paths.Needs{}) && c.findNeeds == nil {
		return nil
	}
	sector := c.request.Sector
	a.showWaiting("waiting for its files")
	err := a.miner.retryWhileAway(ctx, func() (err error) {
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
			if err := a.peers.Remove(ctx, sector.ID, c.supersedes, transfer.MadeAnew); err != nil {
				log.Warnw("an old copy remains", "sector", sector.ID.Number, "error", err)
			}
		}
		c.needs.SpareLayers = c.request.Task == storiface.TTPreCommit1 && a.passesFor(c.request) > 0
		a.files, err = a.local.Hold(ctx, a.call.ID().ID, sector, c.needs)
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
	a.request.EmptyTree = a.files.EmptyTree()
	a.request.Scratch = a.files.Scratch()
	a.request.KeepReceipts = c.needs.SpareLayers
	a.request.TrimVersion = a.files.TrimVersion()
	return nil
}

// commit takes the checksums of what the task has made, while that is fresh from
// the child and mostly still in memory, and then makes it durable and known.
func (a *attempt) commit(ctx context.Context) (sums map[storiface.SectorFileType]string, err error) {
	if a.checksums != storiface.FTNone && !a.miner.stock.Load() {
		if sums, err = a.files.KeptChecksums(ctx, a.checksums); err != nil {
			return nil, err
		}
	}
	return sums, a.miner.retryWhileAway(ctx, func() error { return a.files.Commit(ctx) })
}

func (a *attempt) dropCopies(ctx context.Context) {
	if a.dropsCopies == storiface.FTNone || !a.miner.stock.Load() {
		return
	}
	if err := a.peers.RemoveCopies(ctx, a.request.Sector.ID, a.dropsCopies); err != nil {
		log.Warnw("a spare copy remains", "sector", a.request.Sector.ID.Number, "error", err)
	}
}
