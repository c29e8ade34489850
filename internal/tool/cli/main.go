// Package cli is what the miner and worker programs share: reading a command
// line, finding a daemon, printing, and the commands that both of them have.
//
// A command's ArgsUsage is also its rule. "N HEX" takes two arguments, "[FILE]"
// at most one, "FILE..." one or more, and an empty one takes none.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	logging "github.com/ipfs/go-log/v2"
	"github.com/jedib0t/go-pretty/v6/text"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/proof/flavour"
)

var log = logging.Logger("daemon")

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Main runs a program and returns its exit status. The first SIGINT or SIGTERM
// ends the command's context, and a second one the process.
func Main(app *urfave.App) int {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), stopSignals...)
	defer restoreSignals()
	context.AfterFunc(ctx, restoreSignals)

	if !IsTerminal(os.Stdout) {
		text.DisableColors()
	}
	silenceRPC()

	args, stdout := os.Args[1:], &output{Writer: os.Stdout}
	if asksForJSON(args) {
		app.Writer = stdout // otherwise commands get the file itself, to see whether it is a terminal
	}
	err := flavour.CleanVariables()
	if err == nil {
		err = Run(ctx, app, args)
	}
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		err = WithCode(CodeInterrupted, err)
	}
	NewPrinter(os.Stderr).Linef("%s: %s", app.Name, err)
	if asksForJSON(args) {
		reportAsJSON(err, stdout, os.Stderr)
	}
	return 1
}

// CleaningUp is for an action that has much to delete at its end. A closed terminal ends its context, unless
// the program runs under nohup, and neither that nor a closed pipe ends the process.
func CleaningUp(action urfave.ActionFunc) urfave.ActionFunc {
	return func(c *urfave.Context) error {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		if !signal.Ignored(syscall.SIGHUP) {
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
			defer stop()
			c.Context = ctx
		}
		return action(c)
	}
}

// Run runs one command line. Whatever is wrong with it is returned, not printed.
func Run(ctx context.Context, app *urfave.App, args []string) error {
	app.Version = build.UserVersion()
	app.DisableSliceFlagSeparator = true // an executor's command may have commas
	app.HideHelpCommand = true           // a file may be named "help"
	app.ExitErrHandler = func(*urfave.Context, error) {}
	app.OnUsageError = returnUsageError
	app.ErrWriter = cmp.Or[io.Writer](app.ErrWriter, os.Stderr)
	prepare(app.Commands)
	if len(args) > 0 && args[0] == completeWord {
		return complete(app, args[1:], cmp.Or[io.Writer](app.Writer, os.Stdout))
	}

	line, err := readCommandLine(app, args)
	if err != nil {
		return err
	}
	settings, err := line.heedSettings(app)
	if err != nil {
		return WithCode(CodeSettings, err)
	}
	return settings.locate(app.RunContext(settings.into(ctx), line.words()))
}

func prepare(commands []*urfave.Command) {
	for _, command := range commands {
		command.HideHelpCommand = true
		command.OnUsageError = returnUsageError
		command.Args = command.ArgsUsage != ""
		prepare(command.Subcommands)
	}
}

func returnUsageError(_ *urfave.Context, err error, _ bool) error { return WithCode(CodeUsage, err) }

// PrepareDaemon refuses a binary without the proofs library, or an environment that the library
// would fail on, and turns the log on.
func PrepareDaemon() error {
	if err := ffi.Check(); err != nil {
		return err
	}
	if err := escapeLog(); err != nil {
		return err
	}
	setLogLevels()
	warnings, err := flavour.CheckVariables()
	for _, warning := range warnings {
		log.Warn(warning)
	}
	return err
}

// ExecuteCommand runs one task in this process.
func ExecuteCommand(hidden bool) *urfave.Command {
	return &urfave.Command{
		Name:   "execute",
		Usage:  "Run one task in this process; the default executor",
		Hidden: hidden,
		Description: "A worker starts this for each task, and describes the task through the environment and\n" +
			"standard input. A script that ends with `exec worker execute` is a valid --executor.\n\n" +
			Examples(`worker run --executor 'PC2=exec nice "$SEALYARD_EXECUTOR_DEFAULT" execute'`),
		Action: func(*urfave.Context) error {
			// The proofs library heeds no context, so a signal must end the process.
			signal.Reset(stopSignals...)
			return child.Main()
		},
	}
}

// Examples lays out command lines for a command's Description.
func Examples(lines ...string) string {
	return fmt.Sprintf("Examples:\n  %s", strings.Join(lines, "\n  "))
}
