package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// A commandLine is sorted out before urfave/cli sees it, since that takes a flag
// only directly after its own command, and lets surplus arguments pass.
type commandLine struct {
	path      []*level
	arguments []string
	help      bool
}

// A level is one command of the path, and the flags given for it.
type level struct {
	command *urfave.Command
	flags   []string
}

// readCommandLine sorts out args, and checks them.
func readCommandLine(app *urfave.App, args []string) (*commandLine, error) {
	line, err := sortOut(app, args)
	if err == nil {
		err = line.check()
	}
	return line, WithCode(CodeUsage, err)
}

func sortOut(app *urfave.App, args []string) (line *commandLine, err error) {
	root := &urfave.Command{
		Name:        app.Name,
		Flags:       append(slices.Clone(app.Flags), urfave.VersionFlag),
		Subcommands: app.Commands,
	}
	line = &commandLine{path: []*level{{command: root}}}
	for len(args) > 0 && err == nil {
		args, err = line.take(args[0], args[1:])
	}
	return line, err
}

// take puts one word with its command, and returns the words that are left.
func (l *commandLine) take(word string, rest []string) ([]string, error) {
	switch {
	case word == "-h" || word == "--help" || word == "help" && l.atGroup():
		l.help = true
	case word == "--" && !l.atGroup():
		l.arguments = append(l.arguments, rest...)
		return nil, nil
	case strings.HasPrefix(word, "-") && word != "-":
		return l.takeFlag(word, rest)
	case l.atGroup():
		return rest, l.enter(word)
	default:
		l.arguments = append(l.arguments, word)
	}
	return rest, nil
}

func (l *commandLine) enter(name string) error {
	command := l.command().Command(name)
	if command == nil {
		var known []string
		for _, visible := range l.command().VisibleCommands() {
			known = append(known, visible.Name)
		}
		return fmt.Errorf("unknown command %q: `%s` has %s", name, l.name(), strings.Join(known, ", "))
	}
	l.path = append(l.path, &level{command: command})
	return nil
}

func (l *commandLine) takeFlag(word string, rest []string) ([]string, error) {
	spelling, value, hasValue := strings.Cut(word, "=")
	owner, flag := l.findFlag(strings.TrimLeft(spelling, "-"))
	if flag == nil {
		return nil, fmt.Errorf("unknown flag %s: see `%s --help`", spelling, l.name())
	}
	_, isSwitch := flag.(*urfave.BoolFlag)
	switch {
	case hasValue:
	case isSwitch:
		value = "true"
	case len(rest) == 0 || strings.HasPrefix(rest[0], "--"):
		return nil, fmt.Errorf("%s needs a value", spelling)
	default:
		value, rest = rest[0], rest[1:]
	}
	clean, err := cleanValue(flag, value)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", spelling, value, err)
	}
	owner.flags = append(owner.flags, "--"+flag.Names()[0]+"="+clean)
	return rest, nil
}

func (l *commandLine) findFlag(name string) (*level, urfave.Flag) {
	for _, level := range slices.Backward(l.path) {
		for _, flag := range level.command.Flags {
			if slices.Contains(flag.Names(), name) {
				return level, flag
			}
		}
	}
	return nil, nil
}

func (l *commandLine) check() error {
	for _, level := range l.path {
		if err := cleanVariables(level.command.Flags); err != nil {
			return err
		}
	}
	usage := l.command().ArgsUsage
	least, most := argumentCounts(usage)
	switch {
	case l.help:
	case len(l.arguments) < least:
		return fmt.Errorf("missing argument: write `%s %s`", l.name(), usage)
	case len(l.arguments) > most:
		return fmt.Errorf("unexpected argument %q: see `%s --help`", l.arguments[most], l.name())
	}
	return nil
}

func argumentCounts(usage string) (least, most int) {
	for word := range strings.FieldsSeq(usage) {
		most++
		if !strings.HasPrefix(word, "[") {
			least++
		}
	}
	if strings.Contains(usage, "...") {
		most = math.MaxInt
	}
	return least, most
}

// words are in the order that urfave/cli needs.
func (l *commandLine) words() []string {
	var words []string
	for _, level := range l.path {
		words = append(append(words, level.command.Name), level.flags...)
	}
	if l.help {
		return append(words, "--help")
	}
	return append(append(words, "--"), l.arguments...)
}

func (l *commandLine) command() *urfave.Command { return l.path[len(l.path)-1].command }

func (l *commandLine) atGroup() bool { return len(l.command().Subcommands) > 0 }

func (l *commandLine) name() string {
	var names []string
	for _, level := range l.path {
		names = append(names, level.command.Name)
	}
	return strings.Join(names, " ")
}
