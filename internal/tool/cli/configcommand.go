package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/proof/flavour"
)

const hiddenSecret = "(hidden)"

// ConfigCommand shows a program's Settings. run is a command of its own, whose flags `config show` takes over.
func ConfigCommand(program string, run *urfave.Command) *urfave.Command {
	for _, flag := range run.Flags {
		flagField(flag, "Hidden").SetBool(true) // the help of `run` has them
	}
	return &urfave.Command{
		Name:  "config",
		Usage: "Show the settings, which " + ConfigName + " in the repo may hold",
		Subcommands: []*urfave.Command{{
			Name:        "default",
			Usage:       "Print a " + ConfigName + " with every setting commented out",
			Description: Examples(fmt.Sprintf("%[1]s config default > ~/.sealyard/%[1]s/%[2]s", program, ConfigName)),
			Action:      printDefaultConfig,
		}, {
			Name:  "show",
			Usage: "Show what `run` would start with, and where each value comes from",
			Description: "It takes the flags of `run`, and fails if `run` would refuse the settings. Secrets are hidden.\n\n" +
				Examples(program+" config show --changed", program+" config show --listen 0.0.0.0:7000 --json"),
			Flags:  append(run.Flags, Switch("changed", "leave out the settings that are at their defaults"), JSONFlag()),
			Action: showConfig,
		}},
	}
}

func printDefaultConfig(c *urfave.Context) error {
	p := NewPrinter(c.App.Writer)
	p.Linef("# The settings of `%s run`, which reads them from %s in its repo when it starts.", c.App.Name, ConfigName)
	p.Linef("# A flag or a variable beats a line here. Take the # off a line to use it. An empty value sets nothing.")
	for _, s := range settingsOf(c.App).all(c.App) {
		if s.Usage == "" {
			continue
		}
		p.Linef("")
		p.Linef("# %s", s.describe())
		p.Linef("#%s", assignment(s.Name, s.typed(s.defaults())))
	}
	return p.Err()
}

func (s setting) describe() string {
	text := strings.ToUpper(s.Usage[:1]) + s.Usage[1:] + "."
	if s.flag != nil && flagField(s.flag, "DefaultText").String() != "" {
		text += " Default: " + flagField(s.flag, "DefaultText").String() + "."
	}
	if s.Secret {
		text += " It is a secret: keep this file at mode 0600."
	}
	return text
}

// typed returns values as TOML and JSON should have them.
func (s setting) typed(values []string) any {
	if s.isList() {
		return append([]string{}, values...)
	}
	if len(values) == 0 {
		return ""
	}
	last := values[len(values)-1]
	if s.Secret {
		return hiddenSecret
	}
	switch s.flag.(type) {
	case *urfave.BoolFlag:
		return last == "true"
	case *urfave.IntFlag, *urfave.Uint64Flag:
		number, _ := strconv.ParseInt(last, 10, 64) // it has been cleaned
		return number
	}
	return last
}

func assignment(key string, value any) string {
	line, _ := toml.Marshal(map[string]any{key: value}) // plain values cannot fail
	return strings.TrimSpace(string(line))
}

// A shownSetting is one row of `config show`.
type shownSetting struct {
	Name  string
	Value any
	Origin
}

func showConfig(c *urfave.Context) error {
	var shown []shownSetting
	for _, chosen := range choicesOf(c) {
		if chosen.Source != SourceDefault || chosen.Usage != "" && !c.Bool("changed") {
			shown = append(shown, shownSetting{chosen.Name, chosen.typed(chosen.values), chosen.Origin})
		}
	}
	if err := Show(c, shown, printSettings); err != nil {
		return err
	}
	warnings, err := flavour.CheckVariables()
	for _, warning := range warnings {
		Warnf(c, "%s", warning)
	}
	if check := settingsOf(c.App).Check; err == nil && check != nil {
		err = check(c)
	}
	return WithCode(CodeSettings, err)
}

func printSettings(p *Printer, shown []shownSetting) {
	if len(shown) == 0 {
		p.Linef("# Nothing is set.")
	}
	var rows [][]any
	for _, s := range shown {
		rows = append(rows, []any{assignment(s.Name, s.Value), "# " + cmp.Or(s.From, s.Source)})
	}
	p.Table(nil, rows)
}
