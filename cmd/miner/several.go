package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

// A sectorAction is a command on one sector.
type sectorAction = func(*urfave.Context, *api.Miner, abi.SectorNumber) error

// onSectors makes an action for all the sectors that the arguments name. For one
// plain number it is onSector. Otherwise a sector that fails does not stop the rest.
func onSectors(action sectorAction) urfave.ActionFunc {
	return func(c *urfave.Context) error {
		if namesOneSector(c) {
			return onSector(action)(c)
		}
		numbers, err := sectorNumbers(c)
		if err != nil {
			return err
		}
		return cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			var outcomes []*sectorOutcome
			for _, number := range numbers {
				outcomes = append(outcomes, &sectorOutcome{Number: number})
			}
			beginAll(c, miner, action, outcomes)
			awaitAll(c, outcomes)
			return reportAll(c, outcomes)
		})(c)
	}
}

// namesOneSector goes by the spelling, so that the JSON for a range has one shape however short the range is.
func namesOneSector(c *urfave.Context) bool {
	_, err := cli.ParseSectorNumber(c.Args().First())
	return err == nil && c.NArg() == 1
}

// sectorNumbers reads all of a command's arguments.
func sectorNumbers(c *urfave.Context) ([]abi.SectorNumber, error) {
	return cli.ParseSectorNumbers(c.Args().Slice())
}

// A sectorOutcome is what became of one of several sectors.
type sectorOutcome struct {
	Number abi.SectorNumber
	// Result is what the command prints under --json for this sector alone.
	Result json.RawMessage `json:",omitempty"`
	Error  *cli.Failure    `json:",omitempty"`

	// wait, unless nil, is what --wait has left to do.
	wait func() error
	// fatal is set for an error that every other sector would meet too.
	fatal error
}

type outcomeKey struct{}

// afterOthersBegin runs a wait at once for a single sector. Of several, all begin before any is waited for, so that they run side by side.
func afterOthersBegin(c *urfave.Context, wait func() error) error {
	outcome, several := c.Context.Value(outcomeKey{}).(*sectorOutcome)
	if !several {
		return wait()
	}
	outcome.wait = wait
	return nil
}

// beginAll gives a fatal error to the remaining sectors, without trying them.
func beginAll(c *urfave.Context, miner *api.Miner, action sectorAction, outcomes []*sectorOutcome) {
	ctx, screen := c.Context, c.App.Writer
	defer func() { c.Context, c.App.Writer = ctx, screen }()
	var fatal error
	for _, outcome := range outcomes {
		if fatal != nil {
			outcome.Error = cli.FailureOf(fmt.Errorf("not tried: %w", fatal))
			continue
		}
		var result bytes.Buffer
		if c.Bool("json") {
			c.App.Writer = &result
		}
		c.Context = context.WithValue(ctx, outcomeKey{}, outcome)
		outcome.record(c, action(c, miner, outcome.Number))
		outcome.Result, fatal = result.Bytes(), outcome.fatal
	}
}

func awaitAll(c *urfave.Context, outcomes []*sectorOutcome) {
	var group errgroup.Group
	group.SetLimit(maxWatched)
	for _, outcome := range outcomes {
		if outcome.wait != nil {
			group.Go(func() error { outcome.record(c, outcome.wait()); return nil })
		}
	}
	_ = group.Wait() // each outcome has its own error
}

func (o *sectorOutcome) record(c *urfave.Context, err error) {
	if o.Error = cli.FailureOf(err); err == nil {
		return
	}
	switch o.Error.Code {
	case cli.CodeUnreachable, cli.CodeUnauthorized, cli.CodeUnsupported, cli.CodeInterrupted:
		o.fatal = err
	default:
		cli.Notef(c, "sector %d: %s", o.Number, err)
	}
}

func reportAll(c *urfave.Context, outcomes []*sectorOutcome) error {
	if err := cli.Show(c, outcomes, func(*cli.Printer, []*sectorOutcome) {}); err != nil { // people have seen each as it came
		return err
	}
	var failed int
	for _, outcome := range outcomes {
		if outcome.fatal != nil {
			return fmt.Errorf("stopped at sector %d: %w", outcome.Number, outcome.fatal)
		}
		if outcome.Error != nil {
			failed++
		}
	}
	if failed > 0 {
		return cli.WithCode(cli.CodeSomeFailed, fmt.Errorf("it failed for %d of %d sectors", failed, len(outcomes)))
	}
	return nil
}
