package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func movesCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:        "moves",
		Usage:       "Show how far the moves between paths have come, and why they wait",
		Description: cli.Examples("miner storage moves"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action:      cli.OnMiner(listMoves),
	})
}

func cancelMovesCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "cancel-moves",
		Usage:       "Cancel the moves that a job has not made yet",
		ArgsUsage:   "JOB",
		Description: "The sectors that the job has already moved stay on their new paths.\n\n" + cli.Examples("miner storage cancel-moves 3"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			job, err := strconv.ParseInt(units.Trim(c.Args().First()), 10, 64)
			if err != nil {
				return cli.Usagef("%q is not a job's number: `miner storage moves` lists them", c.Args().First())
			}
			count, err := miner.MoveCancel(c.Context, job)
			if err != nil {
				return err
			}
			return cli.Donef(c, "Moves canceled: %d.", count)
		}),
	}
}

func listMoves(c *urfave.Context, miner *api.Miner) error {
	jobs, err := miner.MoveList(c.Context)
	if err != nil {
		return err
	}
	return cli.Show(c, jobs, func(p *cli.Printer, jobs []api.MoveJob) {
		for _, job := range jobs {
			printMoveJob(p, job)
		}
		if len(jobs) == 0 {
			p.Linef("No sectors have been moved.")
		}
	})
}

func printMoveJob(p *cli.Printer, job api.MoveJob) {
	p.Linef("Job %d, of %s: %s", job.ID, job.Started.Local().Format(time.DateTime), moveProgress(job))
	for _, move := range job.Active {
		p.Linef("  Sector %d, from %s to %s: %s", move.Sector, move.From, move.To, move.Reason)
	}
	for _, move := range job.Failures {
		p.Linef("  Sector %d is not moved from %s: %s", move.Sector, move.From, cli.Bad(move.Reason))
	}
}

func moveProgress(job api.MoveJob) string {
	text := fmt.Sprintf("%d of %d moved (%s)", job.Done, job.Waiting+job.Done+job.Failed+job.Canceled, units.Bytes(job.BytesDone))
	if job.Waiting > 0 {
		text += fmt.Sprintf(", %s to go", units.Bytes(job.BytesWaiting))
	}
	if job.Failed > 0 {
		text += fmt.Sprintf(", %d failed", job.Failed)
	}
	if job.Canceled > 0 {
		text += fmt.Sprintf(", %d canceled", job.Canceled)
	}
	return text
}

// awaitMoves outlasts a restart of the miner, as the moves do.
func awaitMoves(c *urfave.Context, miner *api.Miner, id int64) (api.MoveJob, error) {
	var shown string
	for heardAt := time.Now(); ; {
		jobs, err := miner.MoveList(c.Context)
		line := "the miner is away; waiting up to " + minerPatience.String() + " for it"
		at := slices.IndexFunc(jobs, func(job api.MoveJob) bool { return job.ID == id })
		switch {
		case c.Err() != nil, cli.IsGone(err) && time.Since(heardAt) < minerPatience:
		case err != nil:
			return api.MoveJob{}, err
		case at < 0:
			return api.MoveJob{}, fmt.Errorf("the miner no longer has job %d", id)
		case jobs[at].Waiting == 0:
			return jobs[at], nil
		default:
			heardAt, line = time.Now(), moveProgress(jobs[at])
			if active := jobs[at].Active; len(active) > 0 {
				line += fmt.Sprintf("; sector %d: %s", active[0].Sector, active[0].Reason)
			}
		}
		if line != shown && c.Err() == nil {
			cli.Notef(c, "job %d: %s", id, line)
			shown = line
		}
		if !timing.Pause(c.Context, pollInterval) {
			return api.MoveJob{}, cli.WithCode(cli.CodeInterrupted, errors.New("interrupted; the moves go on"))
		}
	}
}
