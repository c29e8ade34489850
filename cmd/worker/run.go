package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/worker"
)

func runCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "run",
		Usage: "Run the worker",
		Description: "The first run creates the repo, which is also a sealing path. The worker waits for a miner that is\n" +
			"not up yet. Variables such as PC1_MAX_CONCURRENT change what tasks need: see `worker resources --all`.\n" +
			"The repo's config.toml can hold the same settings; flags and variables override it. See `worker config default`.\n\n" +
			cli.Examples(
				"export MINER_API_INFO=...   # from `miner auth api-info --perm worker`",
				"worker run",
				"PC1_MAX_CONCURRENT=14 worker run --no-default --addpiece --precommit1",
				"worker run --pc1-engine native --pc1-passes 16",
				"worker run --executor 'PC2=exec nice worker execute'",
				"worker run --task-timeout PC1=8h,C2=1h",
				"worker --repo ~/post run --windowpost --listen 0.0.0.0:3457"),
		Flags: slices.Concat(runFlags(), engineFlags(), taskFlags(), cli.TLSFlags()),
		Action: func(c *urfave.Context) error {
			config, err := workerConfig(c)
			if err != nil {
				return err
			}
			if err := cli.PrepareDaemon(); err != nil {
				return err
			}
			if err := keepCrashReports(c.Path("panic-reports")); err != nil {
				return err
			}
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
		&urfave.StringFlag{Name: "advertise", DefaultText: "where it listens", Usage: "the `HOST:PORT` at which the miner and other workers reach this one"},
		&urfave.StringFlag{Name: "name", EnvVars: lotusVariable("name"), DefaultText: "the hostname", Usage: "the `NAME` that the miner shows"},
		lotusSwitch("no-local-storage", "do not make a new repo a sealing path"),
		lotusSwitch("no-swap", "offer no swap to tasks"),
		cli.Switch("ignore-resources", "ignore memory, threads, GPUs and disk space, and limit tasks only by MAX_CONCURRENT"),
		&urfave.StringSliceFlag{Name: "executor", KeepSpace: true, Usage: "run a task through a shell command, as `TASK=COMMAND`"},
		// A StringFlag's value would lose its outer quotes, which a command needs.
		&urfave.StringSliceFlag{Name: "external-pc2", KeepSpace: true, Usage: "run PC2 with this shell `COMMAND`, which gets the task in Lotus's EXTSEAL_PC2_* variables"},
		&urfave.StringSliceFlag{
			Name: "task-timeout", DefaultText: "2h to 96h, by task and sector size",
			Usage: "stop a task that runs for longer, as `TASK=TIME`; 0 is no limit",
		},
		cli.Switch("abort-tasks-on-stop", "end running tasks when the worker stops, instead of leaving them to its next run"),
		ignoreGPUFlag(),
		cli.Switch("require-gpu", "count a fallback to the CPU as a failure of the card, and take no GPU task without a usable card"),
		&urfave.DurationFlag{Name: "gpu-poll", Value: time.Minute, Usage: "check the GPUs at intervals of this `TIME`"},
		&urfave.IntFlag{Name: "parallel-fetch-limit", EnvVars: lotusVariable("parallel-fetch-limit"), Value: 5, Usage: "fetch at most `N` files at once"},
		&urfave.DurationFlag{Name: "http-server-timeout", Value: 30 * time.Second, Usage: "give a request this `TIME` to send its header"},
		&urfave.IntFlag{Name: "post-parallel-reads", EnvVars: lotusVariable("post-parallel-reads"), Value: 32, Usage: "read at most `N` sectors at once for Window PoSt; 0 is no limit"},
		&urfave.DurationFlag{Name: "post-read-timeout", EnvVars: lotusVariable("post-read-timeout"), DefaultText: "no limit", Usage: "skip a sector whose challenges take longer than this `TIME` to read"},
		&urfave.DurationFlag{Name: "timeout", EnvVars: lotusVariable("timeout"), Hidden: true},
	}
}

func ignoreGPUFlag() urfave.Flag {
	return &urfave.StringSliceFlag{Name: "ignore-gpu", Usage: "leave the GPU with this `UUID` alone"}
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
		ExternalPC2:     lastOf(c.StringSlice("external-pc2")),
		Advertise:       c.String("advertise"),
		AbortOnStop:     c.Bool("abort-tasks-on-stop"),
		PoStReads:       c.Int("post-parallel-reads"),
		PoStReadTimeout: c.Duration("post-read-timeout"),
		NoSwap:          c.Bool("no-swap"),
		NoLocalStorage:  c.Bool("no-local-storage"),
		IgnoreResources: c.Bool("ignore-resources"),
		NoGPU:           !c.Bool("enable-gpu-proving"),
		RequireGPU:      c.Bool("require-gpu"),
		IgnoreGPUs:      cli.List(c, "ignore-gpu"),
		GPUPoll:         c.Duration("gpu-poll"),
		HeaderTimeout:   c.Duration("http-server-timeout"),
		FetchLimit:      c.Int("parallel-fetch-limit"),
	}
	if config.PoStReads < 0 {
		return config, errors.New("--post-parallel-reads cannot be negative")
	}
	if config.NativePasses, err = nativePasses(c); err != nil {
		return config, err
	}
	if config.Tasks, err = chosenTasks(c); err != nil {
		return config, err
	}
	if config.Repo, err = cli.Path(c.Path("repo")); err != nil {
		return config, err
	}
	config.SaveTasks = taskSaver(c, config)
	if config.Miner, err = locateMiner(c); err != nil {
		return config, err
	}
	if err := checkLotusDefaults(c); err != nil {
		return config, err
	}
	if c.IsSet("timeout") {
		cli.Warnf(c, "--timeout has no effect: the worker finds its own address without dialling, and waits for its miner")
	}
	if config.TLS, err = cli.LoadTLS(c); err != nil {
		return config, err
	}
	if config.TaskTimeouts, err = parseTimeouts(cli.List(c, "task-timeout")); err != nil {
		return config, err
	}
	if config.Executors, err = parseExecutors(c.StringSlice("executor")); err != nil {
		return config, err
	}
	return config, cli.RequirePositive(c, "gpu-poll", "http-server-timeout", "parallel-fetch-limit")
}

func lastOf(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[len(values)-1])
}
