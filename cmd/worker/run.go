package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/cli"
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

// taskFlags are Lotus's switches for the tasks that a worker may leave out.
var taskFlags = []struct {
	name string
	task storiface.TaskType
}{
	{"addpiece", storiface.TTAddPiece},
	{"data-cid", storiface.TTDataCid},
	{"precommit1", storiface.TTPreCommit1},
	{"precommit2", storiface.TTPreCommit2},
	{"commit", storiface.TTCommit2},
}

func runCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "run",
		Usage: "Run the worker",
		Description: "The first run creates the repo, which is also a sealing path. The worker waits for a miner that is\n" +
			"not up yet. Variables such as PC1_MAX_CONCURRENT change what tasks need: see `worker resources --all`.\n\n" +
			cli.Examples(
				"export MINER_API_INFO=...   # from `miner auth api-info --perm worker`",
				"worker run",
				"PC1_MAX_CONCURRENT=14 worker run --no-default --addpiece --precommit1",
				"worker run --executor 'PC2=exec nice worker execute'"),
		Flags: slices.Concat(runFlags(), taskSwitches(), unsupportedFlags()),
		Action: func(c *urfave.Context) error {
			config, err := workerConfig(c)
			if err != nil {
				return err
			}
			if err := cli.PrepareDaemon(); err != nil {
				return err
			}
			warnOfUnsupported(c)
			return worker.Run(c.Context, config)
		},
	}
}

func runFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{
			Name: "listen", Aliases: []string{"address"}, EnvVars: lotusVariable("listen"),
			Value: "0.0.0.0:3456", Usage: "serve at `HOST:PORT`; port 0 picks a free one",
		},
		&urfave.StringFlag{Name: "name", EnvVars: lotusVariable("name"), DefaultText: "the hostname", Usage: "the `NAME` that the miner shows"},
		lotusSwitch("no-local-storage", "do not make a new repo a sealing path"),
		lotusSwitch("no-swap", "offer no swap to tasks"),
		cli.Switch("ignore-resources", "be held to each task's MAX_CONCURRENT only"),
		&urfave.StringSliceFlag{Name: "executor", KeepSpace: true, Usage: "run a task through a shell command, as `TASK=COMMAND`"},
		ignoreGPUFlag(),
		&urfave.DurationFlag{Name: "gpu-poll", Value: time.Minute, Usage: "check the GPUs once in this `TIME`"},
		&urfave.IntFlag{Name: "parallel-fetch-limit", EnvVars: lotusVariable("parallel-fetch-limit"), Value: 5, Usage: "fetch at most `N` files at once"},
		&urfave.DurationFlag{Name: "http-server-timeout", Value: 30 * time.Second, Usage: "give a request this `TIME` to send its header"},
		lotusSwitch("no-default", "take only the tasks that are switched on by name"),
	}
}

func ignoreGPUFlag() urfave.Flag {
	return &urfave.StringSliceFlag{Name: "ignore-gpu", Usage: "leave the GPU with this `UUID` alone"}
}

func taskSwitches() []urfave.Flag {
	var flags []urfave.Flag
	for _, flag := range taskFlags {
		toggle := &urfave.BoolFlag{Name: flag.name, EnvVars: lotusVariable(flag.name), Value: true, Usage: "take " + flag.task.Short() + " tasks"}
		if flag.task == storiface.TTDataCid {
			toggle.DefaultText = "as --addpiece"
		}
		flags = append(flags, toggle)
	}
	return flags
}

func lotusSwitch(name, usage string) *urfave.BoolFlag {
	flag := cli.Switch(name, usage)
	flag.EnvVars = lotusVariable(name)
	return flag
}

func lotusVariable(flag string) []string {
	return []string{"LOTUS_WORKER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

func workerConfig(c *urfave.Context) (config worker.Config, err error) {
	config = worker.Config{
		Listen:          c.String("listen"),
		Name:            c.String("name"),
		Tasks:           chosenTasks(c),
		NoSwap:          c.Bool("no-swap"),
		NoLocalStorage:  c.Bool("no-local-storage"),
		IgnoreResources: c.Bool("ignore-resources"),
		NoGPU:           !c.Bool("enable-gpu-proving"),
		IgnoreGPUs:      cli.List(c, "ignore-gpu"),
		GPUPoll:         c.Duration("gpu-poll"),
		HeaderTimeout:   c.Duration("http-server-timeout"),
		FetchLimit:      c.Int("parallel-fetch-limit"),
	}
	if err := refuseUnsupported(c); err != nil {
		return config, err
	}
	if config.Repo, err = cli.Path(c.Path("repo")); err != nil {
		return config, err
	}
	if config.Miner, err = cli.Miner.Locate(c.Path("miner-repo")); err != nil {
		return config, err
	}
	if config.Executors, err = parseExecutors(c.StringSlice("executor")); err != nil {
		return config, err
	}
	return config, cli.RequirePositive(c, "gpu-poll", "http-server-timeout", "parallel-fetch-limit")
}

func chosenTasks(c *urfave.Context) []storiface.TaskType {
	var tasks []storiface.TaskType
	for _, flag := range taskFlags {
		on := !c.Bool("no-default")
		switch {
		case c.IsSet(flag.name):
			on = c.Bool(flag.name)
		case flag.task == storiface.TTDataCid:
			on = on && c.Bool("addpiece")
		}
		if on {
			tasks = append(tasks, flag.task)
		}
	}
	return tasks
}

func parseExecutors(entries []string) (map[storiface.TaskType]string, error) {
	inChildren := append(worker.OptionalTasks(), storiface.TTCommit1, storiface.TTFinalize, storiface.TTFinalizeUnsealed)
	executors := map[storiface.TaskType]string{}
	for _, entry := range entries {
		name, command, _ := strings.Cut(entry, "=")
		if command = strings.TrimSpace(command); command == "" {
			return nil, fmt.Errorf("--executor %q: write TASK=COMMAND", entry)
		}
		task, err := parseTask(name, inChildren)
		if err != nil {
			return nil, fmt.Errorf("--executor: %w", err)
		}
		if executors[task] != "" {
			return nil, fmt.Errorf("--executor is given twice for %s", task.Short())
		}
		executors[task] = command
	}
	return executors, nil
}
