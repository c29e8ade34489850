package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A jobView is a task that a worker has been given.
type jobView struct {
	// Call is zeros until the worker has a call for the task.
	Call    uuid.UUID
	Sector  abi.SectorNumber
	Task    string
	Worker  string
	Session uuid.UUID
	State   string
	Start   time.Time
	// Waiting says what a task in the state "waiting" waits for on its worker.
	Waiting  string             `json:",omitempty"`
	Warning  string             `json:",omitempty"`
	Progress storiface.Progress `json:",omitzero"`

	job storiface.WorkerJob
}

func jobsCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:        "jobs",
		Usage:       "List the tasks that workers have been given",
		Description: cli.Examples("miner sealing jobs --watch"),
		Flags:       []urfave.Flag{cli.Switch("show-ret-done", "has no effect, and is accepted as in Lotus; sectors status lists the finished attempts"), cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			jobs, err := listJobs(c.Context, miner)
			if err != nil {
				return err
			}
			return cli.Show(c, jobs, printJobs)
		}),
	})
}

func listJobs(ctx context.Context, miner *api.Miner) ([]jobView, error) {
	bySession, err := miner.WorkerJobs(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := miner.WorkerStats(ctx)
	if err != nil {
		return nil, err
	}
	var jobs []jobView
	for session, given := range bySession {
		for _, job := range given {
			jobs = append(jobs, viewOf(job, session, workers[session]))
		}
	}
	slices.SortFunc(jobs, func(a, b jobView) int {
		return cmp.Or(cmp.Compare(a.job.RunWait, b.job.RunWait), a.Start.Compare(b.Start), cmp.Compare(a.Sector, b.Sector))
	})
	return jobs, nil
}

func viewOf(job storiface.WorkerJob, session uuid.UUID, worker storiface.WorkerStats) jobView {
	view := jobView{
		Call: job.ID.ID, Sector: job.Sector.Number, Task: job.Task.Short(), Worker: cmp.Or(job.Hostname, worker.Info.Hostname),
		Session: session, State: job.State(), Start: job.Start, job: job,
	}
	if worker.Report == nil || job.RunWait != storiface.RunWaitRunning {
		return view
	}
	for _, call := range worker.Report.Calls {
		if call.ID == job.ID {
			view.Waiting, view.Warning, view.Progress = call.Waiting, call.Warning, call.Progress
		}
	}
	if view.Waiting != "" && view.State == "running" {
		view.State = "waiting"
	}
	return view
}

func printJobs(p *cli.Printer, jobs []jobView) {
	var rows [][]any
	for _, job := range jobs {
		rows = append(rows, []any{shortCall(job.Call), job.Sector, job.Task, job.Worker, job.State, elapsed(job.Start, time.Now()), cmp.Or(job.Waiting, note(job.Progress, job.Warning))})
	}
	p.Table([]any{"Call", "Sector", "Task", "Worker", "State", "Time", "Note"}, rows)
}

// note joins whatever a running task has to say.
func note(progress storiface.Progress, warning string) string {
	return strings.Join(slices.DeleteFunc([]string{progress.String(), warning}, func(part string) bool { return part == "" }), "; ")
}

func shortCall(call uuid.UUID) string {
	if call == uuid.Nil {
		return "-"
	}
	return call.String()[:8]
}

func abortCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "abort",
		Usage:     "Stop a running task, which fails its sector until `sectors retry`",
		ArgsUsage: "CALL",
		Description: "CALL is the task's ID in `sealing jobs`. The first few characters are enough, if they are unique.\n\n" +
			cli.Examples("miner sealing abort 3f2a9c", "miner sealing abort --sched 81d0"),
		Flags: []urfave.Flag{
			cli.Switch("sched", "fail a queued task instead, named by its ID in sched-diag"),
			cli.Switch("no-wait", "return once the abort is stored, and not once the task has stopped"), cli.JSONFlag(),
		},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			if c.Bool("sched") {
				return abortRequest(c, miner)
			}
			return abortCall(c, miner)
		}),
	}
}

func abortCall(c *urfave.Context, miner *api.Miner) error {
	jobs, err := listJobs(c.Context, miner)
	if err != nil {
		return err
	}
	job, err := byPrefix(c.Args().First(), "call", jobs, func(job jobView) uuid.UUID { return job.Call })
	if err != nil {
		return err
	}
	abort, done := miner.SealingAbort, "Aborted"
	if c.Bool("no-wait") {
		abort, done = miner.SealingAbortStart, "Abort pending:"
	}
	if err := abort(c.Context, job.job.ID); err != nil {
		return err
	}
	return cli.Donef(c, "%s %s of sector %d on %s.", done, job.Task, job.Sector, job.Worker)
}

func abortRequest(c *urfave.Context, miner *api.Miner) error {
	diag, err := miner.SealingSchedDiag(c.Context, false)
	if err != nil {
		return err
	}
	request, err := byPrefix(c.Args().First(), "queued task", diag.SchedInfo.Requests, func(r api.SchedRequest) uuid.UUID { return r.SchedID })
	if err != nil {
		return err
	}
	if err := miner.SealingRemoveRequest(c.Context, request.SchedID); err != nil {
		return err
	}
	return cli.Donef(c, "Took %s of sector %d out of the queue.", request.TaskType.Short(), request.Sector.Number)
}

// byPrefix finds the one item whose ID starts with prefix.
func byPrefix[T any](prefix, what string, items []T, id func(T) uuid.UUID) (found T, err error) {
	prefix = strings.ToLower(units.Trim(prefix))
	matches := 0
	for _, item := range items {
		if prefix != "" && id(item) != uuid.Nil && strings.HasPrefix(id(item).String(), prefix) {
			found = item
			matches++
		}
	}
	switch matches {
	case 0:
		return found, fmt.Errorf("no %s has an ID that starts with %q", what, prefix)
	case 1:
		return found, nil
	}
	return found, fmt.Errorf("%d %ss have an ID that starts with %q: give more of it", matches, what, prefix)
}
