package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

const reallyDoIt = "really-do-it"

// ReallyDoItFlag answers Confirm's question in advance. It has Lotus's name, so that scripts for Lotus run unchanged.
func ReallyDoItFlag(usage string) urfave.Flag { return Switch(reallyDoIt, usage) }

// ReallyDoIt reports whether that flag is given.
func ReallyDoIt(c *urfave.Context) bool { return c.Bool(reallyDoIt) }

// Confirm asks a person at a terminal before something that is hard to undo. A script is not asked.
func Confirm(c *urfave.Context, format string, values ...any) error {
	if ReallyDoIt(c) || !IsTerminal(os.Stdin) || !IsTerminal(c.App.ErrWriter) {
		return nil
	}
	if _, err := fmt.Fprintf(c.App.ErrWriter, "%s [y/N] ", Sprintf(format, values...)); err != nil {
		return err
	}
	// Reading a terminal heeds no context, and an interrupt must end the command.
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return errors.New("nothing was changed")
	case <-c.Done():
		return c.Err()
	}
}
