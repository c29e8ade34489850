package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// An Effect is the most that a command can do to the daemon that it talks to.
// Lotus's daemons speak the same protocol, so it decides whether one may be that daemon.
type Effect int

const (
	// Changes is refused unless the daemon is ours. So is a command that has no effect listed.
	Changes Effect = iota
	// Computes has the daemon do work that leaves nothing behind. It warns unless the daemon is ours.
	Computes
	// Looks changes nothing.
	Looks
	// Standalone is not a daemon's client. It runs one, or works on this box alone.
	Standalone
)

// Effects has the effect of each of a program's commands, by a name such as "sectors remove".
type Effects map[string]Effect

const effectsKey = "effects"

// Metadata is for the program's App.
func (e Effects) Metadata() map[string]any { return map[string]any{effectsKey: e} }

func effectOf(c *urfave.Context) Effect {
	effects, _ := c.App.Metadata[effectsKey].(Effects)
	return effects[commandName(c)]
}

// commandName leaves out the program's name.
func commandName(c *urfave.Context) string {
	var names []string
	for _, level := range slices.Backward(c.Lineage()) {
		if level.Command != nil {
			names = append(names, level.Command.Name)
		}
	}
	return strings.Join(names[1:], " ")
}

// CheckEffects fails unless a program lists the effects of exactly its commands.
func CheckEffects(app *urfave.App) error {
	effects, _ := app.Metadata[effectsKey].(Effects)
	listed, commands := slices.Sorted(maps.Keys(effects)), commandNames("", app.Commands)
	for _, name := range commands {
		if !slices.Contains(listed, name) {
			return fmt.Errorf("the effect of `%s %s` is not listed", app.Name, name)
		}
	}
	for _, name := range listed {
		if !slices.Contains(commands, name) {
			return fmt.Errorf("an effect is listed for `%s %s`, which is no command", app.Name, name)
		}
	}
	return nil
}

func commandNames(prefix string, commands []*urfave.Command) (names []string) {
	for _, command := range commands {
		if len(command.Subcommands) == 0 || command.Action != nil {
			names = append(names, prefix+command.Name)
		}
		names = append(names, commandNames(prefix+command.Name+" ", command.Subcommands)...)
	}
	return names
}
