package miner

import (
	"context"
	"fmt"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/adoption"
	"github.com/sealyard/sealyard/internal/miner/backup"
	"github.com/sealyard/sealyard/internal/miner/moves"
	"github.com/sealyard/sealyard/internal/miner/scrub"
)

// upkeep is the parts of a miner that look after what it has stored.
type upkeep struct {
	// rested has the sectors whose descriptions may be due.
	rested   *mailbox.Box[abi.SectorNumber]
	importer *adoption.Importer
	mover    *moves.Mover
	scrubber *scrub.Scrubber
	backups  *backup.Shelf
	// upkeeping counts the goroutines that use the pipeline or the database.
	upkeeping sync.WaitGroup
}

func (m *miner) startUpkeep(ctx context.Context) (err error) {
	m.scrubber, err = scrub.Open(ctx, scrub.Config{Interval: m.config.ScrubInterval, Settle: 3 * m.config.Heartbeat, Sectors: m.pipeline, Notes: m.db})
	if err != nil {
		return err
	}
	m.mover, err = moves.Start(ctx, moves.Config{
		Actor: m.identity.Actor, SectorSize: m.identity.SectorSize,
		Sectors: m.pipeline, Index: m.index, Store: m.db, HostOf: m.fleet.HostOf, RetryInterval: m.sweepInterval(),
	})
	if err != nil {
		return err
	}
	cluster := adoption.Cluster{
		Actor: m.identity.Actor, SectorSize: m.identity.SectorSize, Sectors: m.pipeline, Index: m.index, Store: m.db, HostOf: m.fleet.HostOf,
	}
	m.importer = &adoption.Importer{Cluster: cluster, Checksum: m.peers(m.index.API()).ChecksumLike}
	scribe := &adoption.Scribe{Cluster: cluster, Rested: m.rested, Tick: m.sweepInterval()}
	m.backups = m.config.backupsOf(m.home.Dir, &m.identity)

	m.upkeeping.Go(func() { scribe.Run(ctx) })
	m.upkeeping.Go(func() { m.scrubber.Run(ctx) })
	// Nothing waits for it, since its directory may be a mount that hangs, and it only reads the database.
	go m.backups.Run(ctx)
	return nil
}

// awaitUpkeep returns once the term's context has ended, and the parts that were started with it.
func (m *miner) awaitUpkeep() {
	m.upkeeping.Wait()
	if m.mover != nil {
		m.mover.AwaitStop()
	}
}

func (m *miner) upkeepWarnings() (warnings []string) {
	if err := m.backups.Failure(); err != nil {
		warnings = append(warnings, "the automatic backup has failed: "+err.Error())
	}
	if damaged := len(m.scrubber.Findings()); damaged > 0 {
		warnings = append(warnings, fmt.Sprintf("stored sectors that have failed their latest check: %d; see `miner storage scrub`", damaged))
	}
	return warnings
}

func (m *miner) upkeepAPI() api.Upkeep {
	return api.Upkeep{
		SectorImportable: m.importer.Importable, SectorImport: m.importer.Import, SectorRebuild: m.pipeline.Rebuild,
		MoveStart: m.mover.Plan, MoveList: m.mover.List, MoveCancel: m.mover.Cancel,
		ScrubStatus: m.scrubber.Status,
	}
}
