package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	logging "github.com/ipfs/go-log/v2"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	logLevelVariable = "GOLOG_LOG_LEVEL"
	// rpcLog is go-jsonrpc's, which repeats errors that are also returned. It is silent unless it is asked for by name.
	rpcLog = "rpc"
)

// setLogLevels reads the variable again, which go-log did before the file of settings could set it.
// As for go-log, a level that cannot be read is no reason to stop, and a subsystem may be another program's.
func setLogLevels() {
	levels := cmp.Or(os.Getenv(logLevelVariable), "info")
	var general, particular [][2]string
	for entry := range strings.SplitSeq(levels, ",") {
		if system, level, named := strings.Cut(entry, "="); named {
			particular = append(particular, [2]string{system, level})
		} else {
			general = append(general, [2]string{"*", entry})
		}
	}
	for _, entry := range append(general, particular...) {
		if err := logging.SetLogLevel(units.Trim(entry[0]), units.Trim(entry[1])); err != nil && !errors.Is(err, logging.ErrNoSuchLogger) {
			log.Errorf("%s=%q: %v", logLevelVariable, levels, err)
		}
	}
	silenceRPC()
}

func silenceRPC() {
	if !strings.Contains(os.Getenv(logLevelVariable), rpcLog) {
		_ = logging.SetLogLevel(rpcLog, "fatal") // fails only if nothing has that logger
	}
}

// LogCommand changes what a running daemon logs. Its words are Lotus's.
func (d Daemon) LogCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "log",
		Usage: "Choose what the " + d.name + " logs, until it restarts",
		Subcommands: []*urfave.Command{{
			Name:        "list",
			Usage:       "List the log's subsystems",
			Description: Examples(d.name + " log list"),
			Flags:       []urfave.Flag{JSONFlag()},
			Action:      d.onLogs(listLogs),
		}, {
			Name:        "set-level",
			Usage:       "Set the log's level to debug, info, warn or error",
			ArgsUsage:   "LEVEL",
			Description: Examples(d.name+" log set-level warn", fmt.Sprintf("%[1]s log set-level --system %[1]s debug", d.name)),
			Flags:       []urfave.Flag{&urfave.StringSliceFlag{Name: "system", DefaultText: "all but " + rpcLog, Usage: "set it only for the subsystem of this `NAME`"}, JSONFlag()},
			Action:      d.onLogs(setLogLevel),
		}},
	}
}

func (d Daemon) onLogs(action func(*urfave.Context, api.Logs) error) urfave.ActionFunc {
	if d == Miner {
		return OnMiner(func(c *urfave.Context, miner *api.Miner) error { return action(c, miner.Logs) })
	}
	return OnWorker(func(c *urfave.Context, worker *api.Worker) error { return action(c, worker.Logs) })
}

func listLogs(c *urfave.Context, logs api.Logs) error {
	systems, err := logs.LogList(c.Context)
	if err != nil {
		return err
	}
	return Show(c, systems, func(p *Printer, systems []string) {
		for _, system := range systems {
			p.Linef("%s", system)
		}
	})
}

func setLogLevel(c *urfave.Context, logs api.Logs) error {
	level := strings.ToLower(units.Trim(c.Args().First()))
	if _, err := logging.Parse(level); err != nil || level == "" {
		return Usagef("%q is not a level: use debug, info, warn or error", c.Args().First())
	}
	known, err := logs.LogList(c.Context)
	if err != nil {
		return err
	}
	systems := List(c, "system")
	for _, system := range systems {
		if !slices.Contains(known, system) {
			return Usagef("the log has no subsystem %q: it has %s", system, strings.Join(known, ", "))
		}
	}
	if len(systems) == 0 {
		systems = slices.DeleteFunc(known, func(system string) bool { return system == rpcLog })
	}
	for _, system := range systems {
		if err := logs.LogSetLevel(c.Context, system, level); err != nil {
			return err
		}
	}
	return Donef(c, "The level is %s for %s.", level, strings.Join(systems, ", "))
}
