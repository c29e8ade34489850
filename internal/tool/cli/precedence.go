package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/units"
)

// The sources of a setting's value, the strongest first.
const (
	SourceFlag     = "flag"
	SourceVariable = "variable"
	SourceFile     = "file"
	SourceDefault  = "default"
)

// An Origin says where a setting has its value from.
type Origin struct {
	Source string
	// From is the flag, the variable or the line of the file, and empty for a default.
	From string `json:",omitempty"`
}

// A choice is a setting with the value that counts.
type choice struct {
	setting
	Origin
	values []string
}

// choices are all the settings of one command line.
type choices []choice

type choicesKey struct{}

func (all choices) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, choicesKey{}, all)
}

func choicesOf(c *urfave.Context) choices {
	all, _ := c.Context.Value(choicesKey{}).(choices)
	return all
}

// OriginOf takes the name of a flag or a variable. Its Source is empty in a command that reads no settings.
func OriginOf(c *urfave.Context, name string) Origin {
	for _, chosen := range choicesOf(c) {
		if chosen.Name == name {
			return chosen.Origin
		}
	}
	return Origin{}
}

// IsGiven reports whether a flag or its variable is set, as opposed to its key in the file.
func IsGiven(c *urfave.Context, flag string) bool {
	return c.IsSet(flag) && OriginOf(c, flag).Source != SourceFile
}

// heedSettings adds what the repo's file says to the command line and the environment, unless they say it themselves.
func (l *commandLine) heedSettings(app *urfave.App) (choices, error) {
	program := settingsOf(app)
	if l.help || !program.isReadBy(strings.TrimPrefix(l.name(), app.Name+" ")) {
		return nil, nil
	}
	file, err := l.configFile()
	if err != nil {
		return nil, err
	}
	settings := program.all(app)
	found, err := file.match(app.Name, settings)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.warnings(settings, found) {
		NewPrinter(app.ErrWriter).Linef("warning: %s", warning)
	}

	// All are chosen before any is applied, or one line of the file would pass for a rival of another.
	var all choices
	for _, s := range settings {
		all = append(all, l.choose(s, found[s.Name]))
	}
	for _, chosen := range all {
		if chosen.Source == SourceFile && (!chosen.isDefault() || slices.Contains(program.Explicit, chosen.Name)) {
			if err := l.apply(chosen); err != nil {
				return nil, file.errorAt(found[chosen.Name].line, "%s: %w", chosen.Name, err)
			}
		}
	}
	return all, nil
}

func (l *commandLine) configFile() (*configFile, error) {
	_, flag := l.findFlag("repo")
	repo := l.choose(flagSetting(flag), fileValue{}).values
	dir, err := Path(repo[len(repo)-1])
	if err != nil {
		return nil, err
	}
	return readConfigFile(filepath.Join(dir, ConfigName))
}

func (l *commandLine) choose(s setting, inFile fileValue) choice {
	if values := l.valuesOf(s.Name); s.flag != nil && len(values) > 0 {
		return choice{s, Origin{SourceFlag, "--" + s.Name}, values}
	}
	for _, name := range s.variables {
		if value, set := os.LookupEnv(name); units.Trim(value) != "" || set && s.EmptyCounts {
			return choice{s, Origin{SourceVariable, name}, []string{value}}
		}
	}
	if len(inFile.values) == 0 {
		return choice{s, Origin{Source: SourceDefault}, s.defaults()}
	}
	for _, rival := range s.Rivals {
		if flag, isFlag := strings.CutPrefix(rival, "--"); isFlag && len(l.valuesOf(flag)) > 0 {
			return choice{s, Origin{SourceFlag, rival}, nil}
		}
		if value := units.Trim(os.Getenv(rival)); value != "" {
			return choice{s, Origin{SourceVariable, rival}, []string{value}}
		}
	}
	return choice{s, Origin{SourceFile, fmt.Sprintf("%s, line %d", ConfigName, inFile.line)}, inFile.values}
}

// valuesOf returns what the command line gives for a flag.
func (l *commandLine) valuesOf(flag string) (values []string) {
	for _, level := range l.path {
		for _, word := range level.flags {
			if value, ok := strings.CutPrefix(word, "--"+flag+"="); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

func (c choice) isDefault() bool { return slices.Equal(c.values, c.defaults()) }

func (l *commandLine) apply(chosen choice) error {
	if chosen.flag == nil {
		return os.Setenv(chosen.Name, chosen.values[0])
	}
	if owner, _ := l.findFlag(chosen.Name); owner != nil {
		for _, value := range chosen.values {
			owner.flags = append(owner.flags, "--"+chosen.Name+"="+value)
		}
	}
	return nil
}

// locate adds the lines of the file to an error that names their flags, variables or values, since the user has typed none of those.
func (all choices) locate(err error) error {
	var places []string
	for _, chosen := range all {
		if err != nil && chosen.Source == SourceFile && chosen.isNamedIn(err.Error()) {
			places = append(places, chosen.From+", sets "+chosen.Name)
		}
	}
	if len(places) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(places, "; "))
}

var flagOrVariable = regexp.MustCompile(`--[a-z0-9-]+|[A-Z][A-Z0-9_]+`)

func (c choice) isNamedIn(message string) bool {
	names := flagOrVariable.FindAllString(message, -1)
	return slices.Contains(names, "--"+c.Name) || slices.Contains(names, c.Name) || strings.Contains(message, strconv.Quote(c.values[0]))
}
