package cli

import (
	"bytes"
	"io"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/timing"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// Watchable gives a command that shows something the flag --watch.
func Watchable(command *urfave.Command) *urfave.Command {
	show := command.Action
	command.Flags = append(command.Flags, Switch("watch", "show it again every second, until interrupted"))
	command.Action = func(c *urfave.Context) error {
		if c.Bool("watch") {
			return watch(c, show)
		}
		return show(c)
	}
	return command
}

// watch writes each frame in one piece, so that the screen does not flicker.
// Once it has shown one, it outlasts a restart of the daemon.
func watch(c *urfave.Context, show urfave.ActionFunc) error {
	var frame bytes.Buffer
	screen := c.App.Writer
	c.App.Writer = &frame
	for first := true; c.Err() == nil; first = false {
		if IsTerminal(screen) && !c.Bool("json") {
			frame.WriteString(clearScreen)
		}
		err := show(c)
		switch {
		case c.Err() != nil:
			return nil // being interrupted is how a watch ends
		case err != nil && (first || !IsGone(err)):
			return err
		}
		if _, err := io.Copy(screen, &frame); err != nil {
			return err
		}
		if err != nil {
			Notef(c, "%s", err)
		}
		timing.Pause(c.Context, watchInterval)
	}
	return nil
}
