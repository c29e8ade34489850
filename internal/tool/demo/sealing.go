package demo

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

// stallLimit is how long a sector may wait on a cluster that has nothing else to do.
const stallLimit = time.Minute

// seal submits the file and follows it to the end. The workers are shown during
// C2, which lasts long enough to be seen.
func (c *cluster) seal(ctx context.Context, input string) error {
	c.heading("Sealing the file into a 2KiB sector")
	if err := c.show(ctx, "sectors", "seal", input); err != nil {
		return err
	}
	shown := 0
	sector, err := c.api.SectorInfo(ctx, sectorNumber)
	for ; err == nil; sector, err = c.nextRevision(ctx, sector) {
		for _, attempt := range sector.Attempts[shown:] {
			if err := c.announce(ctx, attempt); err != nil {
				return err
			}
		}
		shown = len(sector.Attempts)
		if err := checkGPUUsed(sector.Attempts); err != nil {
			return err
		}
		switch sector.State {
		case api.StateSealed:
			return nil
		case api.StateFailed:
			return fmt.Errorf("the sector failed: %s", sector.Error)
		}
	}
	return err
}

func (c *cluster) nextRevision(ctx context.Context, known api.Sector) (api.Sector, error) {
	for since := time.Now(); ; {
		sector, err := c.api.SectorWatch(ctx, known.Number, known.Revision)
		switch {
		case err != nil || sector.Revision != known.Revision:
			return sector, err
		case sector.Waiting == "":
			since = time.Now()
		case time.Since(since) > stallLimit:
			return sector, fmt.Errorf("the sector is stuck in %s: %s", sector.State, sector.Waiting)
		}
	}
}

func (c *cluster) announce(ctx context.Context, attempt api.Attempt) error {
	c.print.Linef("%s on %s", attempt.Task, attempt.Worker)
	if attempt.Task != storiface.TTCommit2.Short() {
		return nil
	}
	c.heading("The workers, while C2 runs; on a CPU it takes a minute or more")
	return c.show(ctx, "sealing", "workers")
}

func (c *cluster) showAttempts(ctx context.Context) error {
	c.heading("The sector, and who did what")
	if err := c.show(ctx, "sectors", "status", sectorNumber.String()); err != nil {
		return err
	}
	sector, err := c.api.SectorInfo(ctx, sectorNumber)
	if err != nil {
		return err
	}
	if c.onGPU {
		c.print.Linef("PC2 and C2 ran on the %s.", cli.Good("GPU"))
	}
	return checkCrossing(sector.Attempts)
}

// checkCrossing makes sure that the files went from one worker to the other.
func checkCrossing(attempts []api.Attempt) error {
	for _, worker := range workers {
		for _, task := range worker.tasks {
			if !slices.ContainsFunc(attempts, func(a api.Attempt) bool {
				return a.Task == task && a.Worker == worker.name && a.Outcome == api.OutcomeDone
			}) {
				return fmt.Errorf("%s was not done by %s", task, worker.name)
			}
		}
	}
	return nil
}

func (c *cluster) showFiles(ctx context.Context) error {
	c.heading("Where the files ended: on the miner's long-term path alone")
	if err := c.show(ctx, "storage", "find", sectorNumber.String()); err != nil {
		return err
	}
	name := storiface.SectorName(abi.SectorID{Miner: actor, Number: sectorNumber})
	for _, file := range (storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache).Each() {
		if !c.holds(minerName, file, name) {
			return fmt.Errorf("the miner's path lacks the %s file", file)
		}
		for _, worker := range workers {
			if c.holds(worker.name, file, name) {
				return fmt.Errorf("%s still has the %s file", worker.name, file)
			}
		}
	}
	return nil
}

func (c *cluster) holds(daemon string, file storiface.SectorFileType, name string) bool {
	_, err := os.Stat(c.path(daemon, file.String(), name))
	return err == nil
}
