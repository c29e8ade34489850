package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/units"
)

// Settings says what a program's config.toml may hold, and who reads it. Its keys are the
// flags of `run` and of the program itself, without any listing here, and the Variables.
type Settings struct {
	// Readers are the commands, such as "params fetch", that take from the file its variables,
	// and those of their flags that `run` has too. `run` and `config show` always do.
	Readers []string
	// Secrets has each flag whose value is never shown, with the variable that stands in for it.
	Secrets map[string]string
	// Explicit has the flags for which stating the default differs from saying nothing.
	// Any other default in the file is passed over, since `run` refuses some flags without their companions.
	Explicit  []string
	Variables []Variable
	// Check, if set, finds what `run` would refuse in its flags.
	Check func(*urfave.Context) error
}

// A Variable is one that the file may set for the program and its children.
type Variable struct {
	Name string
	// Usage is empty for one that is shown only while it is set.
	Usage          string
	Secret, IsPath bool
	// EmptyCounts is set if an empty value in the environment has a meaning.
	EmptyCounts bool
	// Rivals are the other variables, and the --flags, that beat the file's value.
	Rivals []string
}

const settingsKey = "settings"

// With adds the settings to the metadata of a program's App.
func (s *Settings) With(metadata map[string]any) map[string]any {
	metadata[settingsKey] = s
	return metadata
}

func settingsOf(app *urfave.App) *Settings {
	settings, _ := app.Metadata[settingsKey].(*Settings)
	return settings
}

func (s *Settings) isReadBy(command string) bool {
	return s != nil && (command == "run" || command == "config show" || slices.Contains(s.Readers, command))
}

// A setting is one key of the file: a flag, or else only a variable.
type setting struct {
	Variable
	flag urfave.Flag
	// variables give it a value from the environment, the strongest first.
	variables []string
}

// all lists a program's settings in the order of its help.
func (s *Settings) all(app *urfave.App) (settings []setting) {
	for _, flag := range slices.Concat(app.Command("run").Flags, app.Flags) {
		if slices.Contains([]string{"repo", "help", "version"}, flag.Names()[0]) {
			continue
		}
		key := flagSetting(flag)
		if variable, secret := s.Secrets[key.Name]; secret {
			key.Secret, key.variables = true, append(key.variables, variable)
		}
		settings = append(settings, key)
	}
	for _, variable := range s.Variables {
		settings = append(settings, setting{Variable: variable, variables: []string{variable.Name}})
	}
	return settings
}

func flagSetting(flag urfave.Flag) setting {
	_, isPath := flag.(*urfave.PathFlag)
	key := setting{Variable: Variable{Name: flag.Names()[0], IsPath: isPath}, flag: flag}
	if documented, ok := flag.(urfave.DocGenerationFlag); ok {
		key.variables = slices.Clone(documented.GetEnvVars())
		if visible, ok := flag.(urfave.VisibleFlag); ok && visible.IsVisible() {
			key.Usage = strings.ReplaceAll(documented.GetUsage(), "`", "")
		}
	}
	return key
}

// isCalled also accepts a flag's aliases and variables.
func (s setting) isCalled(key string) bool {
	names := s.variables
	if s.flag != nil {
		names = slices.Concat(s.flag.Names(), names)
	}
	return slices.ContainsFunc(names, func(name string) bool { return foldKey(name) == foldKey(key) })
}

func (s setting) isList() bool {
	list, ok := s.flag.(urfave.DocGenerationSliceFlag)
	return ok && list.IsSliceFlag()
}

// defaults is empty for a setting that has no value unless it is given one.
func (s setting) defaults() []string {
	if s.flag == nil {
		return nil
	}
	switch value := flagField(s.flag, "Value").Interface().(type) {
	case nil:
		return nil
	case *urfave.StringSlice:
		return cmp.Or(value, urfave.NewStringSlice()).Value()
	default:
		return slices.DeleteFunc([]string{fmt.Sprint(value)}, func(text string) bool { return text == "" })
	}
}

// flagField reaches a field that every type of flag has, and that no interface gives.
func flagField(flag urfave.Flag, name string) reflect.Value {
	return reflect.ValueOf(flag).Elem().FieldByName(name)
}

// clean turns what the file has into the values that a command line would give. An empty one gives none.
func (s setting) clean(decoded any, repoDir string) (values []string, err error) {
	items, isList := decoded.([]any)
	if !isList {
		items = []any{decoded}
	} else if !s.isList() {
		return nil, errors.New("it takes one value, and not a list")
	}
	for _, item := range items {
		text, err := s.spell(item)
		if err != nil {
			return nil, err
		}
		if units.Trim(text) == "" {
			continue
		}
		value, err := s.cleanText(text, repoDir)
		if err != nil {
			return nil, fmt.Errorf("%q is %w", text, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func (s setting) spell(item any) (string, error) {
	switch value := item.(type) {
	case string:
		return value, nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case bool:
		if s.flag != nil {
			return strconv.FormatBool(value), nil
		}
		if value {
			return "1", nil // the one spelling that every reader of a variable knows
		}
		return "0", nil
	}
	return "", errors.New("write text in quotes, a number, true or false")
}

func (s setting) cleanText(text, repoDir string) (string, error) {
	switch path := units.Trim(text); {
	case s.IsPath && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~"):
		return filepath.Join(repoDir, path), nil // a service has no working directory to speak of
	case s.IsPath:
		return Path(path)
	case s.flag == nil:
		return units.Trim(text), nil
	}
	return cleanValue(s.flag, text)
}
