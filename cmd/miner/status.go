package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	sectorsPerPage = 1000
	neverFits      = "fits no known worker"
)

// briefSectors lists all sectors, with at least what SectorListBrief gives.
func briefSectors(ctx context.Context, miner *api.Miner) ([]api.Sector, error) {
	sectors, err := allPages(ctx, miner.SectorListBrief)
	if errors.Is(err, api.ErrUnsupported) { // by a miner of an older release
		return allPages(ctx, miner.SectorList)
	}
	return sectors, err
}

func allPages(ctx context.Context, list func(context.Context, abi.SectorNumber, int) ([]api.Sector, error)) (sectors []api.Sector, err error) {
	for from := abi.SectorNumber(0); ; {
		page, err := list(ctx, from, sectorsPerPage)
		sectors = append(sectors, page...)
		if err != nil || len(page) < sectorsPerPage {
			return sectors, err
		}
		from = page[len(page)-1].Number + 1
	}
}

func printSectors(p *cli.Printer, sectors []api.Sector) {
	var rows [][]any
	for _, sector := range sectors {
		var data int64
		for _, piece := range sector.Pieces {
			data += piece.Size
		}
		rows = append(rows, []any{sector.Number, styledState(sector.State), len(sector.Pieces), units.Bytes(data), noteOn(sector)})
	}
	p.Table([]any{"Sector", "State", "Files", "Data", "Note"}, rows)
}

func noteOn(sector api.Sector) any {
	switch doing := activity(sector); {
	case sector.NeverFits:
		return cli.Sprintf("%s: %s", cli.Bad(neverFits), doing)
	case doing != "":
		return doing
	case len(sector.OutOfReach) > 0:
		return cli.Sprintf("%s: %s", cli.Bad("out of reach"), strings.Join(sector.OutOfReach, ", "))
	}
	var traits []string
	if sector.SectorKey != "" {
		traits = append(traits, "updated")
	}
	if sector.Chain != nil && sector.Chain.LotusState != "" {
		traits = append(traits, sector.Chain.LotusState+" at lotus-miner")
	}
	if sector.InsecureParams {
		traits = append(traits, "insecure parameters")
	}
	return strings.Join(traits, ", ")
}

// activity says what is being done for a sector, or why nothing is.
func activity(sector api.Sector) string {
	if sector.State == api.StateFailed {
		return sector.Error
	}
	for _, attempt := range sector.Attempts {
		if attempt.Outcome != api.OutcomeRunning || sector.Waiting != "" {
			continue
		}
		if said := note(attempt.Progress, attempt.Warning); said != "" {
			return attempt.Task + " on " + attempt.Worker + ": " + said
		}
		return attempt.Task + " on " + attempt.Worker
	}
	return sector.Waiting
}

func styledState(state api.SectorState) any {
	switch state {
	case api.StateSealed:
		return cli.Good(state)
	case api.StateFailed:
		return cli.Bad(state)
	}
	return state
}

func showSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	sector, err := miner.SectorInfo(c.Context, number)
	if err != nil {
		return err
	}
	return cli.Show(c, sector, func(p *cli.Printer, sector api.Sector) {
		printSummary(p, sector)
		printPieces(p, sector.Pieces)
		printAttempts(p, number, sector.Attempts)
	})
}

func printSummary(p *cli.Printer, sector api.Sector) {
	p.Linef("Sector %d: %s", sector.Number, styledState(sector.State))
	for _, field := range [][2]string{
		{"Error", sector.Error}, {"Waiting", sector.Waiting},
		{"Ticket", sector.Ticket}, {"Seed", sector.Seed},
		{"CommD", sector.CommD}, {"CommR", sector.CommR}, {"Key", sector.SectorKey},
		{"Stored", strings.Join(sector.Stored, ", ")},
	} {
		if field[1] != "" {
			printField(p, field[0], field[1])
		}
	}
	if len(sector.OutOfReach) > 0 {
		printField(p, "Problem", cli.Sprintf("%s: %s", cli.Bad("out of reach"), strings.Join(sector.OutOfReach, ", ")))
	}
	printOnChain(p, sector)
	if sector.Priority != 0 {
		printField(p, "Priority", sector.Priority)
	}
	if len(sector.Proof) > 0 {
		origin := cli.Styled("made with the official parameters")
		if sector.InsecureParams {
			origin = cli.Notice(insecureProof)
		}
		printField(p, "Proof", cli.Sprintf("%d bytes, verified; %s", len(sector.Proof), origin))
	}
	if len(sector.UpdateProof) > 0 {
		printField(p, "Update", cli.Sprintf("a proof of %d bytes, verified", len(sector.UpdateProof)))
	}
}

func printPieces(p *cli.Printer, pieces []api.Piece) {
	var rows [][]any
	for i, piece := range pieces {
		rows = append(rows, []any{i, piece.Name, units.Bytes(piece.Size), piece.Offset, piece.PieceCID})
	}
	if len(rows) > 0 {
		p.Linef("")
		p.Table([]any{"Piece", "File", "Size", "Offset", "CID"}, rows)
	}
}

func printAttempts(p *cli.Printer, number abi.SectorNumber, attempts []api.Attempt) {
	var rows [][]any
	var shortened bool
	for _, attempt := range attempts {
		headline, _, more := strings.Cut(strings.TrimSpace(attempt.Error), "\n")
		shortened = shortened || more
		took := elapsed(attempt.Started, cmp.Or(attempt.Ended, time.Now()))
		rows = append(rows, []any{attempt.Task, attempt.Worker, shortCall(attempt.Call), attempt.Outcome, took, headline})
	}
	if len(rows) > 0 {
		p.Linef("")
		p.Table([]any{"Task", "Worker", "Call", "Outcome", "Time", "Error"}, rows)
	}
	for _, attempt := range attempts {
		if progress := attempt.Progress.String(); progress != "" {
			p.Linef("%s on %s: %s", attempt.Task, attempt.Worker, progress)
		}
		if attempt.Warning != "" {
			p.Linef("%s %s on %s: %s", cli.Notice("Warning:"), attempt.Task, attempt.Worker, attempt.Warning)
		}
	}
	if shortened {
		p.Linef("`miner sectors log %d` shows the errors in full.", number)
	}
}
