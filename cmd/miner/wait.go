package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

const (
	// maxWatched bounds the miner's load. Later sectors are watched as earlier ones settle.
	maxWatched = 32
	// pollInterval is for what the miner gives no news of.
	pollInterval = 500 * time.Millisecond
	// minerPatience lets a wait of hours outlast a restart of the miner.
	minerPatience = 2 * time.Minute
)

func waitFlag() urfave.Flag {
	return cli.Switch("wait", "show progress until the sector is done, fails, or needs its seed")
}

// waitIfAsked follows sectors under --wait. One that fails does not end the wait for the others.
func waitIfAsked(c *urfave.Context, miner *api.Miner, numbers ...abi.SectorNumber) error {
	if !c.Bool("wait") {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(maxWatched)
	for _, number := range numbers {
		group.Go(func() error { return follow(c, miner, number) })
	}
	err := group.Wait()
	if err != nil && c.Err() != nil {
		return cli.WithCode(cli.CodeInterrupted, errors.New("interrupted; the work goes on"))
	}
	return err
}

func follow(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	var shown cli.Styled
	sector, err := miner.SectorInfo(c.Context, number)
	for ; err == nil; sector, err = nextRevision(c, miner, sector) {
		if sector.State == api.StateFailed {
			return fmt.Errorf("sector %d failed: %s", number, sector.Error)
		}
		if line := progressLine(sector); line != shown {
			cli.Notef(c, "%s%s", line, expectation(c.Context, miner, sector))
			shown = line
		}
		if sector.State == api.StateSealed || sector.State == api.StateWaitSeed && sector.Seed == "" && sector.Chain == nil {
			return nil
		}
	}
	return err
}

func progressLine(sector api.Sector) cli.Styled {
	if doing := activity(sector); doing != "" {
		return cli.Sprintf("sector %d: %s (%s)", sector.Number, sector.State, doing)
	}
	return cli.Sprintf("sector %d: %s", sector.Number, sector.State)
}

// expectation says when the sector should finish, or stop for a seed that it has yet to be given.
func expectation(ctx context.Context, miner *api.Miner, sector api.Sector) string {
	finish, err := miner.SectorExpectedFinish(ctx, sector.Number)
	if err != nil || finish.IsZero() {
		return "" // the wait goes on without an estimate
	}
	beforeSeed := []api.SectorState{api.StateAddPiece, api.StatePreCommit1, api.StatePreCommit2}
	if sector.Seed == "" && slices.Contains(beforeSeed, sector.State) {
		return "; expected to need its seed " + inAbout(finish)
	}
	return "; expected to finish " + inAbout(finish)
}

func inAbout(moment time.Time) string {
	return fmt.Sprintf("in about %s, at %s", max(0, time.Until(moment)).Round(time.Second), moment.Local().Format(time.DateTime))
}

func nextRevision(c *urfave.Context, miner *api.Miner, known api.Sector) (api.Sector, error) {
	sector, err := miner.SectorWatch(c.Context, known.Number, known.Revision)
	if !cli.IsGone(err) || c.Err() != nil {
		return sector, err
	}
	cli.Notef(c, "sector %d: the miner is away; waiting up to %s for it", known.Number, minerPatience)
	for deadline := time.Now().Add(minerPatience); cli.IsGone(err) && time.Now().Before(deadline); {
		if !timing.Pause(c.Context, time.Second) {
			return known, c.Err()
		}
		sector, err = miner.SectorInfo(c.Context, known.Number)
	}
	return sector, err
}
